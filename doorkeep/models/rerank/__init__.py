"""Reranking with cross-encoders."""
