"""Cohere's format."""
