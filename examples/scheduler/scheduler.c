/* A toy runtime that learns which ops are too cheap to hand to another thread.
 *
 *     cc scheduler.c -lopmeter -pthread -o scheduler
 *     ./scheduler record costs.pbtxt     runs the model, and saves what each op took
 *     ./scheduler run costs.pbtxt        runs the cheap ops inline, and the others on threads
 *
 * Without a path, both use TF_TFRT_MEASURED_COST_PATH. */
#include <opmeter.h>
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

/* Roughly what handing an op to a thread costs. */
#define HANDOFF_NS 50e3
#define RUNS 20

struct op {
    const char *name;
    const char *type;
    int64_t key; /* Stays the same from one process to the next. */
    int64_t elements;
    int passes; /* How hard the kernel works on each element, which no shape reveals. */
    int is_optional;
    double result;
};

static struct op ops[] = {
    {"scale", "toy.Mul", 101, 64, 1, 0, 0},
    {"solve", "toy.Solve", 102, 64, 4000, 0, 0},
    {"project", "toy.MatMul", 103, 400000, 1, 0, 0},
    {"bias", "toy.Add", 104, 16, 1, 0, 0},
    /* These two do not run while recording, so their times have to be estimated. */
    {"check", "toy.Assert", 105, 4, 1, 1, 0},
    {"summary", "toy.Histogram", 106, 800000, 1, 1, 0},
};
#define OP_COUNT ((int64_t)(sizeof ops / sizeof *ops))

static void *kernel(void *argument) {
    struct op *op = argument;
    volatile double sum = 0;
    for (int64_t i = 0; i < op->elements * op->passes; ++i) sum += (double)i;
    op->result = sum;
    return NULL;
}

static void check(opmeter_status status) {
    if (status == OPMETER_OK) return;
    fprintf(stderr, "scheduler: %s\n", opmeter_last_error());
    exit(1);
}

static opmeter_str str(const char *text) { return (opmeter_str){text, strlen(text)}; }

static opmeter_status key_of(void *user_data, int64_t op, int64_t graph, opmeter_str name, int64_t *key) {
    (void)user_data, (void)graph, (void)name;
    *key = ops[op].key;
    return OPMETER_OK;
}

static void record(const char *path) {
    opmeter_context *context;
    check(opmeter_context_new(NULL, &context));
    for (int run = 0; run < RUNS; ++run) {
        for (int64_t i = 0; i < OP_COUNT; ++i) {
            if (ops[i].is_optional) continue;
            opmeter_span span = opmeter_event_begin(context, ops[i].type, OPMETER_EVENT_OP, i, 0);
            kernel(&ops[i]);
            opmeter_event_end(context, span);
        }
    }

    opmeter_profile *profile;
    opmeter_cost_map *costs;
    check(opmeter_context_snapshot(context, &profile));
    check(opmeter_cost_map_new(1 /* ns */, &costs));
    check(opmeter_cost_map_add_profile(costs, profile, NULL, key_of, NULL));
    check(opmeter_cost_map_write(costs, OPMETER_COST_MAP_TEXT, path));
    printf("saved the costs of %zu ops\n", opmeter_cost_map_keys(costs, NULL, 0));
    opmeter_cost_map_free(costs);
    opmeter_profile_free(profile);
    opmeter_context_free(context);
}

static opmeter_module *describe_model(void) {
    opmeter_module *module;
    opmeter_module_graph graph = {.struct_size = sizeof graph, .name = str("main")};
    check(opmeter_module_new(&module));
    check(opmeter_module_add_graph(module, &graph, NULL));
    for (int64_t i = 0; i < OP_COUNT; ++i) {
        opmeter_shape shape = {.element_type = str("f32"), .rank = 1, .dims = &ops[i].elements};
        opmeter_module_op op = {.struct_size = sizeof op,
                                .op_type = str(ops[i].type),
                                .name = str(ops[i].name),
                                .operands = &shape,
                                .operand_count = 1,
                                .results = &shape,
                                .result_count = 1,
                                .key = ops[i].key,
                                .has_key = 1};
        check(opmeter_module_add_op(module, 0, &op, NULL));
    }
    return module;
}

static void run(const char *path) {
    opmeter_cost_map *costs;
    opmeter_analysis *analysis;
    opmeter_analysis_options options = {.struct_size = sizeof options, .dialect = str("toy.")};
    check(opmeter_cost_map_read(path, 0, &costs));
    opmeter_module *module = describe_model();
    check(opmeter_analysis_new(&options, &analysis));
    check(opmeter_analysis_run(analysis, module, costs));

    pthread_t threads[OP_COUNT];
    int started = 0;
    for (int64_t i = 0; i < OP_COUNT; ++i) {
        opmeter_op_cost cost = {.struct_size = sizeof cost};
        check(opmeter_analysis_get_cost(analysis, i, 0, &cost));
        int is_cheap = cost.has_nanoseconds && cost.nanoseconds < HANDOFF_NS;
        int is_handed_off = !is_cheap && pthread_create(&threads[started], NULL, kernel, &ops[i]) == 0;
        if (!is_handed_off) kernel(&ops[i]);
        started += is_handed_off;
        printf("%-8s %10.0f ns  %-9s  %s\n", ops[i].name, cost.nanoseconds,
               cost.source == OPMETER_COST_MEASURED ? "measured" : "estimated", is_handed_off ? "thread" : "inline");
    }
    while (started > 0) pthread_join(threads[--started], NULL);

    opmeter_analysis_free(analysis);
    opmeter_module_free(module);
    opmeter_cost_map_free(costs);
}

int main(int argc, char **argv) {
    const char *verb = argc == 2 || argc == 3 ? argv[1] : "";
    if (strcmp(verb, "record") == 0) {
        record(argv[2]);
    } else if (strcmp(verb, "run") == 0) {
        run(argv[2]);
    } else {
        fprintf(stderr, "usage: scheduler record|run [COST_FILE]\n");
        return 2;
    }
    return 0;
}
