if(CMAKE_CROSSCOMPILING)
  return()
endif()

opmeter_python_packages(tflite packages)
opmeter_add_test(delegate SOURCES delegate.c LIBRARIES "${packages}/litert_lm/liblitert-lm.so"
                 ENVIRONMENT MALLOC_PERTURB_=165)
