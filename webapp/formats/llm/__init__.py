"""What the wire formats for language models share."""
