"""Offer models to other developers behind approved keys and exact quotas."""
