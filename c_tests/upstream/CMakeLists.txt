opmeter_add_test(formatters SOURCES formatters.cc LINKAGES shared)

# Many runtimes are built without exceptions.
opmeter_add_test(formatters_no_exceptions SOURCES formatters.cc LINKAGES shared OPTIONS -fno-exceptions)
