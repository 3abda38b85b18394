"""Streets with known parking. It shares only `geometry` with the stages that it tests."""
