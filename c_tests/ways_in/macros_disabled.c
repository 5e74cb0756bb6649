#define OPMETER_DISABLE
#include "macros_workload.h"

int workload_compiled_out(opmeter_context *context) { return workload(context); }
