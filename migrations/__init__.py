"""Numbered, forward-only SQL for the access store."""
