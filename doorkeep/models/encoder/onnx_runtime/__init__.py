"""Encoders on ONNX Runtime, with no torch."""

import os

# ONNX Runtime reads this when it is imported, and otherwise sends usage events.
os.environ["ORT_DISABLE_TELEMETRY"] = "1"
