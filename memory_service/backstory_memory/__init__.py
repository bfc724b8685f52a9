import os

# Our matrices are small, and BLAS's spinning threads would take cores from the embedder.
os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")
