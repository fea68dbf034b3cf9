"""Text classifiers on transformers and peft: the `adapters` extra."""

import os

os.environ.setdefault("HF_HUB_DISABLE_TELEMETRY", "1")
# By default the threads of torch spin for a while after each pass.
os.environ.setdefault("OMP_WAIT_POLICY", "PASSIVE")
