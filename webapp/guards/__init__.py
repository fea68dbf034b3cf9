"""The checks that a request passes before its view runs."""
