/* Modules, analyses and cost maps, as a host uses them. */
#define _POSIX_C_SOURCE 200809L
#include <opmeter.h>
#include <stdlib.h>
#include <string.h>

#include "check.h"

#define CHECK_FAILS(call, status, part) (CHECK_EQ(call, status), CHECK_CONTAINS(opmeter_last_error(), part))

static opmeter_str str(const char *text) { return (opmeter_str){text, strlen(text)}; }

static opmeter_shape matrix(const int64_t dims[2]) {
    return (opmeter_shape){.element_type = str("f32"), .rank = 2, .dims = dims};
}

static opmeter_module_op unary(const char *type, const opmeter_shape *shape) {
    return (opmeter_module_op){.struct_size = sizeof(opmeter_module_op), .op_type = str(type),
                               .operands = shape, .operand_count = 1, .results = shape, .result_count = 1};
}

/* One graph, whose argument has 6 elements. */
static opmeter_module *module_of(const opmeter_module_op *ops, int64_t count) {
    opmeter_shape argument = matrix((int64_t[]){2, 3});
    opmeter_module_graph graph = {.struct_size = sizeof graph, .arguments = &argument, .argument_count = 1};
    opmeter_module *module;
    CHECK_OK(opmeter_module_new(&module));
    CHECK_OK(opmeter_module_add_graph(module, &graph, NULL));
    for (int64_t i = 0, index; i < count; ++i) {
        CHECK_OK(opmeter_module_add_op(module, 0, &ops[i], &index));
        CHECK_EQ(index, i);
    }
    return module;
}

static opmeter_op_cost cost_of(const opmeter_analysis *analysis, int64_t op) {
    opmeter_op_cost cost = {.struct_size = sizeof cost};
    CHECK_OK(opmeter_analysis_get_cost(analysis, op, 0, &cost));
    return cost;
}

static opmeter_estimate estimate_of(const opmeter_analysis *analysis, int64_t op) {
    opmeter_estimate estimate = {.struct_size = sizeof estimate};
    CHECK_OK(opmeter_analysis_get_estimate(analysis, op, -1, &estimate));
    return estimate;
}

static opmeter_status rows_times_default(void *data, const opmeter_module_op *op, uint64_t size, uint64_t *cost) {
    *cost = (uint64_t)op->operands[0].dims[0] * size;
    return *(opmeter_status *)data;
}

static void measurements_beat_every_estimate(void) {
    opmeter_shape shape = matrix((int64_t[]){9, 11});
    opmeter_module_op ops[] = {unary("tf.Relu", &shape), unary("my.Op", &shape), unary("my.Op", &shape),
                               unary("my.Op", &shape), unary("other.Op", &shape)};
    ops[2].declared_cost = 7, ops[2].has_declared_cost = 1;
    ops[3].key = -5, ops[3].has_key = 1;
    opmeter_module *module = module_of(ops, 5);
    opmeter_analysis *analysis;
    opmeter_status answer = OPMETER_OK;
    CHECK_OK(opmeter_analysis_new(NULL, &analysis));
    CHECK_OK(opmeter_analysis_register_heuristic(analysis, "my.Op", rows_times_default, &answer));
    CHECK_FAILS(opmeter_analysis_register_heuristic(analysis, "my.Op", rows_times_default, NULL),
                OPMETER_ERROR_INVALID_ARGUMENT, "already");
    CHECK_OK(opmeter_analysis_run(analysis, module, NULL));
    CHECK(!cost_of(analysis, 0).has_nanoseconds);

    opmeter_cost_map *map;
    CHECK_OK(opmeter_cost_map_new(0, &map));
    CHECK_OK(opmeter_cost_map_set(map, -5, 27));
    CHECK_OK(opmeter_cost_map_set(map, 0, 999)); /* Not the key of op 0, which has none. */
    CHECK_OK(opmeter_analysis_run(analysis, module, map));
    const uint64_t costs[] = {100, 54, 7, 27, 6}, nanoseconds[] = {50000, 27000, 3500, 27000, 3000};
    const uint32_t sources[] = {OPMETER_COST_BUILT_IN, OPMETER_COST_FUNCTION, OPMETER_COST_DECLARED,
                                OPMETER_COST_MEASURED, OPMETER_COST_BUILT_IN};
    for (int i = 0; i < 5; ++i) {
        opmeter_op_cost cost = cost_of(analysis, i);
        CHECK_EQ(cost.cost, costs[i]);
        CHECK_EQ(cost.source, sources[i]);
        CHECK_EQ(cost.nanoseconds, nanoseconds[i]);
    }
    opmeter_op_cost cost = {.struct_size = sizeof cost};
    CHECK_FAILS(opmeter_analysis_get_cost(analysis, 5, 0, &cost), OPMETER_ERROR_NOT_FOUND, "no op 5");

    answer = OPMETER_ERROR_IO;
    CHECK_FAILS(opmeter_analysis_run(analysis, module, NULL), OPMETER_ERROR_CALLBACK, "op 1 (my.Op) in graph 0");
    CHECK_EQ(cost_of(analysis, 3).source, OPMETER_COST_MEASURED);
    answer = OPMETER_ERROR_NOT_FOUND;
    CHECK_OK(opmeter_analysis_run(analysis, module, NULL));
    CHECK_EQ(cost_of(analysis, 1).cost, 6);
    opmeter_cost_map_free(map);
    opmeter_analysis_free(analysis);
    opmeter_module_free(module);
}

static void empty_and_unknown_extents(void) {
    opmeter_shape empty = matrix((int64_t[]){0, 10}), batched = matrix((int64_t[]){-1, 10});
    opmeter_module *module = module_of((opmeter_module_op[]){unary("tf.A", &empty), unary("tf.B", &batched)}, 2);
    const struct {
        uint32_t convention;
        uint64_t unknown_extent, empty, batched, is_lower_bound;
    } cases[] = {{OPMETER_CONVENTION_XLA, 0, 11, 11, 0},
                 {OPMETER_CONVENTION_EXACT, 0, 1, 11, 1},
                 {OPMETER_CONVENTION_EXACT, 32, 1, 321, 0}};
    for (int i = 0; i < 3; ++i) {
        opmeter_analysis_options options = {.struct_size = sizeof options, .convention = cases[i].convention,
                                            .unknown_extent = cases[i].unknown_extent};
        opmeter_analysis *analysis;
        CHECK_OK(opmeter_analysis_new(&options, &analysis));
        CHECK_OK(opmeter_analysis_run(analysis, module, NULL));
        CHECK_EQ(cost_of(analysis, 0).cost, cases[i].empty);
        CHECK_EQ(cost_of(analysis, 1).cost, cases[i].batched);
        CHECK_EQ(cost_of(analysis, 1).is_lower_bound, cases[i].is_lower_bound);
        opmeter_analysis_free(analysis);
    }
    opmeter_module_free(module);
}

static opmeter_status five_per_row(void *data, const opmeter_module_op *op, opmeter_estimate *estimate) {
    (void)data;
    estimate->flops = 5 * op->results[0].dims[0];
    return OPMETER_OK;
}

static void a_custom_call_in_a_loop(void) {
    const char *text =
        "body { p = f32[4] parameter(0) k = f32[4] custom-call(p), custom_call_target=\"kernel\" }"
        "test { p = f32[4] parameter(0) c = pred[] constant(true) }"
        "main { p = f32[4] parameter(0) w = f32[4] while(p), condition=test, body=body,"
        "       backend_config={\"known_trip_count\":{\"n\":\"10\"}} }";
    opmeter_module *module;
    opmeter_analysis *analysis;
    opmeter_analysis_options options = {.struct_size = sizeof options, .bytes_per_second = 32};
    CHECK_OK(opmeter_module_parse_hlo(text, strlen(text), &module));
    CHECK_OK(opmeter_analysis_new(&options, &analysis));
    CHECK_OK(opmeter_analysis_run(analysis, module, NULL));
    CHECK_EQ(estimate_of(analysis, -1).lower_bound, OPMETER_LOWER_BOUND_UNKNOWN_OP);
    CHECK_OK(opmeter_analysis_register_analytic(analysis, "kernel", five_per_row, NULL));
    CHECK_OK(opmeter_analysis_run(analysis, module, NULL));
    opmeter_module_free(module);
    opmeter_estimate total = estimate_of(analysis, -1);
    CHECK(total.flops == 200 && total.bytes == 320 && total.optimal_seconds == 10 && !total.lower_bound);
    CHECK_EQ(estimate_of(analysis, 1).trip_count, 10);
    opmeter_analysis_free(analysis);
}

static void described_ops_reach_reports(void) {
    opmeter_shape square = matrix((int64_t[]){10, 10}), operands[] = {square, square};
    opmeter_pair contracted = {str("lhs_contracting_dims"), str("{1}")};
    opmeter_module_op dot = unary("dot", operands);
    dot.name = str("projection"), dot.operand_count = 2, dot.attributes = &contracted, dot.attribute_count = 1;
    opmeter_module *module = module_of(&dot, 1);
    opmeter_analysis *analysis;
    opmeter_context *context;
    CHECK_OK(opmeter_analysis_new(NULL, &analysis));
    CHECK_OK(opmeter_context_new(NULL, &context));
    CHECK_FAILS(opmeter_context_describe_module(context, NULL, analysis), OPMETER_ERROR_NOT_FOUND, "not been run");
    CHECK_OK(opmeter_analysis_run(analysis, module, NULL));
    CHECK_OK(opmeter_context_describe_module(context, NULL, analysis));
    opmeter_event_add(context, "dot", OPMETER_EVENT_OP, 2000, 0, 0);
    opmeter_event_add(context, "dot", OPMETER_EVENT_OP, 5000, 0, 0);
    opmeter_event_add(context, "copy", OPMETER_EVENT_OP, 20, 3, 1);

    opmeter_profile *profile;
    opmeter_buffer *json;
    CHECK_OK(opmeter_context_snapshot(context, &profile));
    CHECK_OK(opmeter_profile_write_buffer(profile, "json", NULL, &json));
    CHECK_CONTAINS(opmeter_buffer_data(json), "\"name\":\"projection\"");
    CHECK_CONTAINS(opmeter_buffer_data(json), "\"flops\":2000");
    CHECK_CONTAINS(opmeter_buffer_data(json), "\"bytes\":1200");

    opmeter_cost_map *map;
    uint64_t cost;
    CHECK_OK(opmeter_cost_map_new(0, &map));
    CHECK_FAILS(opmeter_cost_map_add_profile(map, profile, "other", NULL, NULL), OPMETER_ERROR_NOT_FOUND, "other");
    CHECK_OK(opmeter_cost_map_add_profile(map, profile, NULL, NULL, NULL));
    CHECK_OK(opmeter_cost_map_get(map, ((int64_t)1 << 32) + 3, &cost));
    CHECK_EQ(cost, 1);
    CHECK_OK(opmeter_analysis_run(analysis, module, map));
    CHECK_EQ(cost_of(analysis, 0).cost, 3);

    opmeter_cost_map_free(map);
    opmeter_buffer_free(json);
    opmeter_profile_free(profile);
    opmeter_context_free(context);
    opmeter_analysis_free(analysis);
    opmeter_module_free(module);
}

/* Op 0 has a key, and the others get the status in `data`. */
static opmeter_status key_of_first(void *data, int64_t op, int64_t graph, opmeter_str name, int64_t *key) {
    (void)graph, (void)name;
    *key = 100 + op;
    return op == 0 ? OPMETER_OK : *(opmeter_status *)data;
}

static void a_key_function_declines_or_fails(void) {
    opmeter_context *context;
    opmeter_profile *profile;
    opmeter_cost_map *map;
    CHECK_OK(opmeter_context_new(NULL, &context));
    opmeter_event_add(context, "dot", OPMETER_EVENT_OP, 2000, 0, 0);
    opmeter_event_add(context, "copy", OPMETER_EVENT_OP, 5000, 1, 0);
    CHECK_OK(opmeter_context_snapshot(context, &profile));
    CHECK_OK(opmeter_cost_map_new(0, &map));

    opmeter_status answer = OPMETER_ERROR_IO;
    CHECK_FAILS(opmeter_cost_map_add_profile(map, profile, NULL, key_of_first, &answer), OPMETER_ERROR_CALLBACK, "copy");
    CHECK_EQ(opmeter_cost_map_keys(map, NULL, 0), 0);
    answer = OPMETER_ERROR_NOT_FOUND;
    CHECK_OK(opmeter_cost_map_add_profile(map, profile, NULL, key_of_first, &answer));
    int64_t keys[2];
    CHECK_EQ(opmeter_cost_map_keys(map, keys, 2), 1);
    CHECK_EQ(keys[0], 100);

    opmeter_cost_map_free(map);
    opmeter_profile_free(profile);
    opmeter_context_free(context);
}

static void bad_graphs_get_errors(void) {
    opmeter_shape small = matrix((int64_t[]){1, 1}), huge = matrix((int64_t[]){INT64_MAX, 2});
    opmeter_shape endless = {.elements = &endless, .element_count = 1};
    opmeter_module_op op = unary("call", &small);
    op.called_graphs = (int64_t[]){0}, op.called_graph_count = 1;
    opmeter_module *module = module_of(&op, 1);
    opmeter_analysis *analysis;
    CHECK_OK(opmeter_analysis_new(NULL, &analysis));
    CHECK_FAILS(opmeter_analysis_run(analysis, module, NULL), OPMETER_ERROR_INVALID_DATA, "cyclic call");
    CHECK_FAILS(opmeter_module_add_op(module, 1, &op, NULL), OPMETER_ERROR_NOT_FOUND, "no graph 1");
    op.producers = (int64_t[]){1};
    CHECK_FAILS(opmeter_module_add_op(module, 0, &op, NULL), OPMETER_ERROR_INVALID_ARGUMENT, "producer 1");
    op = unary("tf.Big", &huge);
    CHECK_FAILS(opmeter_module_add_op(module, 0, &op, NULL), OPMETER_ERROR_LIMIT, "overflows");
    op = unary("tf.Deep", &endless);
    CHECK_FAILS(opmeter_module_add_op(module, 0, &op, NULL), OPMETER_ERROR_LIMIT, "deep");
    opmeter_analysis_free(analysis);
    opmeter_module_free(module);
}

static void cost_files(void) {
    opmeter_cost_map *map, *read = NULL;
    CHECK_OK(opmeter_cost_map_new(0.4, &map));
    CHECK_OK(opmeter_cost_map_set(map, INT64_MIN, UINT64_MAX));
    unsetenv("TF_TFRT_MEASURED_COST_PATH");
    CHECK_FAILS(opmeter_cost_map_write(map, 0, NULL), OPMETER_ERROR_NOT_FOUND, "TF_TFRT_MEASURED_COST_PATH");
    CHECK_FAILS(opmeter_cost_map_read("missing", 0, &read), OPMETER_ERROR_IO, "cannot read missing");
    CHECK_FAILS(opmeter_cost_map_parse("op_cost_map {", 13, 0, &read), OPMETER_ERROR_INVALID_DATA, "line 1");
    CHECK(read == NULL);
    setenv("TF_TFRT_MEASURED_COST_PATH", "costs", 1);
    for (uint32_t encoding = OPMETER_COST_MAP_TEXT; encoding <= OPMETER_COST_MAP_BINARY; ++encoding) {
        int64_t keys[2] = {0, 0};
        uint64_t cost;
        CHECK_OK(opmeter_cost_map_write(map, encoding, NULL));
        CHECK_OK(opmeter_cost_map_read(NULL, 0, &read));
        CHECK_EQ(opmeter_cost_map_keys(read, keys, 2), 1);
        CHECK_OK(opmeter_cost_map_get(read, keys[0], &cost));
        CHECK(keys[0] == INT64_MIN && cost == UINT64_MAX && opmeter_cost_map_unit_ns(read) == 0.4);
        opmeter_cost_map_free(read);
    }
    opmeter_cost_map_free(map);
}

int main(void) {
    measurements_beat_every_estimate();
    empty_and_unknown_extents();
    a_custom_call_in_a_loop();
    described_ops_reach_reports();
    a_key_function_declines_or_fails();
    bad_graphs_get_errors();
    cost_files();
    return 0;
}
