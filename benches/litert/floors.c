#include "floors.h"

#include "../recording/measure.h"

/* The start of TFLite's structs, as src/hosts/litert/runtime/layout.rs has them. */
struct node;

typedef struct context {
    size_t tensors_size;
    int (*get_plan)(struct context *, int **plan);
    void *tensors_to_add_tensors[5];
    int (*get_node)(struct context *, int index, struct node **, void **registration);
    void *replace_nodes_to_fp16[5];
    const void *profiler;
} context;

typedef struct node {
    void *fields[10];
    /* Its registration follows it. Nothing uses the profiling string here, so its place is free. */
    void *init_to_prepare[3];
    int (*invoke)(context *, struct node *);
    int (*kernel_in_place_of_profiling_string)(context *, struct node *);
} node;

typedef struct {
    void *data;
    int (*prepare)(context *);
    void *buffer_functions[3];
    int64_t allows_dynamic_tensors;
    void *opaque_builder;
} delegate;

static int ignore(void) { return 0; }

static int succeed(context *subgraph) {
    (void)subgraph;
    return kTfLiteOk;
}

TfLiteDelegate *idle_delegate(void) {
    static delegate self = {.prepare = succeed, .allows_dynamic_tensors = 1};
    return (TfLiteDelegate *)&self;
}

static int install_ignoring_profiler(context *subgraph) {
    static int (*const methods[])(void) = {ignore, ignore, ignore, ignore, ignore, ignore, ignore};
    static const void *profiler = methods;
    subgraph->profiler = &profiler;
    return kTfLiteOk;
}

TfLiteDelegate *ignoring_delegate(void) {
    static delegate self = {.prepare = install_ignoring_profiler, .allows_dynamic_tensors = 1};
    return (TfLiteDelegate *)&self;
}

static uint64_t reads;
static volatile uint64_t last_reading;

static int read_counter_and_invoke(context *subgraph, node *called) {
    reads++;
    last_reading = cycle_counter();
    return called->kernel_in_place_of_profiling_string(subgraph, called);
}

static int hook_nodes(context *subgraph) {
    int *plan;
    if (subgraph->get_plan(subgraph, &plan)) return kTfLiteError;
    for (int at = 1; at <= plan[0]; at++) {
        node *found;
        void *registration;
        if (subgraph->get_node(subgraph, plan[at], &found, &registration)) return kTfLiteError;
        if (found->invoke == read_counter_and_invoke) continue;
        found->kernel_in_place_of_profiling_string = found->invoke;
        found->invoke = read_counter_and_invoke;
    }
    return kTfLiteOk;
}

TfLiteDelegate *counter_reading_delegate(void) {
    static delegate self = {.prepare = hook_nodes, .allows_dynamic_tensors = 1};
    return (TfLiteDelegate *)&self;
}

uint64_t counter_reads(void) { return reads; }
