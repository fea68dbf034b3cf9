"""What a checkpoint's sections compute. Only numpy is used here, never the original's library."""
