opmeter_add_test(recording SOURCES main.c probe.c spans.c runs.c passes.c telemetry.c listeners.c timeline.c threads.c)
