"""The model servers that doorkeep is measured against, and the programs that they run."""
