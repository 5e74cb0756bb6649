cmake_minimum_required(VERSION 3.21...3.31)
project(profile_model LANGUAGES C)

if(NOT TARGET opmeter::opmeter)
  find_package(opmeter REQUIRED)
endif()
# Any library that exports the TFLite C API with XNNPACK. `make demo` uses the one in a wheel.
find_library(TFLITE_LIBRARY NAMES tensorflowlite_c litert-lm REQUIRED)

add_executable(profile_model profile_model.c)
target_link_libraries(profile_model PRIVATE opmeter::opmeter "${TFLITE_LIBRARY}")
