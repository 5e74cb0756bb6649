opmeter_add_test(api SOURCES api.c)
opmeter_add_test(lambdas SOURCES lambdas.cc LINKAGES shared)
