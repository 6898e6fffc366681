"""Bundles, the back ends that run them, and batching across monitors."""

import os

# ONNX Runtime's wheels keep a device id and report to Microsoft unless this is set first.
os.environ.setdefault("ORT_DISABLE_TELEMETRY", "1")
