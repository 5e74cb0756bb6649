# The targets that run cargo: opmeter_library fills lib/ in the build folder, opmeter_command bin/.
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

# Naming the crate types leaves the rlib out. With one, cargo skips link-time optimization.
set(build_library rustc --lib --no-default-features --crate-type cdylib,staticlib)
if(OPMETER_CARGO_PROFILE STREQUAL release)
  list(APPEND build_library --release)
  # Frame pointers let a host's sampling profiler walk through us, and shrink the unwind tables.
  # Inlining the smallest functions too makes the library both smaller and faster.
  set(rustc_options -- -Cforce-frame-pointers=yes -Cllvm-args=-inline-threshold=15)
  set(library_output "${cargo_output}/release")
  # In the library's profile, the command's build would overwrite the library's.
  set(build_command build --bin opmeter --profile command)
  set(command_output "${cargo_output}/command")
else()
  # For quick work, one compilation serves the library, the command and `cargo test`.
  set(build_library build --lib)
  set(build_command build --bin opmeter)
  set(library_output "${cargo_output}/debug")
  set(command_output "${cargo_output}/debug")
endif()

# Every TFLite delegate library has these two entry points. Weak ones give way to those of a
# vendor's delegate that links the static library.
set(archive "${PROJECT_BINARY_DIR}/libopmeter-weakened.a")
set(weaken "${CMAKE_OBJCOPY}" --enable-deterministic-archives
  --weaken-symbol=tflite_plugin_create_delegate --weaken-symbol=tflite_plugin_destroy_delegate)

set(lib "${PROJECT_BINARY_DIR}/lib")
add_custom_target(opmeter_library ALL
  COMMAND ${cargo} ${build_library} ${cargo_options} ${rustc_options}
  COMMAND "${CMAKE_COMMAND}" -E make_directory "${lib}"
  COMMAND ${weaken} "${library_output}/libopmeter.a" "${archive}"
  COMMAND "${CMAKE_COMMAND}" -E copy_if_different "${archive}" "${lib}/libopmeter.a"
  COMMAND "${CMAKE_COMMAND}" -E copy_if_different "${library_output}/libopmeter.so" "${lib}/libopmeter.so.1"
  COMMAND "${CMAKE_COMMAND}" -E create_symlink libopmeter.so.1 "${lib}/libopmeter.so"
  BYPRODUCTS "${lib}/libopmeter.a" "${lib}/libopmeter.so.1" "${lib}/libopmeter.so"
  WORKING_DIRECTORY "${PROJECT_SOURCE_DIR}" USES_TERMINAL VERBATIM)

if(OPMETER_BUILD_COMMAND)
  set(bin "${PROJECT_BINARY_DIR}/bin")
  add_custom_target(opmeter_command ALL
    COMMAND ${cargo} ${build_command} ${cargo_options}
    COMMAND "${CMAKE_COMMAND}" -E make_directory "${bin}"
    COMMAND "${CMAKE_COMMAND}" -E copy_if_different "${command_output}/opmeter" "${bin}/opmeter"
    BYPRODUCTS "${bin}/opmeter"
    WORKING_DIRECTORY "${PROJECT_SOURCE_DIR}" USES_TERMINAL VERBATIM)
  add_dependencies(opmeter_command opmeter_library)
endif()
