import os

# Our matrices are small, and BLAS's spinning threads would take cores from the embedder.
os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")
# Both libraries would otherwise call their makers, even with every model on disk.
os.environ.setdefault("HF_HUB_DISABLE_TELEMETRY", "1")
os.environ.setdefault("ORT_DISABLE_TELEMETRY", "1")
