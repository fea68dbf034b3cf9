"""The store's interface, and a back end for SQLite and for PostgreSQL."""
