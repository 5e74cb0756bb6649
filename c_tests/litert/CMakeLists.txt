if(CMAKE_CROSSCOMPILING)
  return()
endif()

opmeter_python_packages(tflite packages)
opmeter_add_test(delegate SOURCES delegate.c LIBRARIES "${packages}/litert_lm/liblitert-lm.so"
                 ENVIRONMENT MALLOC_PERTURB_=165)
opmeter_add_test(budget SOURCES budget.c LIBRARIES "${packages}/litert_lm/liblitert-lm.so"
                 LINKAGES shared ENVIRONMENT MALLOC_PERTURB_=165)
