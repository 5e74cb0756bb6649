# Stands in for the NDK's android.toolchain.cmake, and sets what that does for arm64-v8a. There is no Bionic
# to link against.
set(CMAKE_SYSTEM_NAME Android)
# This keeps CMake from looking for an NDK itself.
set(CMAKE_SYSTEM_VERSION 1)
set(CMAKE_SYSTEM_PROCESSOR aarch64 CACHE STRING "")
set(ANDROID TRUE)
set(CMAKE_C_COMPILER clang-19)
set(CMAKE_C_COMPILER_TARGET aarch64-none-linux-android23)
set(CMAKE_OBJCOPY llvm-objcopy-19 CACHE FILEPATH "")
set(CMAKE_FIND_ROOT_PATH_MODE_PROGRAM NEVER)
set(CMAKE_TRY_COMPILE_TARGET_TYPE STATIC_LIBRARY)
