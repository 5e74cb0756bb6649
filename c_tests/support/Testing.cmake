# What a topic's CMakeLists.txt has to work with. `topic` is the name of its folder.

get_filename_component(OPMETER_SOURCE_DIR "${CMAKE_CURRENT_LIST_DIR}/../.." ABSOLUTE)
get_filename_component(OPMETER_SHARED_DIR "${OPMETER_SOURCE_DIR}/../shared" ABSOLUTE)
get_target_property(OPMETER_SHARED_LIBRARY opmeter::opmeter IMPORTED_LOCATION)

add_library(test_support INTERFACE)
target_include_directories(test_support INTERFACE "${CMAKE_CURRENT_LIST_DIR}")
target_compile_definitions(test_support INTERFACE
  OPMETER_SOURCE_DIR="${OPMETER_SOURCE_DIR}"
  OPMETER_SHARED_DIR="${OPMETER_SHARED_DIR}"
  OPMETER_SHARED_LIBRARY="${OPMETER_SHARED_LIBRARY}")
target_link_libraries(test_support INTERFACE opmeter::headers Threads::Threads m)

# opmeter_add_test(NAME SOURCES file... [LINKAGES shared|static|none...] [LIBRARIES target...]
#                  [DEFINITIONS X=1...] [OPTIONS flag...] [ARGS arg...] [ENVIRONMENT X=1...])
#
# Compiles the sources once, as the object library TOPIC_NAME, and adds a program TOPIC_NAME_LINKAGE
# and a test TOPIC.NAME.LINKAGE for each linkage. Each test runs in a folder of its own.
function(opmeter_add_test name)
  cmake_parse_arguments(PARSE_ARGV 1 arg "" ""
    "SOURCES;LINKAGES;LIBRARIES;DEFINITIONS;OPTIONS;ARGS;ENVIRONMENT")
  if(NOT arg_LINKAGES)
    set(arg_LINKAGES ${OPMETER_TEST_LINKAGES})
  endif()
  set(library_shared opmeter::opmeter)
  set(library_static opmeter::static)

  set(objects ${topic}_${name})
  add_library(${objects} OBJECT ${arg_SOURCES})
  target_link_libraries(${objects} PUBLIC test_support ${arg_LIBRARIES})
  target_compile_definitions(${objects} PRIVATE ${arg_DEFINITIONS})
  target_compile_options(${objects} PRIVATE ${arg_OPTIONS})

  foreach(linkage IN LISTS arg_LINKAGES)
    set(program ${objects}_${linkage})
    set(test ${topic}.${name}.${linkage})
    set(folder "${CMAKE_CURRENT_BINARY_DIR}/${name}.${linkage}")
    add_executable(${program})
    target_link_libraries(${program} PRIVATE ${objects} ${library_${linkage}})
    file(MAKE_DIRECTORY "${folder}")
    # Naming the target puts CMAKE_CROSSCOMPILING_EMULATOR in front of it.
    add_test(NAME ${test} COMMAND ${program} ${arg_ARGS} WORKING_DIRECTORY "${folder}")
    set_tests_properties(${test} PROPERTIES
      LABELS ${topic} SKIP_RETURN_CODE 77 TIMEOUT 600 ENVIRONMENT "${arg_ENVIRONMENT}")
  endforeach()
endfunction()

# Stands in for a test that cannot be built here, and gives the reason.
function(opmeter_skip_test name reason)
  add_test(NAME ${topic}.${name} COMMAND "${OPMETER_SOURCE_DIR}/tools/scripts/skip" "${reason}")
  set_tests_properties(${topic}.${name} PROPERTIES
    LABELS ${topic} SKIP_RETURN_CODE 77 ENVIRONMENT SKIP_STATUS=77)
endfunction()

# Installs tools/requirements/NAME.txt and sets `variable` to the folder that holds its packages.
function(opmeter_python_packages name variable)
  execute_process(COMMAND "${OPMETER_SOURCE_DIR}/tools/scripts/venv" ${name} --site-packages
    OUTPUT_VARIABLE folder OUTPUT_STRIP_TRAILING_WHITESPACE COMMAND_ERROR_IS_FATAL ANY)
  set(${variable} "${folder}" PARENT_SCOPE)
endfunction()
