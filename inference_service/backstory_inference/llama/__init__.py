"""The llama.cpp back end."""

import os

# llama.cpp's threads meet at a barrier after every operation. OpenMP's default is to spin there
# for milliseconds, which starves the very thread being waited for once cores are contended.
# The runtime reads this when it is loaded, so it must be set before `llama_cpp` is imported.
os.environ.setdefault("GOMP_SPINCOUNT", "2000")
