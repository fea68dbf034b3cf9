"""Embeddings, from a model on this machine or from a provider."""
