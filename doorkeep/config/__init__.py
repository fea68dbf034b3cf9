"""One validated, frozen description of the service, written as TOML or built in Python."""
