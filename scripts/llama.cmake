# llama-cpp-python forces this on in CMake's cache, where only a plain variable can hide it.
# Its bindings never load the library.
set(LLAMA_BUILD_COMMON OFF)
