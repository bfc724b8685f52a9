# llama-cpp-python forces this on in CMake's cache, where only a plain variable can hide it.
# Its bindings never load the library.
set(LLAMA_BUILD_COMMON OFF)

# GCC before 14 can drop most of the configuration that the kernels for Intel's AMX load, and they
# then crash. Without those kernels, such a CPU uses the ones for AVX-512.
if(CMAKE_CXX_COMPILER_ID STREQUAL "GNU" AND CMAKE_SYSTEM_PROCESSOR STREQUAL "x86_64"
   AND CMAKE_CXX_COMPILER_VERSION VERSION_GREATER_EQUAL 11
   AND CMAKE_CXX_COMPILER_VERSION VERSION_LESS 14)
    add_compile_options("$<$<COMPILE_LANGUAGE:C,CXX>:-mno-amx-tile;-mno-amx-int8;-mno-amx-bf16>")
endif()
