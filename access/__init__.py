"""Keys, quotas and the store that keeps them. No web framework."""
