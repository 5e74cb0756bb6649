cmake_minimum_required(VERSION 3.20)
project(opmeter_recording_bench C)

find_package(opmeter REQUIRED)
find_package(Threads REQUIRED)

add_library(common OBJECT measure.c ours.c watcher.c)
target_compile_features(common PUBLIC c_std_11)
target_compile_definitions(common PUBLIC _GNU_SOURCE)
target_compile_options(common PUBLIC -O2 -Wall -Wextra -Wpedantic -Werror)
target_link_libraries(common PUBLIC opmeter::opmeter Threads::Threads m util ${CMAKE_DL_LIBS})

foreach(program pairs latency footprint servers versus)
  add_executable(${program} ${program}.c)
  target_link_libraries(${program} PRIVATE common)
endforeach()
