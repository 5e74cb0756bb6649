opmeter_add_test(linked SOURCES linked.c)
