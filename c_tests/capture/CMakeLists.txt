opmeter_add_test(profiles SOURCES profiles.c)
opmeter_add_test(checkpoints SOURCES checkpoints.c)
