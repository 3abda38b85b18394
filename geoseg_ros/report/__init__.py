"""What people look at: the report, the files of slots, and the picture that checks a mount."""
