"""One adapter for each provider's API."""
