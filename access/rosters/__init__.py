"""Keys for everyone in a table of names and contacts."""
