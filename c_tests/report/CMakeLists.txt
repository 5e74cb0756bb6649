opmeter_add_test(write SOURCES write.c)
opmeter_add_test(walk SOURCES walk.c)
opmeter_add_test(work SOURCES work.c)
