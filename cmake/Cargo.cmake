# The targets that run cargo: opmeter_library fills lib/ in the build folder, and opmeter_command adds
# bin/ and the library that `opmeter run` preloads.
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
if(OPMETER_RUST_TARGET)
  list(APPEND cargo_options --target ${OPMETER_RUST_TARGET}
    --config "target.${OPMETER_RUST_TARGET}.linker=\"${CMAKE_C_COMPILER}\"")
  string(APPEND cargo_output "/${OPMETER_RUST_TARGET}")
elseif(CMAKE_CROSSCOMPILING)
  message(FATAL_ERROR "To cross-compile opmeter, set OPMETER_RUST_TARGET (such as aarch64-unknown-linux-gnu).")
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

# Every TFLite delegate library has these two entry points. Weak ones give way to those of a
# vendor's delegate that links the static library.
set(archive "${PROJECT_BINARY_DIR}/libopmeter-weakened.a")
set(weaken "${CMAKE_OBJCOPY}" --enable-deterministic-archives
  --weaken-symbol=tflite_plugin_create_delegate --weaken-symbol=tflite_plugin_destroy_delegate)

set(lib "${PROJECT_BINARY_DIR}/lib")
add_custom_target(opmeter_library ALL
  COMMAND ${cargo} build --package opmeter --lib ${cargo_options}
  COMMAND "${CMAKE_COMMAND}" -E make_directory "${lib}"
  COMMAND ${weaken} "${cargo_output}/libopmeter.a" "${archive}"
  COMMAND "${CMAKE_COMMAND}" -E copy_if_different "${archive}" "${lib}/libopmeter.a"
  COMMAND "${CMAKE_COMMAND}" -E copy_if_different "${cargo_output}/libopmeter.so" "${lib}/libopmeter.so.1"
  COMMAND "${CMAKE_COMMAND}" -E create_symlink libopmeter.so.1 "${lib}/libopmeter.so"
  BYPRODUCTS "${lib}/libopmeter.a" "${lib}/libopmeter.so.1" "${lib}/libopmeter.so"
  WORKING_DIRECTORY "${PROJECT_SOURCE_DIR}" USES_TERMINAL VERBATIM)

if(OPMETER_BUILD_COMMAND)
  set(bin "${PROJECT_BINARY_DIR}/bin")
  add_custom_target(opmeter_command ALL
    COMMAND ${cargo} build --package opmeter --bin opmeter ${cargo_options}
    COMMAND ${cargo} build --package opmeter-attach ${cargo_options}
    COMMAND "${CMAKE_COMMAND}" -E make_directory "${bin}"
    COMMAND "${CMAKE_COMMAND}" -E copy_if_different "${cargo_output}/libopmeter_attach.so" "${lib}"
    COMMAND "${CMAKE_COMMAND}" -E copy_if_different "${cargo_output}/opmeter" "${bin}/opmeter"
    BYPRODUCTS "${bin}/opmeter" "${lib}/libopmeter_attach.so"
    WORKING_DIRECTORY "${PROJECT_SOURCE_DIR}" USES_TERMINAL VERBATIM)
  add_dependencies(opmeter_command opmeter_library)
endif()
