"""Waiting without blocking the worker, and deciding whose turn it is."""
