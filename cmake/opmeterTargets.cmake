# opmeter's targets, defined once for both the source tree and the installed package:
#   opmeter::opmeter  the shared library
#   opmeter::static   the static library
#   opmeter::headers  the headers alone, for code that uses <opmeter/loader.h>

# What Rust's standard library needs (`rustc --print native-static-libs`), less the C runtime.
set(OPMETER_STATIC_LIBRARIES -lutil -lrt -lpthread -lm -ldl)
# A thread that exits after the host's dlclose still runs opmeter's thread-exit destructor.
set(OPMETER_STATIC_LINK_OPTIONS -Wl,-z,nodelete)

# Further arguments (GLOBAL) go to add_library.
function(opmeter_define_targets include_dir library_dir)
  add_library(opmeter::headers INTERFACE IMPORTED ${ARGN})
  set_target_properties(opmeter::headers PROPERTIES
    INTERFACE_INCLUDE_DIRECTORIES "${include_dir}"
    INTERFACE_LINK_LIBRARIES "${CMAKE_DL_LIBS}")

  add_library(opmeter::opmeter SHARED IMPORTED ${ARGN})
  set_target_properties(opmeter::opmeter PROPERTIES
    IMPORTED_LOCATION "${library_dir}/libopmeter.so.1"
    IMPORTED_SONAME libopmeter.so.1
    INTERFACE_LINK_LIBRARIES opmeter::headers)

  add_library(opmeter::static STATIC IMPORTED ${ARGN})
  set_target_properties(opmeter::static PROPERTIES
    IMPORTED_LOCATION "${library_dir}/libopmeter.a"
    INTERFACE_LINK_LIBRARIES "opmeter::headers;${OPMETER_STATIC_LIBRARIES}"
    INTERFACE_LINK_OPTIONS "${OPMETER_STATIC_LINK_OPTIONS}")
endfunction()
