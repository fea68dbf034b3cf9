"""From a labelled table to a fitted model and its held-out scores."""
