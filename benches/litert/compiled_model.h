/* LiteRT's CompiledModel API, which is the only way to its own profiler. */
#ifndef BENCH_COMPILED_MODEL_H
#define BENCH_COMPILED_MODEL_H

#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>

#define REQUIRE(condition)                                                          \
    do {                                                                            \
        if (!(condition)) {                                                         \
            fprintf(stderr, "%s:%d: failed: %s\n", __FILE__, __LINE__, #condition); \
            exit(1);                                                                \
        }                                                                           \
    } while (0)

typedef struct compiled_model compiled_model;

compiled_model *compiled_model_new(const char *path, bool xnnpack, bool profiled);
void compiled_model_run(compiled_model *);
/* Empties the profiler's buffer, which would otherwise fill up. Returns how many events it held. */
int compiled_model_take_events(compiled_model *);

#endif
