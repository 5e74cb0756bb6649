set(probe ../core/probe.c)
include_directories(../core)
add_compile_definitions(_GNU_SOURCE)
if(CMAKE_CROSSCOMPILING)
  # Without the second, qemu's own allocator can hang a child that was forked among threads.
  set(environment OPMETER_TEST_DIVISOR=200 G_SLICE=always-malloc)
endif()

include(CheckSymbolExists)
check_symbol_exists(__GLIBC__ stdlib.h has_glibc)
if(NOT has_glibc AND NOT WIN32)
  list(APPEND probe musl_heap.c)
  set(heap musl_heap.c)
endif()

function(add_survival_test name)
  opmeter_add_test(${name} ${ARGN} ENVIRONMENT ${environment} LOCPATH=${CMAKE_CURRENT_BINARY_DIR})
endfunction()

add_survival_test(unload SOURCES unload.c ${heap} LINKAGES none)
add_survival_test(crowds SOURCES crowds.c ${probe} LINKAGES shared)
add_survival_test(budget SOURCES budget.c ${probe} LINKAGES shared)

# A file of its own is a second copy to the dynamic loader.
set(copy "${CMAKE_CURRENT_BINARY_DIR}/libopmeter-copy${CMAKE_SHARED_LIBRARY_SUFFIX}")
configure_file("${OPMETER_SHARED_LIBRARY}" "${copy}" COPYONLY)
add_survival_test(lifetimes SOURCES lifetimes.c ${probe} ARGS "${copy}")

if(static IN_LIST OPMETER_TEST_LINKAGES)
  add_survival_test(vendor SOURCES vendor.c LINKAGES static)
endif()

get_target_property(include_dir opmeter::headers INTERFACE_INCLUDE_DIRECTORIES)
set(bad_calls "${CMAKE_CURRENT_BINARY_DIR}/bad_calls.inc")
file(GLOB headers "${include_dir}/opmeter.h" "${include_dir}/opmeter/*.h")
add_custom_command(OUTPUT "${bad_calls}" DEPENDS arguments.py ${headers} VERBATIM
  COMMAND python3 "${CMAKE_CURRENT_SOURCE_DIR}/arguments.py" "${include_dir}/opmeter.h" "${bad_calls}")
add_survival_test(arguments SOURCES arguments.c "${bad_calls}" OPTIONS "-I${CMAKE_CURRENT_BINARY_DIR}" LINKAGES shared)

if(WIN32)
  add_survival_test(windows SOURCES windows.c ${probe} LINKAGES shared)
  # The rest need a fork, signals, or a malloc that can be replaced.
  return()
endif()

# In any child, what the parent's other threads were holding looks like a leak.
add_survival_test(fork_under_load SOURCES fork.c ${probe} ARGS load LINKAGES shared
  ENVIRONMENT VALGRIND_OPTS=--leak-check=no)
add_survival_test(fork_outputs SOURCES fork.c ${probe} ARGS outputs)

# A sanitizer has to be the one that replaces malloc.
if(NOT CMAKE_C_FLAGS MATCHES "-fsanitize")
  add_survival_test(no_memory SOURCES no_memory.c ${probe} LINKAGES shared)
  add_survival_test(no_memory_for_reports SOURCES no_memory_for_reports.c ${probe} LINKAGES shared)
endif()

set(locale "${CMAKE_CURRENT_BINARY_DIR}/comma")
if(NOT EXISTS "${locale}/LC_NUMERIC")
  execute_process(COMMAND localedef -i de_DE -f ISO-8859-1 "${locale}" OUTPUT_QUIET ERROR_QUIET)
endif()
if(NOT has_glibc)
  # In musl, every locale has a decimal point.
elseif(EXISTS "${locale}/LC_NUMERIC")
  set(locale_definition COMMA_LOCALE="comma")
else()
  opmeter_skip_test(locale "the decimal-comma test needs localedef and the package locales")
endif()
add_survival_test(surroundings SOURCES surroundings.c ../core/main.c ${probe} DEFINITIONS ${locale_definition}
  LINKAGES shared)
