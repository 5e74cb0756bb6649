opmeter_add_test(counters SOURCES counters.c)
