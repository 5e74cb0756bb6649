/* Interpreters, with and without the delegate. */
#ifndef BENCH_HOSTS_H
#define BENCH_HOSTS_H

#include <opmeter.h>
#include <time.h>

#include "compiled_model.h"
#include "inputs.h"

/* Makes a context, and a delegate that counts every invoke as steady. A budget of 0 is none. */
TfLiteDelegate *profiler_new(opmeter_context **, bool inner_events, double budget_percent);
/* The delegate may be NULL. */
TfLiteInterpreter *interpreter_new(const char *path, TfLiteDelegate *, bool xnnpack);
double estimated_overhead_ns(opmeter_context *);
double now_ns(clockid_t);

#endif
