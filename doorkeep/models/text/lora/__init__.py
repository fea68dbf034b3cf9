"""LoRA classifiers on peft: the `adapters` extra."""
