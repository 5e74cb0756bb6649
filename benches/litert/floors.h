/* Delegates that record nothing. They show what no profiler could avoid paying. */
#ifndef BENCH_FLOORS_H
#define BENCH_FLOORS_H

#include "tflite.h"

/* Does nothing at all. Once any delegate has been applied, the runtime does more to set up a loop. */
TfLiteDelegate *idle_delegate(void);

/* Has XNNPACK time its operators, and drops what it reports. */
TfLiteDelegate *ignoring_delegate(void);

/* Reads the cycle counter once for each node. */
TfLiteDelegate *counter_reading_delegate(void);
uint64_t counter_reads(void);

#endif
