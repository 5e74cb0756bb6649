# opmeter's targets, defined once for both the source tree and the installed package:
#   opmeter::opmeter  the shared library, or the static one where that is the only one
#   opmeter::static   the static library
#   opmeter::headers  the headers alone, for code that uses <opmeter/loader.h>

# The libraries' names, and what Rust's standard library needs (`rustc --print native-static-libs`), less
# the C runtime.
set(OPMETER_STATIC_NAME libopmeter.a)
set(OPMETER_SHARED_NAME "")
set(OPMETER_STATIC_LINK_OPTIONS "")
if(WIN32)
  set(OPMETER_STATIC_LIBRARIES kernel32 ntdll userenv ws2_32 dbghelp)
  if(MINGW)
    set(OPMETER_SHARED_NAME opmeter.dll)
    list(TRANSFORM OPMETER_STATIC_LIBRARIES PREPEND -l)
  else()
    set(OPMETER_STATIC_NAME opmeter.lib)
  endif()
elseif(APPLE)
  set(OPMETER_SHARED_NAME libopmeter.1.dylib)
  set(OPMETER_STATIC_LIBRARIES -lm)
else()
  # A thread that exits after the host's dlclose still runs opmeter's thread-exit destructor.
  set(OPMETER_STATIC_LINK_OPTIONS -Wl,-z,nodelete)
  if(ANDROID)
    set(OPMETER_STATIC_LIBRARIES -ldl -llog -lunwind -lm)
  else()
    set(OPMETER_SHARED_NAME libopmeter.so.1)
    set(OPMETER_STATIC_LIBRARIES -lutil -lrt -lpthread -lm -ldl)
  endif()
endif()

# A DLL is in `program_dir`. Further arguments (GLOBAL) go to add_library.
function(opmeter_define_targets include_dir library_dir program_dir)
  add_library(opmeter::headers INTERFACE IMPORTED ${ARGN})
  set_target_properties(opmeter::headers PROPERTIES
    INTERFACE_INCLUDE_DIRECTORIES "${include_dir}"
    INTERFACE_LINK_LIBRARIES "${CMAKE_DL_LIBS}")

  add_library(opmeter::static STATIC IMPORTED ${ARGN})
  set_target_properties(opmeter::static PROPERTIES
    IMPORTED_LOCATION "${library_dir}/${OPMETER_STATIC_NAME}"
    INTERFACE_LINK_LIBRARIES "opmeter::headers;${OPMETER_STATIC_LIBRARIES}"
    INTERFACE_LINK_OPTIONS "${OPMETER_STATIC_LINK_OPTIONS}")

  if(NOT OPMETER_SHARED_NAME)
    add_library(opmeter::opmeter INTERFACE IMPORTED ${ARGN})
    set_target_properties(opmeter::opmeter PROPERTIES INTERFACE_LINK_LIBRARIES opmeter::static)
    return()
  endif()
  add_library(opmeter::opmeter SHARED IMPORTED ${ARGN})
  set_target_properties(opmeter::opmeter PROPERTIES INTERFACE_LINK_LIBRARIES opmeter::headers)
  if(WIN32)
    set_target_properties(opmeter::opmeter PROPERTIES
      IMPORTED_LOCATION "${program_dir}/${OPMETER_SHARED_NAME}"
      IMPORTED_IMPLIB "${library_dir}/libopmeter.dll.a")
  else()
    set(soname ${OPMETER_SHARED_NAME})
    if(APPLE)
      string(PREPEND soname @rpath/)
    endif()
    set_target_properties(opmeter::opmeter PROPERTIES
      IMPORTED_LOCATION "${library_dir}/${OPMETER_SHARED_NAME}" IMPORTED_SONAME ${soname})
  endif()
endfunction()
