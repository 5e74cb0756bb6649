set(strict -Wshadow -Wconversion -Wcast-qual -Wundef)

# The oldest language versions, with stricter warnings than the other tests.
function(use_oldest_standards target)
  set_target_properties(${target} PROPERTIES
    C_STANDARD 99 C_EXTENSIONS OFF CXX_STANDARD 11 CXX_EXTENSIONS OFF)
  target_compile_options(${target} PRIVATE ${strict})
endfunction()

# Each header that opmeter.h includes gets a C and a C++ file, which include it twice and nothing else.
get_target_property(include_dir opmeter::headers INTERFACE_INCLUDE_DIRECTORIES)
set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS "${include_dir}/opmeter.h")
file(STRINGS "${include_dir}/opmeter.h" includes REGEX "^#include \"opmeter/")
if(NOT includes)
  message(FATAL_ERROR "opmeter.h includes no topic's header")
endif()
set(c_sources headers.c)
set(cpp_sources headers.cpp)
foreach(include IN LISTS includes)
  string(REGEX REPLACE ".*\"opmeter/(.*)\\.h\".*" "\\1" name "${include}")
  foreach(language c cpp)
    set(source "${CMAKE_CURRENT_BINARY_DIR}/only_${name}.${language}")
    file(CONFIGURE OUTPUT "${source}" CONTENT "#include <opmeter/${name}.h>\n#include <opmeter/${name}.h>\n")
    list(APPEND ${language}_sources "${source}")
  endforeach()
endforeach()

add_library(ways_in_headers OBJECT ${c_sources} ${cpp_sources})
target_link_libraries(ways_in_headers PRIVATE opmeter::headers)
use_oldest_standards(ways_in_headers)
set_source_files_properties(${c_sources} PROPERTIES COMPILE_OPTIONS -Wstrict-prototypes)
set_source_files_properties(${cpp_sources} PROPERTIES
  COMPILE_OPTIONS "-Wold-style-cast;-Wzero-as-null-pointer-constant;-fno-exceptions;-fno-rtti")

# A host may include opmeter.h by its path, with no folder to search.
file(CONFIGURE OUTPUT by_path.c CONTENT "#include \"${include_dir}/opmeter.h\"\n")
add_library(ways_in_by_path OBJECT "${CMAKE_CURRENT_BINARY_DIR}/by_path.c")

opmeter_add_test(macros SOURCES macros.c macros_disabled.c LINKAGES shared)
opmeter_add_test(loader SOURCES loader.c LINKAGES none
  ENVIRONMENT "LD_LIBRARY_PATH=$<TARGET_FILE_DIR:opmeter::opmeter>")
opmeter_add_test(table_sizes SOURCES table_sizes.c)
opmeter_add_test(wrapper SOURCES wrapper.cpp)

# Two delegates, in C and in C++. With undefined symbols forbidden, neither can lean on its host's.
add_library(ways_in_c_delegate MODULE delegate.c)
add_library(ways_in_cpp_delegate MODULE delegate.cpp)
foreach(delegate ways_in_c_delegate ways_in_cpp_delegate)
  target_link_libraries(${delegate} PRIVATE opmeter::headers)
  use_oldest_standards(${delegate})
  # A sanitizer's runtime is in the host.
  if(NOT CMAKE_C_FLAGS MATCHES "-fsanitize")
    target_link_options(${delegate} PRIVATE -Wl,--no-undefined)
  endif()
endforeach()
opmeter_add_test(delegate_host SOURCES delegate_host.c
  ARGS $<TARGET_FILE:ways_in_c_delegate> $<TARGET_FILE:ways_in_cpp_delegate>)
