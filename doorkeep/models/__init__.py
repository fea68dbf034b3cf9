"""Models: files, training and prediction. No HTTP."""
