"""The SQLite back end, which is the default."""
