"""Models that take rows of a table."""
