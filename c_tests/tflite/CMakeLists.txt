# The runtime's aarch64 build does not start under qemu, with or without a profiler.
if(CMAKE_CROSSCOMPILING)
  return()
endif()

opmeter_python_packages(tflite packages)
add_library(tflite_runtime SHARED IMPORTED)
set_target_properties(tflite_runtime PROPERTIES
  IMPORTED_LOCATION "${packages}/litert_lm/liblitert-lm.so"
  IMPORTED_NO_SONAME ON
  INTERFACE_INCLUDE_DIRECTORIES "${OPMETER_SOURCE_DIR}/examples/tflite")

opmeter_add_test(bundled_models SOURCES bundled_models.c LIBRARIES tflite_runtime)
opmeter_add_test(trained_models SOURCES trained_models.c LIBRARIES tflite_runtime LINKAGES shared)
