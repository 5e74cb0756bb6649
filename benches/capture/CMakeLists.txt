cmake_minimum_required(VERSION 3.21...3.31)
project(capture_benchmark LANGUAGES C)

find_package(opmeter REQUIRED)
find_library(TFLITE_LIBRARY NAMES tensorflowlite_c litert-lm REQUIRED)

add_executable(record_model record_model.c)
target_include_directories(record_model PRIVATE ../../examples/tflite)
target_compile_options(record_model PRIVATE -O2 -Wall -Wextra -Wpedantic -Werror)
target_link_libraries(record_model PRIVATE opmeter::opmeter "${TFLITE_LIBRARY}")
