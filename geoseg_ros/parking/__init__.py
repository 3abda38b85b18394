"""From labelled views to evidence on the ground, 20 cm sections, and slots (section 6.2 of the paper)."""
