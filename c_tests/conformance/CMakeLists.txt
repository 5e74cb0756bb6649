# The harness behind `make conformance`. It sees the installed package and nothing else.
# Each .cc file in this folder replays one topic; frame/ holds what they share.

# It takes a folder of cases and is no CTest test, so the tree of C tests passes over it.
if(NOT CMAKE_CURRENT_SOURCE_DIR STREQUAL CMAKE_SOURCE_DIR)
  return()
endif()

cmake_minimum_required(VERSION 3.21...3.31)
project(opmeter_conformance LANGUAGES C CXX)

find_package(opmeter REQUIRED)

file(GLOB sources CONFIGURE_DEPENDS *.cc frame/*.cc)
add_executable(conformance ${sources})
target_compile_features(conformance PRIVATE cxx_std_17)
target_compile_options(conformance PRIVATE -Wall -Wextra -Wpedantic -Werror)
target_link_libraries(conformance PRIVATE opmeter::opmeter)
