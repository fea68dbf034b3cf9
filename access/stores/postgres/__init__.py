"""The PostgreSQL back end, for several hosts. Needs the `postgres` extra."""
