/*
 * opmeter: a profiler for native ML runtimes and compilers.
 * SPDX-License-Identifier: Apache-2.0
 * Generated from src/ffi by cbindgen: change the source, then run `make header`.
 *
 * These rules hold for every function unless its comment says otherwise.
 *
 * Objects    are opaque, made by a `_new` call and released by the matching `_free`. Freeing NULL
 *            does nothing. Nothing may use an object during or after its `_free`.
 * Threads    Any function may be called from any thread at any time, but not from a signal handler.
 * Recording  calls return no error and do nothing for a NULL context. Span 0 means "not recorded",
 *            and ending it does nothing. Misuse and loss are counted by cause and shown in reports.
 * Other      calls return an opmeter_status, where 0 is success. On failure they leave their outputs
 *            untouched, and opmeter_last_error() names the cause.
 * Strings    are copied and may hold any bytes. An argument is NUL-terminated; where a name is
 *            recorded, an `_n` twin takes a length. A struct field is an opmeter_str.
 * Structs    that start with `struct_size` can grow: zero one, set `struct_size` to its sizeof, and
 *            fill in what you need. A field left 0 has its default. Older (smaller) and newer
 *            (larger) sizes both work.
 * Enums      are plain integers and are checked.
 * Indices    of ops and graphs are negative for "none".
 * Durations  are nanoseconds, cycle counters aside. A figure that was not measured is marked
 *            absent; it is never given as 0 or -1.
 * The host   is left alone: the library starts no thread, sets no signal handler, opens no socket,
 *            prints nothing unless asked, and lets no panic out.
 */

#ifndef OPMETER_H
#define OPMETER_H

#include <stddef.h>
#include <stdint.h>

/**
 * An array of known rank. With no dimensions it is a scalar.
 */
#define OPMETER_SHAPE_ARRAY 0

/**
 * An array whose rank is not known.
 */
#define OPMETER_SHAPE_UNRANKED 1

/**
 * A tuple of other shapes.
 */
#define OPMETER_SHAPE_TUPLE 2

/**
 * An OpCostMapProto in protobuf's text format, as TFRT writes it.
 */
#define OPMETER_COST_MAP_TEXT 0

/**
 * An OpCostMapProto in protobuf's wire format.
 */
#define OPMETER_COST_MAP_BINARY 1

/**
 * The cost comes from the library's own rules.
 */
#define OPMETER_COST_BUILT_IN 1

/**
 * The cost comes from a function that the host registered.
 */
#define OPMETER_COST_FUNCTION 2

/**
 * The op declared the cost itself.
 */
#define OPMETER_COST_DECLARED 3

/**
 * The cost comes from the cost map.
 */
#define OPMETER_COST_MEASURED 4

/**
 * An op of unknown cost, such as a custom call, is left out.
 */
#define OPMETER_LOWER_BOUND_UNKNOWN_OP 1

/**
 * A loop of unknown trip count is counted once.
 */
#define OPMETER_LOWER_BOUND_UNKNOWN_TRIP_COUNT 2

/**
 * A tensor with an unknown dimension or element width is left out.
 */
#define OPMETER_LOWER_BOUND_UNKNOWN_SIZE 4

/**
 * The arithmetic of an all-reduce over an unknown number of devices is left out.
 */
#define OPMETER_LOWER_BOUND_UNKNOWN_GROUP_SIZE 8

/**
 * Exact integers, loops multiplied by their trip counts, and what is unknown kept out of sums.
 */
#define OPMETER_CONVENTION_EXACT 0

/**
 * The numbers of XLA's HloCostAnalysis and TFRT's CostAnalysis, faults included.
 */
#define OPMETER_CONVENTION_XLA 1

/**
 * Work out heuristic and measured costs, for opmeter_analysis_get_cost.
 */
#define OPMETER_ANALYSIS_HEURISTIC 1

/**
 * Work out flops and bytes, for opmeter_analysis_get_estimate.
 */
#define OPMETER_ANALYSIS_ANALYTIC 2

/**
 * Sort by self time over all calls, largest first. The default.
 */
#define OPMETER_SORT_SELF 0

/**
 * Sort by time over all calls, children included, largest first.
 */
#define OPMETER_SORT_TOTAL 1

/**
 * Sort by the mean time of a call, largest first.
 */
#define OPMETER_SORT_MEAN 2

/**
 * Sort by the 99th percentile, largest first.
 */
#define OPMETER_SORT_P99 3

/**
 * Sort by the slowest call, largest first.
 */
#define OPMETER_SORT_MAX 4

/**
 * Sort by the number of calls, largest first.
 */
#define OPMETER_SORT_COUNT 5

/**
 * Sort by name, in byte order.
 */
#define OPMETER_SORT_NAME 6

/**
 * Sort in the order in which the rows first ran.
 */
#define OPMETER_SORT_ORDER 7

/**
 * Sort by FLOPs over all calls, largest first.
 */
#define OPMETER_SORT_FLOPS 8

/**
 * Sort by bytes accessed over all calls, largest first.
 */
#define OPMETER_SORT_BYTES 9

/**
 * Sort by the mean memory figure, largest first.
 */
#define OPMETER_SORT_MEMORY 10

/**
 * Sort by time above the roofline's optimum, largest first.
 */
#define OPMETER_SORT_EXCESS 11

/**
 * One row for each op. The default.
 */
#define OPMETER_GROUP_OP 0

/**
 * One row for each type of op, span or pass.
 */
#define OPMETER_GROUP_TYPE 1

/**
 * One row for the ops of each graph.
 */
#define OPMETER_GROUP_GRAPH 2

/**
 * One row for the ops of each layer.
 */
#define OPMETER_GROUP_LAYER 3

/**
 * Ops, spans and passes, by phase (steady state first), model, kind, graph, parent and index.
 */
#define OPMETER_TABLE_ROWS 1

/**
 * Runs, by model and phase.
 */
#define OPMETER_TABLE_RUNS 2

/**
 * Telemetry counts, by model, name, source, code, graph and op.
 */
#define OPMETER_TABLE_TELEMETRY 3

/**
 * Settings that were given as keys and values.
 */
#define OPMETER_TABLE_SETTINGS 4

/**
 * The causes of misuse or loss whose count is not 0.
 */
#define OPMETER_TABLE_LOSSES 5

/**
 * The events that the timeline kept, by thread and then in the order they began.
 */
#define OPMETER_TABLE_TIMELINE 6

/**
 * The threads that recorded.
 */
#define OPMETER_TABLE_THREADS 7

/**
 * A span that began at `time_ns` and took `duration_ns`.
 */
#define OPMETER_EXTENT_SPAN 1

/**
 * A `duration_ns` that the host measured, and added at `time_ns`.
 */
#define OPMETER_EXTENT_ADDED 2

/**
 * A span that began at `time_ns` and was still open.
 */
#define OPMETER_EXTENT_OPEN 3

/**
 * A `source` and `code` reported at `time_ns`. A pass that fails gives source 0 and code 1.
 */
#define OPMETER_EXTENT_STATUS 4

/**
 * Leaves a summary option at its default.
 */
#define OPMETER_SUMMARY_DEFAULT 0

/**
 * Turns a summary option on.
 */
#define OPMETER_SUMMARY_ON 1

/**
 * Turns a summary option off.
 */
#define OPMETER_SUMMARY_OFF 2

/**
 * The limit of a table that shows every row, as does any other negative number.
 */
#define OPMETER_SUMMARY_ALL_ROWS -1

/**
 * Cost models with their settings and the host's cost functions, and the results of their last run.
 */
typedef struct opmeter_analysis opmeter_analysis;

/**
 * Bytes that the library made and the caller owns.
 */
typedef struct opmeter_buffer opmeter_buffer;

/**
 * Measured costs: from a signed 64-bit op key to an unsigned cost, all in one unit.
 */
typedef struct opmeter_cost_map opmeter_cost_map;

/**
 * Says what each slot of a flat array of cycle counters stands for. Each graph in turn takes one
 * slot for its total, then one for each op; extra metrics take the last slots. Immutable.
 */
typedef struct opmeter_counter_layout opmeter_counter_layout;

/**
 * What changed between two sets of profiles. It is immutable, and outlives the profiles.
 */
typedef struct opmeter_diff opmeter_diff;

/**
 * Graphs of ops for an opmeter_analysis to cost: described by the host, or read from HLO text.
 * Graphs, and the ops of each graph, are numbered from 0 in the order they were added or written.
 */
typedef struct opmeter_module opmeter_module;

/**
 * An immutable snapshot of a context, or the contents of a capture. Any number of threads may read
 * it at once, and it outlives the context that it came from.
 */
typedef struct opmeter_profile opmeter_profile;

/**
 * The input and the output of one call of a formatter's callback: the sections of one phase, and
 * the report so far. It and every string read from it last until the callback returns, and are
 * for one thread at a time.
 */
typedef struct opmeter_summary opmeter_summary;

/**
 * The outcome of a call: OPMETER_OK or an OPMETER_ERROR_ value. Later versions may add errors.
 */
typedef uint32_t opmeter_status;

/**
 * How profiles are compared.
 */
typedef struct opmeter_diff_options {
  /**
   * `sizeof(opmeter_diff_options)`.
   */
  size_t struct_size;
  /**
   * The smallest change that counts, as a fraction. 0 is the default, 0.05.
   */
  double threshold;
  /**
   * The largest change common to all rows that is put down to the machine, as a fraction. 0 is
   * the default, 0.25. It is never less than `threshold`.
   */
  double max_drift;
  /**
   * The OPMETER_PHASE_ value to compare.
   */
  uint32_t phase;
  /**
   * Must be 0.
   */
  uint32_t reserved;
} opmeter_diff_options;

/**
 * Bytes that need not end in NUL. A NULL `data` with `size` 0 means "not given" or "absent".
 * Print one with `printf("%.*s", (int)s.size, s.data)`.
 */
typedef struct opmeter_str {
  /**
   * The first byte.
   */
  const char *data;
  /**
   * The number of bytes.
   */
  size_t size;
} opmeter_str;

/**
 * What the `tflite` formats show: TFLite's StatSummarizerOptions. A field left 0 has the format's
 * default, so a switch is OPMETER_SUMMARY_ON or OPMETER_SUMMARY_OFF, and "no limit" is
 * OPMETER_SUMMARY_ALL_ROWS. The protobuf formats always hold every node.
 */
typedef struct opmeter_summary_options {
  /**
   * The size of this struct.
   */
  size_t struct_size;
  /**
   * The table "Run Order". On by default.
   */
  uint32_t show_run_order;
  /**
   * Its number of rows. All by default.
   */
  int32_t run_order_limit;
  /**
   * The table "Top by Computation Time". On by default.
   */
  uint32_t show_time;
  /**
   * Its number of rows. 10 by default.
   */
  int32_t time_limit;
  /**
   * The table "Top by Memory Use". Off by default.
   */
  uint32_t show_memory;
  /**
   * Its number of rows. 10 by default.
   */
  int32_t memory_limit;
  /**
   * The table "Summary by node type". On by default.
   */
  uint32_t show_type;
  /**
   * A copy of the short summary after the tables. Off by default, since each section ends with one.
   */
  uint32_t show_summary;
  /**
   * Tables as CSV. On by default for `tflite-csv` only.
   */
  uint32_t format_as_csv;
  /**
   * On: a benchmark's file, with a report for the initialization and one for the regular runs, each
   * under its heading. Off: the phase of the format options alone, with no heading. By default, on
   * if that is the steady state and the initialization phase has events.
   * The protobuf formats ignore it.
   */
  uint32_t as_benchmark;
} opmeter_summary_options;

/**
 * A formatter of the host's own, like a subclass of TFLite's ProfileSummaryFormatter. Passed in the
 * format options, it stands in for the built-in one of the `tflite` formats; others ignore it.
 *
 * The callbacks run on the calling thread before that call returns, and may call the library. One
 * that is NULL keeps the built-in behaviour. One that returns anything but 0 fails the call with
 * OPMETER_ERROR_CALLBACK, and nothing is written. None may throw or jump out.
 */
typedef struct opmeter_formatter {
  /**
   * The size of this struct.
   */
  size_t struct_size;
  /**
   * The first argument of each callback. The host owns it.
   */
  void *data;
  /**
   * Appends the full report to `summary`, like GetOutputString. A benchmark's file takes one call
   * for each of its reports, and leaves out the heading of an empty one.
   */
  opmeter_status (*write_output)(void *data, struct opmeter_summary *summary);
  /**
   * The same for the format `tflite-short`, like GetShortSummary.
   */
  opmeter_status (*write_short_summary)(void *data, struct opmeter_summary *summary);
  /**
   * Changes `options`, which come filled with the format's defaults, like GetStatSummarizerOptions.
   * Summary options in the format options win over these.
   */
  opmeter_status (*get_options)(void *data, struct opmeter_summary_options *options);
} opmeter_formatter;

/**
 * What a report shows. Filters apply before grouping and leave shares and totals as they are.
 * Nothing in it is kept after the call that takes it.
 */
typedef struct opmeter_format_options {
  /**
   * `sizeof(opmeter_format_options)`.
   */
  size_t struct_size;
  /**
   * An OPMETER_SORT_ value.
   */
  uint32_t sort;
  /**
   * An OPMETER_GROUP_ value.
   */
  uint32_t group;
  /**
   * The most rows in each table. 0 is the format's default, and SIZE_MAX is all.
   */
  size_t limit;
  /**
   * The OPMETER_PHASE_ value whose rows `text`, `short` and `csv` list.
   */
  uint32_t phase;
  /**
   * Keeps the rows whose OPMETER_EVENT_ kind is in this mask. 0 keeps all.
   */
  uint32_t kinds;
  /**
   * If given, keeps the rows whose name, type or layer contains it, in either ASCII case.
   */
  struct opmeter_str filter;
  /**
   * If given, keeps this model alone. An empty string is the unnamed model.
   */
  struct opmeter_str model;
  /**
   * Not 0 to let `text` and `short` use terminal colours.
   */
  uint32_t color;
  /**
   * Not 0 to keep `graph` alone.
   */
  uint32_t has_graph;
  /**
   * The index of the graph to keep, if `has_graph` is set.
   */
  int64_t graph;
  /**
   * The options of the `tflite` formats. May be NULL.
   */
  const struct opmeter_summary_options *summary;
  /**
   * The host's own formatter for the `tflite` formats. May be NULL. With one, a call that names
   * no format writes "tflite", whatever the path.
   */
  const struct opmeter_formatter *formatter;
} opmeter_format_options;

/**
 * The shape of an operand, a result or an argument. Zero one and fill in what applies.
 */
typedef struct opmeter_shape {
  /**
   * In XLA's spelling where it has one: "f32", "bf16", "s8", "u64", "c64", "pred", "token". Any
   * other, such as "string", has no known width unless `element_bits` gives one.
   */
  struct opmeter_str element_type;
  /**
   * An array's rank, or the number of a tuple's members.
   */
  size_t count;
  /**
   * An array's `count` extents. A negative one is unknown; give a bounded one as its bound.
   */
  const int64_t *dims;
  /**
   * An array's `count` dimensions from the fastest-varying to the slowest. NULL is row-major.
   */
  const int64_t *minor_to_major;
  /**
   * A tuple's `count` members.
   */
  const struct opmeter_shape *members;
  /**
   * An OPMETER_SHAPE_ value.
   */
  uint32_t kind;
  /**
   * The bits that one element takes in memory. 0 is the usual width of its type, and a whole byte
   * for "pred" and the sub-byte types.
   */
  uint32_t element_bits;
} opmeter_shape;

/**
 * A graph of a module: what a host adds, and what a visitor is shown.
 */
typedef struct opmeter_module_graph {
  /**
   * The sizeof of this struct.
   */
  size_t struct_size;
  /**
   * The graph's name. The default is like "graph 0".
   */
  struct opmeter_str name;
  /**
   * The shapes of its arguments. The largest is the default size of the heuristic model.
   */
  const struct opmeter_shape *arguments;
  /**
   * The number of arguments.
   */
  size_t argument_count;
  /**
   * Nonzero for the graph whose cost is the module's. If none is marked, that is the last.
   */
  uint64_t is_entry;
} opmeter_module_graph;

/**
 * A named setting of an op.
 */
typedef struct opmeter_module_attribute {
  /**
   * Such as "lhs_contracting_dims".
   */
  struct opmeter_str key;
  /**
   * Any text. Those that the analytic model reads are in HLO's syntax, such as "{1}".
   */
  struct opmeter_str value;
} opmeter_module_attribute;

/**
 * An op of a module: what a host adds, and what a cost function or a visitor is shown.
 */
typedef struct opmeter_module_op {
  /**
   * The sizeof of this struct.
   */
  size_t struct_size;
  /**
   * Such as "tf.MatMul" or "dot". Required.
   */
  struct opmeter_str op_type;
  /**
   * The op's own name, if it has one.
   */
  struct opmeter_str name;
  /**
   * What reports group it under. The default is XLA's category for its type.
   */
  struct opmeter_str category;
  /**
   * The shapes of its operands.
   */
  const struct opmeter_shape *operands;
  /**
   * For each operand, the index of the earlier op that produces it, or a negative number. May be
   * NULL. Only the bytes of a fusion and the search for a loop's trip count need them.
   */
  const int64_t *producers;
  /**
   * The number of operands.
   */
  size_t operand_count;
  /**
   * The shapes of its results.
   */
  const struct opmeter_shape *results;
  /**
   * The number of results.
   */
  size_t result_count;
  /**
   * Its attributes. A "constant" has its literal, and a "parameter" its number, as "value".
   */
  const struct opmeter_module_attribute *attributes;
  /**
   * The number of attributes.
   */
  size_t attribute_count;
  /**
   * The indices of the graphs that it calls, which may be added later. A "while" has its
   * condition and then its body; a "select-and-scatter" has its two functions in that order.
   */
  const int64_t *calls;
  /**
   * The number of calls.
   */
  size_t call_count;
  /**
   * What a cost map knows the op by. If no op of a module has a key, each gets
   * `graph * 2^32 + index`.
   */
  int64_t key;
  /**
   * A heuristic cost that the op brings itself. Only a measurement overrides it.
   */
  uint64_t declared_cost;
  /**
   * Nonzero if `key` is given.
   */
  uint32_t has_key;
  /**
   * Nonzero if `declared_cost` is given.
   */
  uint32_t has_declared_cost;
} opmeter_module_op;

/**
 * Is shown one op and its graph, which last only for the call. Returns OPMETER_OK to go on.
 */
typedef opmeter_status (*opmeter_module_visitor)(void *data,
                                                 int64_t graph_index,
                                                 const struct opmeter_module_graph *graph,
                                                 int64_t op_index,
                                                 const struct opmeter_module_op *op);

/**
 * Gives the host's key for an op of a profile and returns OPMETER_OK. Any other status leaves the op
 * out. `name` is the op's name, or its type if it has none.
 */
typedef opmeter_status (*opmeter_key_function)(void *data,
                                               int64_t graph,
                                               int64_t op,
                                               struct opmeter_str name,
                                               int64_t *key);

/**
 * How an analysis counts.
 */
typedef struct opmeter_analysis_options {
  /**
   * The sizeof of this struct.
   */
  size_t struct_size;
  /**
   * An OPMETER_CONVENTION_ value.
   */
  uint32_t convention;
  /**
   * OPMETER_ANALYSIS_ bits that say which cost models to run. 0 is both.
   */
  uint32_t cost_models;
  /**
   * A rate for optimal times. A rate of 0 is left out, and with none there are no optimal times.
   */
  double flops_per_second;
  /**
   * Likewise.
   */
  double transcendentals_per_second;
  /**
   * Likewise.
   */
  double bytes_per_second;
  /**
   * Heuristic cost: what the types of ops that compute start with. Any other op costs the size of
   * its graph's largest argument. The default is "tf."; an empty string takes in every op.
   */
  struct opmeter_str dialect;
  /**
   * Heuristic cost: what a dimension of unknown extent counts as, such as the usual batch size.
   * By default it counts as 1, and the cost is marked as a lower bound.
   */
  uint64_t unknown_extent;
} opmeter_analysis_options;

/**
 * Gives the heuristic cost of `op`, which lasts only for the call. `default_size` is the size of
 * its graph's largest argument. Returns OPMETER_OK, or OPMETER_ERROR_NOT_FOUND to leave the op to
 * the built-in rules; any other status fails the run. It may call back into the library.
 */
typedef opmeter_status (*opmeter_heuristic_function)(void *data,
                                                     const struct opmeter_module_op *op,
                                                     uint64_t default_size,
                                                     uint64_t *cost);

/**
 * What one run of an op or a graph should take, with all that it calls. A figure is negative only
 * under OPMETER_CONVENTION_XLA.
 */
typedef struct opmeter_estimate {
  /**
   * The sizeof of this struct.
   */
  size_t struct_size;
  /**
   * Arithmetic operations, with a multiply-add as two.
   */
  int64_t flops;
  /**
   * Evaluations of exp, tanh and the like.
   */
  int64_t transcendentals;
  /**
   * Bytes read and written.
   */
  int64_t bytes;
  /**
   * The time that the slowest of those three takes at the analysis's rates.
   */
  double optimal_seconds;
  /**
   * How often a loop's body was counted.
   */
  uint64_t trip_count;
  /**
   * Nonzero if `flops` is known.
   */
  uint32_t has_flops;
  /**
   * Nonzero if `transcendentals` is known.
   */
  uint32_t has_transcendentals;
  /**
   * Nonzero if `bytes` is known.
   */
  uint32_t has_bytes;
  /**
   * Nonzero if `optimal_seconds` is known.
   */
  uint32_t has_optimal_seconds;
  /**
   * Nonzero for a loop whose trip count was found, under OPMETER_CONVENTION_EXACT.
   */
  uint32_t has_trip_count;
  /**
   * OPMETER_LOWER_BOUND_ bits that say why the figures are only a lower bound, or 0.
   */
  uint32_t lower_bound;
  /**
   * OPMETER_COST_FUNCTION or OPMETER_COST_BUILT_IN.
   */
  uint64_t source;
} opmeter_estimate;

/**
 * Gives the analytic cost of `op`, with all that it calls. `estimate` arrives with no flops or
 * transcendentals, and with the bytes of all operands and results: change what differs. Otherwise
 * as opmeter_heuristic_function.
 */
typedef opmeter_status (*opmeter_analytic_function)(void *data,
                                                    const struct opmeter_module_op *op,
                                                    struct opmeter_estimate *estimate);

/**
 * An op's cost for scheduling: measured if the cost map has its key, or else heuristic.
 */
typedef struct opmeter_op_cost {
  /**
   * The sizeof of this struct.
   */
  size_t struct_size;
  /**
   * In the cost map's unit if it was measured, and unitless otherwise. To compare ops, use
   * `nanoseconds`.
   */
  uint64_t cost;
  /**
   * The heuristic cost, even where a measurement overrides it.
   */
  uint64_t heuristic;
  /**
   * The measured time, or else the heuristic cost times the nanoseconds that a unit of heuristic
   * cost took over all the measured ops.
   */
  double nanoseconds;
  /**
   * The key that was looked up.
   */
  int64_t key;
  /**
   * Where `cost` came from: an OPMETER_COST_ value.
   */
  uint32_t source;
  /**
   * Nonzero for every op as soon as one op is measured, and for none before.
   */
  uint32_t has_nanoseconds;
  /**
   * Nonzero if the op has a key.
   */
  uint32_t has_key;
  /**
   * Nonzero if `cost` counts a dimension of unknown extent as 1.
   */
  uint32_t is_lower_bound;
} opmeter_op_cost;

/**
 * What a counter layout is made from.
 */
typedef struct opmeter_counter_layout_info {
  /**
   * The sizeof of this struct.
   */
  size_t struct_size;
  /**
   * The model that the counters belong to, if the context has several.
   */
  struct opmeter_str model;
  /**
   * The counters' rate, in cycles per nanosecond. Required.
   */
  double clock_ghz;
  /**
   * The number of ops in each graph. A graph's index is its position here; put callees first.
   */
  const size_t *op_counts;
  /**
   * The length of `op_counts`.
   */
  size_t graph_count;
  /**
   * The names of the extra metrics.
   */
  const struct opmeter_str *metric_names;
  /**
   * The length of `metric_names`.
   */
  size_t metric_count;
} opmeter_counter_layout_info;

/**
 * Takes the next `size` bytes of a report, which last only for the call. Returns 0 to go on, or
 * anything else to stop with OPMETER_ERROR_CALLBACK.
 */
typedef int (*opmeter_write_fn)(void *user_data, const char *bytes, size_t size);

/**
 * What identifies a row, the same in every process. Its strings last until the profile is freed.
 */
typedef struct opmeter_identity {
  /**
   * An OPMETER_PHASE_ value.
   */
  uint32_t phase;
  /**
   * An OPMETER_EVENT_ kind.
   */
  uint32_t kind;
  /**
   * Empty if the host named no model.
   */
  struct opmeter_str model;
  /**
   * The graph's index, or -1.
   */
  int64_t graph;
  /**
   * The op index of the delegate partition that it ran in, or -1.
   */
  int64_t parent;
  /**
   * The name of that partition, if it has no index; otherwise absent.
   */
  struct opmeter_str parent_name;
  /**
   * The op's index, or -1.
   */
  int64_t index;
  /**
   * The op's type, or the name of a span or pass.
   */
  struct opmeter_str op_type;
  /**
   * The op's name, or its type if it has none.
   */
  struct opmeter_str name;
} opmeter_identity;

/**
 * The durations of calls or runs. If `count` is 0, the other fields mean nothing.
 */
typedef struct opmeter_timing {
  /**
   * How many there were.
   */
  uint64_t count;
  /**
   * Their time, children included. A pass inside itself counts once.
   */
  uint64_t total_ns;
  /**
   * The earliest.
   */
  uint64_t first_ns;
  /**
   * The latest.
   */
  uint64_t last_ns;
  /**
   * The shortest.
   */
  uint64_t min_ns;
  /**
   * The longest.
   */
  uint64_t max_ns;
  /**
   * The median, within 2%.
   */
  uint64_t p50_ns;
  /**
   * The 90th percentile, within 2%.
   */
  uint64_t p90_ns;
  /**
   * The 99th percentile, within 2%.
   */
  uint64_t p99_ns;
  /**
   * The mean.
   */
  double mean_ns;
  /**
   * The population standard deviation.
   */
  double stddev_ns;
} opmeter_timing;

/**
 * The statistics of one op, span or pass in one phase.
 */
typedef struct opmeter_row {
  /**
   * `sizeof(opmeter_row)`, set by the caller.
   */
  size_t struct_size;
  /**
   * Which op, span or pass it is.
   */
  struct opmeter_identity id;
  /**
   * The durations of its calls.
   */
  struct opmeter_timing time;
  /**
   * The time during which it was the innermost open span of its thread.
   */
  uint64_t self_ns;
  /**
   * How much longer than `time.total_ns` it may have taken, where a trace only bounds it.
   */
  uint64_t uncertain_ns;
  /**
   * How many failures were reported for it.
   */
  uint64_t failure_count;
  /**
   * The name of its most frequent failure; absent if there was none.
   */
  struct opmeter_str failure;
  /**
   * Not 0 if `flops` is known.
   */
  uint32_t has_flops;
  /**
   * Not 0 if `bytes` is known.
   */
  uint32_t has_bytes;
  /**
   * The FLOPs of one call: the mean, if calls differ.
   */
  uint64_t flops;
  /**
   * The bytes that one call reads and writes: the mean, if calls differ.
   */
  uint64_t bytes;
  /**
   * How many calls came with a memory figure. If 0, the next two fields mean nothing.
   */
  uint64_t memory_count;
  /**
   * The mean of those figures.
   */
  double memory_mean_bytes;
  /**
   * The largest of them.
   */
  int64_t memory_max_bytes;
  /**
   * How many calls of a pass gave IR sizes. If 0, the next two fields mean nothing.
   */
  uint64_t sized_count;
  /**
   * The sum of the sizes before those calls.
   */
  uint64_t size_before;
  /**
   * The sum of the sizes after them.
   */
  uint64_t size_after;
} opmeter_row;

/**
 * The runs of one model in one phase. `attributed_ns + unattributed_ns - overlap_ns` is their time.
 */
typedef struct opmeter_run_entry {
  /**
   * `sizeof(opmeter_run_entry)`, set by the caller.
   */
  size_t struct_size;
  /**
   * Empty if the host named no model. It lasts until the profile is freed.
   */
  struct opmeter_str model;
  /**
   * An OPMETER_PHASE_ value.
   */
  uint32_t phase;
  /**
   * The wall time of the runs.
   */
  struct opmeter_timing time;
  /**
   * The self times of the spans in the runs, on the threads that made the runs.
   */
  uint64_t attributed_ns;
  /**
   * The time that those threads spent in no span.
   */
  uint64_t unattributed_ns;
  /**
   * By how much added durations exceeded their run, as work on another device can.
   */
  uint64_t overlap_ns;
} opmeter_run_entry;

/**
 * How often one status was reported, over all phases. Its strings last until the profile is freed.
 */
typedef struct opmeter_telemetry_entry {
  /**
   * `sizeof(opmeter_telemetry_entry)`, set by the caller.
   */
  size_t struct_size;
  /**
   * Empty if the host named no model.
   */
  struct opmeter_str model;
  /**
   * The event's name.
   */
  struct opmeter_str name;
  /**
   * Who reported it: the high half of the status word.
   */
  uint32_t source;
  /**
   * The low half of the status word. Anything but 0 is a failure.
   */
  uint32_t code;
  /**
   * The graph's index, or -1.
   */
  int64_t graph;
  /**
   * The op's index, or -1.
   */
  int64_t op;
  /**
   * How often it was reported.
   */
  uint64_t count;
} opmeter_telemetry_entry;

/**
 * The newest value of one setting. Its strings last until the profile is freed.
 */
typedef struct opmeter_setting_entry {
  /**
   * `sizeof(opmeter_setting_entry)`, set by the caller.
   */
  size_t struct_size;
  /**
   * The name of the report that carried it.
   */
  struct opmeter_str name;
  /**
   * Who reported it.
   */
  uint32_t source;
  /**
   * The setting's key.
   */
  struct opmeter_str key;
  /**
   * Its value.
   */
  struct opmeter_str value;
} opmeter_setting_entry;

/**
 * The count of one cause of misuse or loss.
 */
typedef struct opmeter_loss_entry {
  /**
   * `sizeof(opmeter_loss_entry)`, set by the caller.
   */
  size_t struct_size;
  /**
   * Its key in `json`, such as "stray_end". It lasts until the profile is freed.
   */
  struct opmeter_str cause;
  /**
   * How often it happened.
   */
  uint64_t count;
} opmeter_loss_entry;

/**
 * One event of the timeline.
 */
typedef struct opmeter_timeline_entry {
  /**
   * `sizeof(opmeter_timeline_entry)`, set by the caller.
   */
  size_t struct_size;
  /**
   * The op, span, pass, run or telemetry event that it belongs to.
   */
  struct opmeter_identity id;
  /**
   * An index into OPMETER_TABLE_THREADS.
   */
  uint32_t thread;
  /**
   * An OPMETER_EXTENT_ value, which says which of the next four fields mean something.
   */
  uint32_t extent;
  /**
   * On the clock of the context that recorded it.
   */
  uint64_t time_ns;
  /**
   * How long it took.
   */
  uint64_t duration_ns;
  /**
   * Who reported the status.
   */
  uint32_t source;
  /**
   * The status code. Anything but 0 is a failure.
   */
  uint32_t code;
  /**
   * Not 0 if the span was ended with metadata.
   */
  uint32_t has_metadata;
  /**
   * The two values that it was ended with.
   */
  int64_t metadata[2];
} opmeter_timeline_entry;

/**
 * One thread that recorded. The three times are as in opmeter_run_entry, over all of its runs.
 */
typedef struct opmeter_thread_entry {
  /**
   * `sizeof(opmeter_thread_entry)`, set by the caller.
   */
  size_t struct_size;
  /**
   * The operating system's id of its process.
   */
  uint64_t process_id;
  /**
   * The operating system's id, or 0 for the entry that sums threads which have exited.
   */
  uint64_t thread_id;
  /**
   * Its name, which may be empty. It lasts until the profile is freed.
   */
  struct opmeter_str name;
  /**
   * The self times of the spans in its runs.
   */
  uint64_t attributed_ns;
  /**
   * The time of its runs that it spent in no span.
   */
  uint64_t unattributed_ns;
  /**
   * By how much added durations exceeded its runs.
   */
  uint64_t overlap_ns;
} opmeter_thread_entry;

/**
 * Samples of nanoseconds or of bytes: TFLite's Stat. The rest has no meaning while `count` is 0.
 */
typedef struct opmeter_summary_stat {
  /**
   * The number of samples.
   */
  uint64_t count;
  /**
   * The earliest sample.
   */
  int64_t first;
  /**
   * The newest sample.
   */
  int64_t last;
  /**
   * The smallest sample.
   */
  int64_t min;
  /**
   * The largest sample.
   */
  int64_t max;
  /**
   * Their sum, which saturates.
   */
  int64_t sum;
  /**
   * Their mean.
   */
  double mean;
  /**
   * Their population standard deviation.
   */
  double deviation;
} opmeter_summary_stat;

/**
 * A subgraph, or a model's delegate internals: what TFLite keeps in one StatsCalculator.
 */
typedef struct opmeter_summary_section {
  /**
   * The size of this struct.
   */
  size_t struct_size;
  /**
   * Empty if the host named no model.
   */
  struct opmeter_str model;
  /**
   * An OPMETER_PHASE_ value, the same for every section of a summary.
   */
  uint32_t phase;
  /**
   * 1 for delegate internals, 0 for a subgraph.
   */
  uint32_t is_delegate;
  /**
   * The subgraph's index; negative for delegate internals and for events that named no graph.
   */
  int64_t graph_index;
  /**
   * The subgraph's name, or empty.
   */
  struct opmeter_str graph_name;
  /**
   * The number of nodes.
   */
  size_t node_count;
  /**
   * One sample per run.
   */
  struct opmeter_summary_stat run_total_ns;
  /**
   * One sample per run that the host gave a memory figure for.
   */
  struct opmeter_summary_stat run_memory_bytes;
  /**
   * The tables that the options ask for: StatsCalculator's GetOutputString.
   */
  struct opmeter_str output;
  /**
   * StatsCalculator's GetShortSummary.
   */
  struct opmeter_str short_summary;
} opmeter_summary_section;

/**
 * One node of a section: TFLite's StatsCalculator::Detail.
 */
typedef struct opmeter_summary_node {
  /**
   * The size of this struct.
   */
  size_t struct_size;
  /**
   * The name in TFLite's tables, such as "[logits]:7".
   */
  struct opmeter_str name;
  /**
   * The type in TFLite's tables.
   */
  struct opmeter_str node_type;
  /**
   * How many samples, of any section, came before its first in that run.
   */
  uint64_t run_order;
  /**
   * One sample per call.
   */
  struct opmeter_summary_stat time_ns;
  /**
   * One sample per call; 0 for a call that had no memory figure, as in TFLite.
   */
  struct opmeter_summary_stat memory_bytes;
} opmeter_summary_node;

/**
 * Success.
 */
#define OPMETER_OK 0

/**
 * A null pointer, an unknown enum value, a wrong struct size or the like.
 */
#define OPMETER_ERROR_INVALID_ARGUMENT 1

/**
 * What was asked for is not there.
 */
#define OPMETER_ERROR_NOT_FOUND 2

/**
 * A file or text is damaged, or is not what it claims to be.
 */
#define OPMETER_ERROR_INVALID_DATA 3

/**
 * The input is well formed, but this version or this machine cannot handle it.
 */
#define OPMETER_ERROR_UNSUPPORTED 4

/**
 * A size, nesting or memory limit was reached.
 */
#define OPMETER_ERROR_LIMIT 5

/**
 * One of the host's callbacks reported a failure.
 */
#define OPMETER_ERROR_CALLBACK 6

/**
 * The operating system refused a read or a write.
 */
#define OPMETER_ERROR_IO 7

/**
 * A bug in opmeter. The host can carry on.
 */
#define OPMETER_ERROR_INTERNAL 8

#ifdef __cplusplus
extern "C" {
#endif // __cplusplus

/**
 * The message of the calling thread's latest failed call, or "" if there was none. Never NULL.
 * The library owns it; it lasts until the thread's next failed call.
 */
const char *opmeter_last_error(void);

/**
 * The library's version, such as "0.1.0". The string is static.
 */
const char *opmeter_version(void);

/**
 * Releases a profile, and with it every string that was read from it.
 */
void opmeter_profile_free(struct opmeter_profile *profile);

/**
 * Loads the capture at `path`: a file written in the "capture" format. The caller releases the
 * profile with opmeter_profile_free.
 *
 * A cut or damaged file gives OPMETER_ERROR_INVALID_DATA, one in a newer format version
 * OPMETER_ERROR_UNSUPPORTED, and one past the limits of size OPMETER_ERROR_LIMIT. Other tools'
 * traces are read by the `opmeter` command, which can turn them into captures.
 */
opmeter_status opmeter_profile_load(const char *path, struct opmeter_profile **out);

/**
 * As opmeter_profile_load, from `size` bytes in memory. They are not needed after the call.
 */
opmeter_status opmeter_profile_load_bytes(const void *bytes,
                                          size_t size,
                                          struct opmeter_profile **out);

/**
 * Adds up `count` profiles, at least one, into a new one that the caller releases with
 * opmeter_profile_free. The inputs are unchanged and stay the caller's.
 *
 * Counts, sums and histograms are exact, and the order of the inputs makes no difference. The
 * timeline keeps a million events, from the newest processes, and counts the rest as lost.
 */
opmeter_status opmeter_profile_merge(const struct opmeter_profile *const *profiles,
                                     size_t count,
                                     struct opmeter_profile **out);

/**
 * Compares the profiles from before a change with those from after it, as `opmeter diff` does. The
 * caller releases the result with opmeter_diff_free. `options` may be NULL.
 *
 * Each side needs at least one profile. Noise is measured between the profiles of a side, so do not
 * merge them first, and give three or more, each from its own process.
 */
opmeter_status opmeter_diff_new(const struct opmeter_profile *const *base_profiles,
                                size_t base_count,
                                const struct opmeter_profile *const *new_profiles,
                                size_t new_count,
                                const struct opmeter_diff_options *options,
                                struct opmeter_diff **out);

/**
 * Releases a diff, and with it every string that was read from it.
 */
void opmeter_diff_free(struct opmeter_diff *diff);

/**
 * Writes a diff to `path`, where "-" is standard output. A file is replaced whole or not at all.
 *
 * `format` is "text" or "json". If it is NULL the path's extension decides, and failing that it is
 * "text". Of `options`, which may be NULL, `limit` and `color` apply.
 */
opmeter_status opmeter_diff_write(const struct opmeter_diff *diff,
                                  const char *format,
                                  const struct opmeter_format_options *options,
                                  const char *path);

/**
 * As opmeter_diff_write, into a new buffer that the caller releases with opmeter_buffer_free.
 * A NULL `format` is "text".
 */
opmeter_status opmeter_diff_write_buffer(const struct opmeter_diff *diff,
                                         const char *format,
                                         const struct opmeter_format_options *options,
                                         struct opmeter_buffer **out);

/**
 * Makes an empty module.
 */
opmeter_status opmeter_module_new(struct opmeter_module **out);

/**
 * Makes a module from `size` bytes of HLO text, as jax and XLA print it. A syntax error is
 * OPMETER_ERROR_INVALID_DATA, and its message has the line and the column.
 */
opmeter_status opmeter_module_parse_hlo(const char *text, size_t size, struct opmeter_module **out);

/**
 * As opmeter_module_parse_hlo, from a file.
 */
opmeter_status opmeter_module_read_hlo(const char *path, struct opmeter_module **out);

/**
 * Releases a module. Analyses that ran on it keep their results.
 */
void opmeter_module_free(struct opmeter_module *module);

/**
 * Adds a graph with no ops yet. `index`, which may be NULL, gets its index.
 */
opmeter_status opmeter_module_add_graph(struct opmeter_module *module,
                                        const struct opmeter_module_graph *graph,
                                        int64_t *index);

/**
 * Adds an op at the end of a graph; the last op gives the graph's result. `index`, which may be
 * NULL, gets its index. A shape whose size overflows 64 bits is OPMETER_ERROR_LIMIT.
 */
opmeter_status opmeter_module_add_op(struct opmeter_module *module,
                                     int64_t graph,
                                     const struct opmeter_module_op *op,
                                     int64_t *index);

/**
 * Shows every op to `visitor`, graph by graph, on the calling thread. The visitor may call back into
 * the library. If it fails, the walk ends with OPMETER_ERROR_CALLBACK.
 */
opmeter_status opmeter_module_visit(const struct opmeter_module *module,
                                    opmeter_module_visitor visitor,
                                    void *data);

/**
 * Makes an empty map in which a cost of 1 stands for `unit_ns` nanoseconds. 0 means 1000: the
 * microsecond of TFRT's schema. For cycles, it is 1 over the clock rate in GHz.
 */
opmeter_status opmeter_cost_map_new(double unit_ns, struct opmeter_cost_map **out);

/**
 * Makes a map from an OpCostMapProto in either encoding. `unit_ns` is as for opmeter_cost_map_new,
 * and holds unless the bytes state their own unit.
 */
opmeter_status opmeter_cost_map_parse(const void *bytes,
                                      size_t size,
                                      double unit_ns,
                                      struct opmeter_cost_map **out);

/**
 * As opmeter_cost_map_parse, from a file. A NULL `path` is the one in the environment variable
 * TF_TFRT_MEASURED_COST_PATH, and OPMETER_ERROR_NOT_FOUND if that is unset or empty. A missing file
 * is OPMETER_ERROR_IO, and a broken one OPMETER_ERROR_INVALID_DATA.
 */
opmeter_status opmeter_cost_map_read(const char *path,
                                     double unit_ns,
                                     struct opmeter_cost_map **out);

/**
 * Releases a map.
 */
void opmeter_cost_map_free(struct opmeter_cost_map *map);

/**
 * Sets the cost of each op in a profile's steady state to its mean time in the map's unit, rounded
 * down but at least 1. Ops with the same key are pooled, and other keys keep their costs.
 *
 * `model` may be NULL if the profile has only one. `key_of` is called with `data` on this thread;
 * if it is NULL, the key is `graph * 2^32 + op`, and ops with no index are left out.
 */
opmeter_status opmeter_cost_map_add_profile(struct opmeter_cost_map *map,
                                            const struct opmeter_profile *profile,
                                            const char *model,
                                            opmeter_key_function key_of,
                                            void *data);

/**
 * Sets the cost of a key.
 */
opmeter_status opmeter_cost_map_set(struct opmeter_cost_map *map, int64_t key, uint64_t cost);

/**
 * Gives the cost of a key, or OPMETER_ERROR_NOT_FOUND.
 */
opmeter_status opmeter_cost_map_get(const struct opmeter_cost_map *map,
                                    int64_t key,
                                    uint64_t *cost);

/**
 * Copies out the lowest `capacity` keys in ascending order, and returns how many the map has in all.
 * `keys` may be NULL, just to count them. A NULL map has none.
 */
size_t opmeter_cost_map_keys(const struct opmeter_cost_map *map,
                             size_t capacity,
                             int64_t *keys);

/**
 * How many nanoseconds a cost of 1 stands for, or 0 for a NULL map.
 */
double opmeter_cost_map_unit_ns(const struct opmeter_cost_map *map);

/**
 * Writes the map, sorted by key, in an OPMETER_COST_MAP_ encoding. A file is replaced whole or not
 * at all. A NULL `path` is as for opmeter_cost_map_read. A unit other than the microsecond is stated
 * in a way that TFRT's reader passes over.
 */
opmeter_status opmeter_cost_map_write(const struct opmeter_cost_map *map,
                                      uint32_t encoding,
                                      const char *path);

/**
 * As opmeter_cost_map_write, into a new buffer that the caller releases with opmeter_buffer_free.
 */
opmeter_status opmeter_cost_map_write_buffer(const struct opmeter_cost_map *map,
                                             uint32_t encoding,
                                             struct opmeter_buffer **out);

/**
 * Makes an analysis. `options` may be NULL.
 */
opmeter_status opmeter_analysis_new(const struct opmeter_analysis_options *options,
                                    struct opmeter_analysis **out);

/**
 * Releases an analysis.
 */
void opmeter_analysis_free(struct opmeter_analysis *analysis);

/**
 * Has later runs ask `function`, before any built-in rule, for the heuristic cost of ops of this
 * type and of custom calls with this target. `data` is passed to it, and must last as long as the
 * analysis is run. A second function for one type is OPMETER_ERROR_INVALID_ARGUMENT.
 */
opmeter_status opmeter_analysis_register_heuristic(struct opmeter_analysis *analysis,
                                                   const char *op_type,
                                                   opmeter_heuristic_function function,
                                                   void *data);

/**
 * As opmeter_analysis_register_heuristic, for analytic cost.
 */
opmeter_status opmeter_analysis_register_analytic(struct opmeter_analysis *analysis,
                                                  const char *op_type,
                                                  opmeter_analytic_function function,
                                                  void *data);

/**
 * Costs every op of `module`, calling the registered functions on this thread. `measured` may be
 * NULL; where it has an op's key, it overrides the heuristic cost. Neither is needed afterwards.
 *
 * Success replaces the results of an earlier run. A cyclic call, or an op that lacks what its
 * formula needs, is OPMETER_ERROR_INVALID_DATA; a figure that overflows is OPMETER_ERROR_LIMIT.
 */
opmeter_status opmeter_analysis_run(struct opmeter_analysis *analysis,
                                    const struct opmeter_module *module,
                                    const struct opmeter_cost_map *measured);

/**
 * Gives the measured or heuristic cost of an op. A negative `graph` is the entry.
 */
opmeter_status opmeter_analysis_get_cost(const struct opmeter_analysis *analysis,
                                         int64_t graph,
                                         int64_t op,
                                         struct opmeter_op_cost *out);

/**
 * Gives the analytic cost of an op, or for a negative `op` the total of its graph. A negative `graph`
 * is the entry, whose total is the module's.
 */
opmeter_status opmeter_analysis_get_estimate(const struct opmeter_analysis *analysis,
                                             int64_t graph,
                                             int64_t op,
                                             struct opmeter_estimate *out);

/**
 * Makes a layout, which the caller frees. It can have up to 16,777,216 slots.
 */
opmeter_status opmeter_counter_layout_new(const struct opmeter_counter_layout_info *info,
                                          struct opmeter_counter_layout **out);

/**
 * Releases a layout. Counters that were added through it stay in their context.
 */
void opmeter_counter_layout_free(struct opmeter_counter_layout *layout);

/**
 * Gives the length that an array of counters must have.
 */
opmeter_status opmeter_counter_layout_slot_count(const struct opmeter_counter_layout *layout,
                                                 size_t *out);

/**
 * Gives the slot of an op, or for a negative `op_index`, of the graph's total.
 * OPMETER_ERROR_NOT_FOUND if the layout has no such graph or op.
 */
opmeter_status opmeter_counter_layout_slot(const struct opmeter_counter_layout *layout,
                                           int64_t op_index,
                                           int64_t graph_index,
                                           size_t *out);

/**
 * Gives the slot of an extra metric, or OPMETER_ERROR_NOT_FOUND.
 */
opmeter_status opmeter_counter_layout_metric_slot(const struct opmeter_counter_layout *layout,
                                                  const char *name,
                                                  size_t *out);

/**
 * Writes a report to `path`, where "-" is standard output. A file is replaced whole or not at all.
 *
 * `format` is a name such as "text", "short", "csv", "json" or "html"; the error for an unknown one
 * lists them all. If it is NULL the path's extension decides, and failing that it is "text".
 * `options` may be NULL.
 */
opmeter_status opmeter_profile_write(const struct opmeter_profile *profile,
                                     const char *format,
                                     const struct opmeter_format_options *options,
                                     const char *path);

/**
 * As opmeter_profile_write, into a new buffer that the caller releases with opmeter_buffer_free.
 * A NULL `format` is "text".
 */
opmeter_status opmeter_profile_write_buffer(const struct opmeter_profile *profile,
                                            const char *format,
                                            const struct opmeter_format_options *options,
                                            struct opmeter_buffer **out);

/**
 * The buffer's bytes, followed by a NUL that its size leaves out. They last until it is freed.
 * A NULL buffer gives "".
 */
const char *opmeter_buffer_data(const struct opmeter_buffer *buffer);

/**
 * The number of bytes in the buffer, or 0 for NULL.
 */
size_t opmeter_buffer_size(const struct opmeter_buffer *buffer);

/**
 * Releases a buffer.
 */
void opmeter_buffer_free(struct opmeter_buffer *buffer);

/**
 * As opmeter_profile_write, in pieces to `write`, on the calling thread and before this returns.
 * A NULL `format` is "text". After a failure `write` is not called again.
 */
opmeter_status opmeter_profile_write_callback(const struct opmeter_profile *profile,
                                              const char *format,
                                              const struct opmeter_format_options *options,
                                              opmeter_write_fn write,
                                              void *user_data);

/**
 * Reads one entry of OPMETER_TABLE_ROWS. Set `out->struct_size` first.
 */
opmeter_status opmeter_profile_get_row(const struct opmeter_profile *profile,
                                       size_t index,
                                       struct opmeter_row *out);

/**
 * Reads one entry of OPMETER_TABLE_RUNS. Set `out->struct_size` first.
 */
opmeter_status opmeter_profile_get_run(const struct opmeter_profile *profile,
                                       size_t index,
                                       struct opmeter_run_entry *out);

/**
 * Gives the number of entries in an OPMETER_TABLE_ table. Each table has an `opmeter_profile_get_`
 * call, which takes constant time after its first use and gives OPMETER_ERROR_NOT_FOUND for an
 * index past the end.
 */
opmeter_status opmeter_profile_count(const struct opmeter_profile *profile,
                                     uint32_t table,
                                     size_t *out);

/**
 * Reads one entry of OPMETER_TABLE_TELEMETRY. Set `out->struct_size` first.
 */
opmeter_status opmeter_profile_get_telemetry(const struct opmeter_profile *profile,
                                             size_t index,
                                             struct opmeter_telemetry_entry *out);

/**
 * Reads one entry of OPMETER_TABLE_SETTINGS. Set `out->struct_size` first.
 */
opmeter_status opmeter_profile_get_setting(const struct opmeter_profile *profile,
                                           size_t index,
                                           struct opmeter_setting_entry *out);

/**
 * Reads one entry of OPMETER_TABLE_LOSSES. Set `out->struct_size` first.
 */
opmeter_status opmeter_profile_get_loss(const struct opmeter_profile *profile,
                                        size_t index,
                                        struct opmeter_loss_entry *out);

/**
 * Reads one entry of OPMETER_TABLE_TIMELINE. Set `out->struct_size` first.
 */
opmeter_status opmeter_profile_get_event(const struct opmeter_profile *profile,
                                         size_t index,
                                         struct opmeter_timeline_entry *out);

/**
 * Reads one entry of OPMETER_TABLE_THREADS. Set `out->struct_size` first.
 */
opmeter_status opmeter_profile_get_thread(const struct opmeter_profile *profile,
                                          size_t index,
                                          struct opmeter_thread_entry *out);

/**
 * Reads back the defaults of one of the `tflite` formats; only `as_benchmark` is left 0. A NULL
 * `format` gives those of a plain StatSummarizerOptions, where the memory table and the summary
 * are on. Set `out->struct_size` first.
 */
opmeter_status opmeter_summary_options_get_defaults(const char *format,
                                                    struct opmeter_summary_options *out);

/**
 * The number of sections, which is at least 1; 0 for NULL.
 */
size_t opmeter_summary_section_count(const struct opmeter_summary *summary);

/**
 * Reads the section at `position`, counted from 0. For each model come its subgraphs in order, then
 * its delegate internals if it has any. Set `out->struct_size` first.
 */
opmeter_status opmeter_summary_get_section(const struct opmeter_summary *summary,
                                           size_t position,
                                           struct opmeter_summary_section *out);

/**
 * Reads the node at `position` in the run order of a section. Set `out->struct_size` first.
 */
opmeter_status opmeter_summary_get_node(const struct opmeter_summary *summary,
                                        size_t section,
                                        size_t position,
                                        struct opmeter_summary_node *out);

/**
 * Appends `size` bytes to the report. If this fails, so does the report.
 */
opmeter_status opmeter_summary_append(struct opmeter_summary *summary,
                                      const char *data,
                                      size_t size);

/**
 * Gives the report that the format would write without a formatter, as a subclass calls its base.
 */
opmeter_status opmeter_summary_get_default_report(const struct opmeter_summary *summary,
                                                  struct opmeter_str *out);

/**
 * Makes the report fail, whatever the callback returns, with `message` in opmeter_last_error().
 */
opmeter_status opmeter_summary_fail(struct opmeter_summary *summary, const char *message);

#ifdef __cplusplus
}  // extern "C"
#endif  // __cplusplus

#endif  /* OPMETER_H */
