# The C and C++ tests, built against an installed opmeter. Each folder here is one topic.
cmake_minimum_required(VERSION 3.21...3.31)
project(opmeter_tests LANGUAGES C CXX)

set(OPMETER_TEST_TOPICS "" CACHE STRING "The topics to build, separated by ';' (default: all)")
set(OPMETER_TEST_LINKAGES "shared;static" CACHE STRING "The libraries that each test is linked with")

find_package(opmeter REQUIRED)
find_package(Threads REQUIRED)
enable_testing()

set(CMAKE_C_STANDARD 11)
set(CMAKE_CXX_STANDARD 17)
# Warnings in opmeter's headers have to show.
set(CMAKE_NO_SYSTEM_FROM_IMPORTED ON)
add_compile_options(-Wall -Wextra -Wpedantic -Werror)
if(MINGW)
  add_compile_definitions(__USE_MINGW_ANSI_STDIO=1)
endif()

include(support/Testing.cmake)

set(topics ${OPMETER_TEST_TOPICS})
if(NOT topics)
  file(GLOB topics RELATIVE "${PROJECT_SOURCE_DIR}" CONFIGURE_DEPENDS */CMakeLists.txt)
  list(TRANSFORM topics REPLACE "/CMakeLists.txt$" "")
endif()
foreach(topic IN LISTS topics)
  add_subdirectory(${topic})
endforeach()
