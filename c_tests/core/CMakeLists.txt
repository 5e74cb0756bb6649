opmeter_add_test(recording SOURCES main.c probe.c spans.c runs.c passes.c telemetry.c listeners.c timeline.c threads.c)
# A sanitizer has its own clock_gettime. An emulator's counter follows the real clock only roughly.
if(NOT CMAKE_C_FLAGS MATCHES "-fsanitize" AND NOT CMAKE_CROSSCOMPILING)
  opmeter_add_test(suspend SOURCES suspend.c)
endif()
