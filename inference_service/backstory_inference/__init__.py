"""The inference service: a language model behind one streaming gRPC contract."""

import os

# The hub's client would otherwise call its makers, even with every model on disk.
os.environ.setdefault("HF_HUB_DISABLE_TELEMETRY", "1")
