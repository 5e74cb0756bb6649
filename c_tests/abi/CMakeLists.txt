# client.c includes the frozen header by its path, and runs on today's library.
opmeter_add_test(frozen_client SOURCES client.c)
