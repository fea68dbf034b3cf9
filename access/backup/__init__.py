"""Backing up, restoring, and copying between stores."""
