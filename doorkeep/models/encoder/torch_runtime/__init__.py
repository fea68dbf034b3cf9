"""Encoders on transformers: the `adapters` extra."""

import os

os.environ.setdefault("HF_HUB_DISABLE_TELEMETRY", "1")
