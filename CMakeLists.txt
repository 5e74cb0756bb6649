# Builds opmeter with cargo. Works at the top level, as a subdirectory and through FetchContent,
# and gives the same targets as the installed package: opmeter::opmeter, ::static and ::headers.
cmake_minimum_required(VERSION 3.21...3.31)

file(STRINGS Cargo.toml version_line REGEX "^version = " LIMIT_COUNT 1)
string(REGEX MATCH "[0-9]+\\.[0-9]+\\.[0-9]+" crate_version "${version_line}")
project(opmeter VERSION ${crate_version} LANGUAGES C
  DESCRIPTION "A profiler that native ML runtimes and compilers can leave switched on")

include(CMakeDependentOption)
cmake_dependent_option(OPMETER_BUILD_COMMAND "Build the opmeter command" ${PROJECT_IS_TOP_LEVEL} "NOT ANDROID" OFF)
cmake_dependent_option(OPMETER_BUILD_PLUGINS "Build the plugins whose hosts are installed" ${PROJECT_IS_TOP_LEVEL}
  "CMAKE_SYSTEM_NAME STREQUAL Linux" OFF)
option(OPMETER_INSTALL "Add opmeter's install rules" ${PROJECT_IS_TOP_LEVEL})
set(OPMETER_CARGO_PROFILE release CACHE STRING "Cargo profile: release or dev")
set(OPMETER_CARGO_TARGET_DIR "${PROJECT_BINARY_DIR}/cargo" CACHE PATH "Where cargo builds")
set(OPMETER_RUST_TARGET "" CACHE STRING "Rust target triple, where the toolchain does not imply it")

include(GNUInstallDirs)
include(cmake/opmeterTargets.cmake)
include(cmake/Cargo.cmake)

opmeter_define_targets("${PROJECT_SOURCE_DIR}/include" "${PROJECT_BINARY_DIR}/lib" "${PROJECT_BINARY_DIR}/bin" GLOBAL)
add_dependencies(opmeter::opmeter opmeter_library)
add_dependencies(opmeter::static opmeter_library)

if(OPMETER_BUILD_PLUGINS)
  add_subdirectory(plugins)
endif()
if(OPMETER_INSTALL)
  include(cmake/Install.cmake)
endif()
