# The targets that run cargo: opmeter_library fills lib/ in the build folder, and opmeter_command adds
# bin/ and, on Linux, the library that `opmeter run` preloads. They list their files in `library_files`,
# `shared_files` and `command_file`.
# They always run, since only cargo knows what is out of date, and they copy only what changed.

find_program(OPMETER_CARGO cargo HINTS "$ENV{CARGO_HOME}/bin" "$ENV{HOME}/.cargo/bin")
if(NOT OPMETER_CARGO)
  message(FATAL_ERROR "opmeter is built with Rust, and cargo was not found. Install Rust or set OPMETER_CARGO.")
endif()
if(NOT OPMETER_CARGO_PROFILE MATCHES "^(release|dev)$")
  message(FATAL_ERROR "The profile must be release or dev, not '${OPMETER_CARGO_PROFILE}'.")
endif()

# Without MAKEFLAGS cargo uses every core, where make's job server would be closed to it.
set(cargo "${CMAKE_COMMAND}" -E env --unset=MAKEFLAGS --unset=MFLAGS "${OPMETER_CARGO}")
set(cargo_options --locked --target-dir "${OPMETER_CARGO_TARGET_DIR}")
set(cargo_output "${OPMETER_CARGO_TARGET_DIR}")
include(cmake/RustTarget.cmake)
if(rust_target)
  list(APPEND cargo_options --target ${rust_target})
  string(APPEND cargo_output "/${rust_target}")
  # Rust finds Microsoft's linker by itself.
  if(NOT rust_target MATCHES "msvc$")
    list(APPEND cargo_options --config "target.${rust_target}.linker='${CMAKE_C_COMPILER}'")
  endif()
endif()

if(OPMETER_CARGO_PROFILE STREQUAL release)
  list(APPEND cargo_options --release)
  string(APPEND cargo_output /release)
else()
  string(APPEND cargo_output /debug)
endif()
if(NOT OPMETER_BUILD_COMMAND)
  list(APPEND cargo_options --no-default-features)
endif()

set(lib "${PROJECT_BINARY_DIR}/lib")
set(bin "${PROJECT_BINARY_DIR}/bin")
set(copy "${CMAKE_COMMAND}" -E copy_if_different)
set(build_one ${cargo} rustc --package opmeter --lib ${cargo_options} --crate-type)
set(archive "${cargo_output}/${OPMETER_STATIC_NAME}")

# Every TFLite delegate library has two entry points, and ours must give way to those of a vendor's
# delegate that links the static library. In ELF they can be weak, and elsewhere that library goes without.
if(APPLE OR WIN32)
  set(steps COMMAND ${build_one} staticlib -- --cfg without_plugin)
else()
  if(OPMETER_SHARED_NAME)
    set(steps COMMAND ${cargo} build --package opmeter --lib ${cargo_options})
  else()
    set(steps COMMAND ${build_one} staticlib)
  endif()
  list(APPEND steps COMMAND "${CMAKE_OBJCOPY}" --enable-deterministic-archives
    --weaken-symbol=tflite_plugin_create_delegate --weaken-symbol=tflite_plugin_destroy_delegate
    "${archive}" "${PROJECT_BINARY_DIR}/libopmeter-weakened.a")
  set(archive "${PROJECT_BINARY_DIR}/libopmeter-weakened.a")
endif()
list(APPEND steps COMMAND ${copy} "${archive}" "${lib}/${OPMETER_STATIC_NAME}")
set(library_files "${lib}/${OPMETER_STATIC_NAME}")

set(shared_files "")
if(WIN32 AND OPMETER_SHARED_NAME)
  set(shared_files "${bin}/${OPMETER_SHARED_NAME}")
  list(APPEND library_files "${lib}/libopmeter.dll.a")
  list(APPEND steps COMMAND ${build_one} cdylib
    COMMAND ${copy} "${cargo_output}/${OPMETER_SHARED_NAME}" "${bin}"
    COMMAND ${copy} "${cargo_output}/libopmeter.dll.a" "${lib}")
elseif(OPMETER_SHARED_NAME)
  set(unversioned libopmeter${CMAKE_SHARED_LIBRARY_SUFFIX})
  set(shared_files "${lib}/${OPMETER_SHARED_NAME}")
  list(APPEND library_files "${lib}/${unversioned}")
  if(APPLE)
    list(APPEND steps COMMAND ${build_one} cdylib)
  endif()
  list(APPEND steps COMMAND ${copy} "${cargo_output}/${unversioned}" "${shared_files}"
    COMMAND "${CMAKE_COMMAND}" -E create_symlink ${OPMETER_SHARED_NAME} "${lib}/${unversioned}")
endif()

add_custom_target(opmeter_library ALL
  COMMAND "${CMAKE_COMMAND}" -E make_directory "${lib}" "${bin}"
  ${steps}
  BYPRODUCTS ${library_files} ${shared_files}
  WORKING_DIRECTORY "${PROJECT_SOURCE_DIR}" USES_TERMINAL VERBATIM)

if(OPMETER_BUILD_COMMAND)
  set(command_file "${bin}/opmeter${CMAKE_EXECUTABLE_SUFFIX}")
  set(steps COMMAND ${cargo} build --package opmeter --bin opmeter ${cargo_options}
    COMMAND ${copy} "${cargo_output}/opmeter${CMAKE_EXECUTABLE_SUFFIX}" "${bin}")
  set(attach_file "")
  if(CMAKE_SYSTEM_NAME STREQUAL Linux)
    set(attach_file "${lib}/libopmeter_attach.so")
    # It has a little C, which must be for the same system.
    list(APPEND steps
      COMMAND "${CMAKE_COMMAND}" -E env "TARGET_CC=${CMAKE_C_COMPILER}" ${cargo} build --package opmeter-attach ${cargo_options}
      COMMAND ${copy} "${cargo_output}/libopmeter_attach.so" "${lib}")
  endif()
  add_custom_target(opmeter_command ALL ${steps}
    BYPRODUCTS "${command_file}" ${attach_file}
    WORKING_DIRECTORY "${PROJECT_SOURCE_DIR}" USES_TERMINAL VERBATIM)
  add_dependencies(opmeter_command opmeter_library)
endif()
