/*
 * opmeter: a profiler for native ML runtimes and compilers.
 * SPDX-License-Identifier: Apache-2.0
 * Generated from src/ffi by cbindgen: change the source, then run `make header`.
 *
 * These rules hold for every function unless its comment says otherwise.
 *
 * Objects    are opaque. One that a call gives through `out` is the caller's, to release with the
 *            `_free` of its type, and nothing may use it from then on. Freeing NULL does nothing.
 * Pointers   must not be NULL, but for `options`, `user_data` and an empty array. What they point to
 *            stays the caller's, and is not needed after the call.
 * Threads    Any function may be called from any thread at any time, but not from a signal handler.
 * Recording  calls return no error and do nothing for a NULL context. Span 0 means "not recorded",
 *            and ending it does nothing. Misuse and loss are counted by cause and shown in reports.
 * Other      calls that can fail return an opmeter_status, where 0 is success. On failure they leave
 *            their outputs untouched, and opmeter_last_error() names the cause.
 * Strings    are copied and may hold any bytes. An argument is NUL-terminated, and the calls for
 *            events, runs and passes have an `_n` twin with a length. A field is an opmeter_str.
 * Structs    that start with `struct_size` can grow: zero one, set `struct_size` to its sizeof, and
 *            fill in what you need. A field left 0 has its default. Older (smaller) and newer
 *            (larger) sizes both work. Fields past the size are not read, so with a size of 0, no
 *            option takes effect. A struct for the library to fill in needs its size too.
 * Callbacks  get the `user_data` that came with them first, and must not throw or jump out. One that
 *            can fail returns an opmeter_status, and its failure is OPMETER_ERROR_CALLBACK.
 * Enums      are plain integers and are checked.
 * Order      An op's index comes before its graph's, an array before its length, and a format before
 *            its path. A negative index means "none".
 * Durations  are nanoseconds, unless their name says otherwise. A figure that was not measured is
 *            marked absent, by a `given` mask, a `has_` field or a count; it is never given as 0 or -1.
 * Memory     for recording grows with distinct ops and live threads, never with events, and stops at
 *            the context's budget.
 * Copies     of the library can share a process. Recording calls and opmeter_context_free take a
 *            context of any copy. For all else, use the copy that made the object: see opmeter_api.
 * The host   is left alone: the library starts no thread, sets no signal handler, opens no socket,
 *            prints nothing unless asked, and lets no panic out.
 */

#ifndef OPMETER_H
#define OPMETER_H

#include <stddef.h>
#include <stdint.h>

/* TFLite's own types. They are only named here, so TFLite's headers can be included too. */
struct TfLiteDelegate;
struct TfLiteTelemetryProfilerStruct;

/**
 * As an opmeter_status: success.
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

/**
 * A full timeline drops its oldest events.
 */
#define OPMETER_TIMELINE_NEWEST 0

/**
 * A full timeline drops new events.
 */
#define OPMETER_TIMELINE_OLDEST 1

/**
 * No timeline is kept.
 */
#define OPMETER_TIMELINE_OFF 2

/**
 * The processor's cycle counter where it can be trusted, or else the system's clock.
 */
#define OPMETER_CLOCK_AUTO 0

/**
 * The system's monotonic clock, which costs more to read.
 */
#define OPMETER_CLOCK_SYSTEM 1

/**
 * Any span that is not an op. The kinds up to 256 have the values of TFLite's event types.
 */
#define OPMETER_EVENT_DEFAULT 1

/**
 * An op of a graph, or a delegate's partition of it.
 */
#define OPMETER_EVENT_OP 2

/**
 * An op inside a delegate, by the delegate's own index. It is a child of the innermost open op.
 */
#define OPMETER_EVENT_DELEGATE_OP 4

/**
 * The same, but TFLite's layouts list it in place of its partition.
 */
#define OPMETER_EVENT_DELEGATE_PROFILED_OP 8

/**
 * Runtime instrumentation. Its two "indices" are statuses, which only listeners get.
 */
#define OPMETER_EVENT_RUNTIME 16

/**
 * A status from the interpreter.
 */
#define OPMETER_EVENT_TELEMETRY 32

/**
 * The interpreter's settings.
 */
#define OPMETER_EVENT_SETTINGS 64

/**
 * A status from a delegate.
 */
#define OPMETER_EVENT_DELEGATE_TELEMETRY 128

/**
 * A delegate's settings.
 */
#define OPMETER_EVENT_DELEGATE_SETTINGS 256

/**
 * A pass, as listeners and profiles show it. The event calls do not take this kind.
 */
#define OPMETER_EVENT_PASS 65536

/**
 * A run, as listeners and profiles show it. The event calls do not take this kind.
 */
#define OPMETER_EVENT_RUN 131072

/**
 * In a `given` mask: `memory_bytes` holds a figure.
 */
#define OPMETER_GIVEN_MEMORY 1

/**
 * In a `given` mask: `flops` holds a figure.
 */
#define OPMETER_GIVEN_FLOPS 2

/**
 * In a `given` mask: `bytes` holds a figure.
 */
#define OPMETER_GIVEN_BYTES 4

/**
 * In a `given` mask: `transcendentals` holds a figure.
 */
#define OPMETER_GIVEN_TRANSCENDENTALS 8

/**
 * In a `given` mask: `optimal_seconds` holds a figure.
 */
#define OPMETER_GIVEN_OPTIMAL_SECONDS 16

/**
 * In a `given` mask: `total_ns` holds a figure.
 */
#define OPMETER_GIVEN_TOTAL 32

/**
 * The phase that reports lead with. Events outside any run are in it too.
 */
#define OPMETER_PHASE_STEADY 0

/**
 * The first runs, while caches and lazy set-up make them unlike the rest.
 */
#define OPMETER_PHASE_WARMUP 1

/**
 * Loading and preparing a model.
 */
#define OPMETER_PHASE_INIT 2

/**
 * Nobody in particular. The sources have TFLite's values, and others pass through unchecked.
 * A status word is `(uint64_t)source << 32 | code`, and any code but 0 is a failure.
 */
#define OPMETER_SOURCE_UNKNOWN 0

/**
 * The interpreter, whose codes are the OPMETER_CODE_ values.
 */
#define OPMETER_SOURCE_INTERPRETER 1

/**
 * A third party's delegate, which by convention starts its event names with its own.
 */
#define OPMETER_SOURCE_CUSTOM_DELEGATE 2

/**
 * The GPU delegate.
 */
#define OPMETER_SOURCE_GPU 3

/**
 * The NNAPI delegate.
 */
#define OPMETER_SOURCE_NNAPI 4

/**
 * The Hexagon delegate.
 */
#define OPMETER_SOURCE_HEXAGON 5

/**
 * The XNNPACK delegate.
 */
#define OPMETER_SOURCE_XNNPACK 6

/**
 * The Core ML delegate.
 */
#define OPMETER_SOURCE_COREML 7

/**
 * Success. The interpreter's codes have the values of TfLiteStatus.
 */
#define OPMETER_CODE_OK 0

/**
 * A failure in the runtime.
 */
#define OPMETER_CODE_ERROR 1

/**
 * A failure in a delegate.
 */
#define OPMETER_CODE_DELEGATE_ERROR 2

/**
 * A delegate does not suit the runtime or the model.
 */
#define OPMETER_CODE_APPLICATION_ERROR 3

/**
 * A delegate's stored data is missing.
 */
#define OPMETER_CODE_DELEGATE_DATA_NOT_FOUND 4

/**
 * A delegate's data could not be stored.
 */
#define OPMETER_CODE_DELEGATE_DATA_WRITE_ERROR 5

/**
 * A delegate's stored data could not be read.
 */
#define OPMETER_CODE_DELEGATE_DATA_READ_ERROR 6

/**
 * The model has ops that the runtime lacks.
 */
#define OPMETER_CODE_UNRESOLVED_OPS 7

/**
 * The user stopped the run.
 */
#define OPMETER_CODE_CANCELLED 8

/**
 * An output's shape is not known before the run.
 */
#define OPMETER_CODE_OUTPUT_SHAPE_NOT_KNOWN 9

/**
 * The `rank` of an array whose rank is unknown.
 */
#define OPMETER_UNRANKED -1

/**
 * A dimension whose size is unknown.
 */
#define OPMETER_DYNAMIC -1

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
 * The change is within the threshold.
 */
#define OPMETER_VERDICT_UNCHANGED 1

/**
 * Slower, by more than the threshold and more than noise. For a whole diff, also a new failure.
 */
#define OPMETER_VERDICT_REGRESSION 2

/**
 * Faster, by more than the threshold and more than noise.
 */
#define OPMETER_VERDICT_IMPROVEMENT 3

/**
 * Noise or drift could explain the change, or there is too little data to judge.
 */
#define OPMETER_VERDICT_INCONCLUSIVE 4

/**
 * Only the new profiles have the row.
 */
#define OPMETER_VERDICT_ADDED 5

/**
 * Only the base profiles have the row.
 */
#define OPMETER_VERDICT_REMOVED 6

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
 * The version of opmeter_api that this header describes. A later version only adds fields at the end.
 */
#define OPMETER_API_VERSION 1

/**
 * Cost models with their settings and the host's cost functions, and the results of their last run.
 */
typedef struct opmeter_analysis opmeter_analysis;

/**
 * Bytes that the library made and the caller owns.
 */
typedef struct opmeter_buffer opmeter_buffer;

/**
 * Everything that one profiler records. A process may have any number of them.
 */
typedef struct opmeter_context opmeter_context;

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
 * One thread's way into one context: the cheapest way to record. The context owns it.
 */
typedef struct opmeter_thread opmeter_thread;

/**
 * The outcome of a call: OPMETER_OK or an OPMETER_ERROR_ value. Later versions may add errors.
 */
typedef uint32_t opmeter_status;

/**
 * A host's clock, in nanoseconds from any origin. It is called on the threads that record, until
 * the context is freed, and must not call opmeter.
 */
typedef uint64_t (*opmeter_clock_fn)(void *user_data);

/**
 * Options for opmeter_context_new.
 */
typedef struct opmeter_context_options {
  /**
   * `sizeof(opmeter_context_options)`.
   */
  size_t struct_size;
  /**
   * The most bytes that recording may allocate: 256 MiB by default, and 128 KiB at least. Events
   * of ops that do not fit go to rows named "(overflow)". Snapshots are not part of it.
   */
  size_t memory_budget;
  /**
   * Events in each thread's timeline, at 24 bytes each. One timeline may take half of the budget.
   * By default 16384, or fewer in a small budget.
   */
  size_t timeline_capacity;
  /**
   * An OPMETER_TIMELINE_ value. The statistics are exact whichever it is.
   */
  uint32_t timeline_mode;
  /**
   * An OPMETER_CLOCK_ value.
   */
  uint32_t clock;
  /**
   * If not NULL, the clock to use instead.
   */
  opmeter_clock_fn now_ns;
  /**
   * The `user_data` of `now_ns`.
   */
  void *clock_data;
  /**
   * If not 0, nothing is recorded until opmeter_context_start.
   */
  uint32_t start_stopped;
  /**
   * If not 0, each span and pass gets a memory figure: by how much the peak resident size of the
   * whole process grew while it was open. That costs two system calls, outside the span's time.
   */
  uint32_t process_memory;
} opmeter_context_options;

/**
 * Stands for an open span of one context, on any thread. 0 means "not recorded". No value is used
 * twice, so a late or repeated end is counted and changes nothing.
 */
typedef uint64_t opmeter_span;

/**
 * What a host knows about one call of an op, or one run, besides its time.
 */
typedef struct opmeter_event_details {
  /**
   * `sizeof(opmeter_event_details)`.
   */
  size_t struct_size;
  /**
   * OPMETER_GIVEN_ bits for the fields below that hold a figure.
   */
  uint64_t given;
  /**
   * The memory that it used, by the host's own definition.
   */
  int64_t memory_bytes;
  /**
   * Its arithmetic, for an op whose shapes change from call to call. Counts only with `bytes`.
   */
  uint64_t flops;
  /**
   * The bytes that it read and wrote. Counts only with `flops`.
   */
  uint64_t bytes;
  /**
   * For a run: the total that TFLite's layouts take shares of, in place of the sum of its ops.
   */
  uint64_t total_ns;
} opmeter_event_details;

/**
 * A type, kind and indices that were registered with one context. Never 0.
 */
typedef uint32_t opmeter_event_id;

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
 * A key and its value.
 */
typedef struct opmeter_pair {
  /**
   * The key.
   */
  struct opmeter_str key;
  /**
   * The value.
   */
  struct opmeter_str value;
} opmeter_pair;

/**
 * An event, as a listener gets it. It and what it points to last until the callback returns.
 */
typedef struct opmeter_event {
  /**
   * The size of this struct in the library's version.
   */
  size_t struct_size;
  /**
   * The op's type, the name of a pass or report, or the model of a run. A NUL follows it.
   */
  struct opmeter_str name;
  /**
   * As the host gave it; -1 where the call has none.
   */
  int64_t op_index;
  /**
   * As the host gave it; where the call has none, 0 for a status, as in TFLite, and otherwise -1.
   */
  int64_t graph_index;
  /**
   * An OPMETER_EVENT_ value.
   */
  uint32_t kind;
  /**
   * For `on_status` and `on_settings`: an OPMETER_SOURCE_ value.
   */
  uint32_t source;
} opmeter_event;

/**
 * Settings, as a listener gets them. It and what it points to last until the callback returns.
 */
typedef struct opmeter_settings {
  /**
   * The size of this struct in the library's version.
   */
  size_t struct_size;
  /**
   * The reporter's own pointer, or NULL.
   */
  const void *data;
  /**
   * The settings that were given as keys and values.
   */
  const struct opmeter_pair *pairs;
  /**
   * How many there are.
   */
  size_t pair_count;
} opmeter_settings;

/**
 * Callbacks that get events as they happen, on the thread that records them, so they must be
 * thread-safe. Any may be NULL.
 *
 * They may call the library, but not free the context. Events that they cause are recorded, but
 * not passed to listeners.
 */
typedef struct opmeter_listener {
  /**
   * `sizeof(opmeter_listener)`.
   */
  size_t struct_size;
  /**
   * Passed to every callback.
   */
  void *user_data;
  /**
   * A mask of the OPMETER_EVENT_ kinds to hear; 0 for all.
   */
  uint32_t kinds;
  /**
   * A span, pass or run is about to begin. Returns any value, which `on_end` gets.
   */
  uint64_t (*on_begin)(void *user_data, const struct opmeter_event *event);
  /**
   * It has ended. Only called if the listener was there at its begin, and at most once.
   * `metadata` is NULL, or the two values that it was ended with.
   */
  void (*on_end)(void *user_data, uint64_t handle, const int64_t *metadata);
  /**
   * An event that the host timed.
   */
  void (*on_add)(void *user_data, const struct opmeter_event *event, uint64_t duration_ns);
  /**
   * A telemetry status.
   */
  void (*on_status)(void *user_data, const struct opmeter_event *event, uint32_t code);
  /**
   * A report of settings.
   */
  void (*on_settings)(void *user_data,
                      const struct opmeter_event *event,
                      const struct opmeter_settings *settings);
  /**
   * Called once, after the last callback: when the listener is removed or the context is freed.
   * In the second case it must not use the context.
   */
  void (*finalize)(void *user_data);
} opmeter_listener;

/**
 * Stands for a listener of one context. Never 0, and never used twice.
 */
typedef uint64_t opmeter_listener_id;

/**
 * What reports show about a graph.
 */
typedef struct opmeter_graph_info {
  /**
   * `sizeof(opmeter_graph_info)`.
   */
  size_t struct_size;
  /**
   * As given to opmeter_run_begin. A host that names no model leaves it zero.
   */
  struct opmeter_str model;
  /**
   * As given to the event calls.
   */
  int64_t graph_index;
  /**
   * Its name.
   */
  struct opmeter_str name;
  /**
   * Not 0 for the graph that a run starts in.
   */
  uint64_t is_entry;
} opmeter_graph_info;

/**
 * The shape of an operand or a result: an array or, without an `element_type`, a tuple.
 */
typedef struct opmeter_shape {
  /**
   * In XLA's spelling where it has one: "f32", "bf16", "s8", "u8", "pred". Others are the host's.
   */
  struct opmeter_str element_type;
  /**
   * The sizes of the `rank` dimensions, each 0 or more, or OPMETER_DYNAMIC.
   */
  const int64_t *dims;
  /**
   * 0 for a scalar, or OPMETER_UNRANKED.
   */
  int64_t rank;
  /**
   * A tuple's elements.
   */
  const struct opmeter_shape *elements;
  /**
   * How many there are.
   */
  size_t element_count;
} opmeter_shape;

/**
 * What reports show about an op. `model` and the two indices say which op; the rest is optional.
 */
typedef struct opmeter_op_info {
  /**
   * `sizeof(opmeter_op_info)`.
   */
  size_t struct_size;
  /**
   * As given to opmeter_run_begin. A host that names no model leaves it zero.
   */
  struct opmeter_str model;
  /**
   * As given to the event calls.
   */
  int64_t graph_index;
  /**
   * As given to the event calls, with OPMETER_EVENT_OP. Not negative.
   */
  int64_t op_index;
  /**
   * Its type, for an op that has only cycle counters. Events bring their own.
   */
  struct opmeter_str op_type;
  /**
   * Its name, such as the layer's.
   */
  struct opmeter_str name;
  /**
   * For XLA's layout: the whole instruction.
   */
  struct opmeter_str long_name;
  /**
   * For XLA's layout: the instruction in brief.
   */
  struct opmeter_str short_name;
  /**
   * For XLA's layout: the group that its tables put the op in.
   */
  struct opmeter_str category;
  /**
   * For TFLite's layouts: what follows the type, after a slash.
   */
  struct opmeter_str description;
  /**
   * The part of the model that it belongs to, for grouping.
   */
  struct opmeter_str layer;
  /**
   * The names of its output tensors. One that has no name is left zero.
   */
  const struct opmeter_str *output_names;
  /**
   * How many there are.
   */
  size_t output_name_count;
  /**
   * The shapes of its operands.
   */
  const struct opmeter_shape *operands;
  /**
   * How many there are.
   */
  size_t operand_count;
  /**
   * The shapes of its results.
   */
  const struct opmeter_shape *results;
  /**
   * How many there are.
   */
  size_t result_count;
  /**
   * Anything else worth showing.
   */
  const struct opmeter_pair *attributes;
  /**
   * How many there are.
   */
  size_t attribute_count;
  /**
   * The graphs whose ops run inside it, such as a loop's body. Its cost includes theirs.
   */
  const int64_t *called_graphs;
  /**
   * How many there are.
   */
  size_t called_graph_count;
  /**
   * OPMETER_GIVEN_ bits for the costs below that hold a figure. Each is for one call.
   */
  uint64_t given;
  /**
   * Arithmetic operations, with 2 to a multiply-add.
   */
  uint64_t flops;
  /**
   * Exponentials, square roots and the like.
   */
  uint64_t transcendentals;
  /**
   * Bytes read and written.
   */
  uint64_t bytes;
  /**
   * The least time that it could take.
   */
  double optimal_seconds;
} opmeter_op_info;

/**
 * Options for opmeter_tflite_delegate_new.
 */
typedef struct opmeter_tflite_delegate_options {
  /**
   * `sizeof(opmeter_tflite_delegate_options)`.
   */
  size_t struct_size;
  /**
   * The model's name in reports. The default is that of its `.tflite` file, or else a checksum
   * of its nodes. Further interpreters of one name in a context become NAME#2, NAME#3 and so on.
   */
  struct opmeter_str model;
  /**
   * How many of each interpreter's first invokes are warm-up. The default is 1; negative is none.
   */
  int32_t warmup_runs;
  /**
   * 1 to time XNNPACK's partitions only as a whole, which costs less. The default, 0, also has it
   * time each of its operators.
   */
  uint32_t no_inner_events;
} opmeter_tflite_delegate_options;

/**
 * What the `tflite` formats show: TFLite's StatSummarizerOptions. A field left 0 has the format's
 * default, so a switch is OPMETER_SUMMARY_ON or OPMETER_SUMMARY_OFF, and "no limit" is
 * OPMETER_SUMMARY_ALL_ROWS. The protobuf formats always hold every node.
 */
typedef struct opmeter_summary_options {
  /**
   * `sizeof(opmeter_summary_options)`.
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
 * that is NULL keeps the built-in behaviour. If one fails, nothing is written.
 */
typedef struct opmeter_formatter {
  /**
   * `sizeof(opmeter_formatter)`.
   */
  size_t struct_size;
  /**
   * The first argument of each callback. The host owns it.
   */
  void *user_data;
  /**
   * Appends the full report to `summary`, like GetOutputString. A benchmark's file takes one call
   * for each of its reports, and leaves out the heading of an empty one.
   */
  opmeter_status (*write_output)(void *user_data, struct opmeter_summary *summary);
  /**
   * The same for the format `tflite-short`, like GetShortSummary.
   */
  opmeter_status (*write_short_summary)(void *user_data, struct opmeter_summary *summary);
  /**
   * Changes `options`, which come filled with the format's defaults, like GetStatSummarizerOptions.
   * Summary options in the format options win over these.
   */
  opmeter_status (*get_options)(void *user_data, struct opmeter_summary_options *options);
} opmeter_formatter;

/**
 * What a report shows. Filters apply before grouping and leave shares and totals as they are.
 * "text", "short", "csv", "json" and "html" sort, group and limit their rows. The exports take the
 * filters. Upstream's layouts take `model`, and "xla-profile" `graph` too. "capture" keeps everything.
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
   * The OPMETER_PHASE_ value to show, in a format that shows one phase at a time.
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
 * Takes the next `size` bytes of a report, which last only for the call. It takes all of them or
 * fails, so it returns a status and not a count: OPMETER_OK to go on.
 */
typedef opmeter_status (*opmeter_write_fn)(void *user_data, const char *bytes, size_t size);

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
   * `sizeof(opmeter_row)`.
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
   * OPMETER_GIVEN_ bits for those of `flops` and `bytes` that are known.
   */
  uint64_t given;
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
   * `sizeof(opmeter_run_entry)`.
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
   * `sizeof(opmeter_telemetry_entry)`.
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
  int64_t index;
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
   * `sizeof(opmeter_setting_entry)`.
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
   * `sizeof(opmeter_loss_entry)`.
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
   * `sizeof(opmeter_timeline_entry)`.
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
   * `sizeof(opmeter_thread_entry)`.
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
  double stddev;
} opmeter_summary_stat;

/**
 * A subgraph, or a model's delegate internals: what TFLite keeps in one StatsCalculator.
 */
typedef struct opmeter_summary_section {
  /**
   * `sizeof(opmeter_summary_section)`.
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
   * `sizeof(opmeter_summary_node)`.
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
 * The outcome of a comparison. The "json" format also lists its new failures and its notes.
 */
typedef struct opmeter_diff_summary {
  /**
   * `sizeof(opmeter_diff_summary)`.
   */
  size_t struct_size;
  /**
   * An OPMETER_VERDICT_ value, other than added and removed.
   */
  uint32_t verdict;
  /**
   * Not 0 if the sides share enough rows for `drift` to be known.
   */
  uint32_t has_drift;
  /**
   * The change that the rows have in common, as a fraction: 0.1 is 10% slower.
   */
  double drift;
  /**
   * The number of rows for opmeter_diff_get_change.
   */
  size_t change_count;
  /**
   * The number of models for opmeter_diff_get_total.
   */
  size_t total_count;
  /**
   * How many distinct failures the new profiles have that none of the base's has.
   */
  size_t new_failure_count;
} opmeter_diff_summary;

/**
 * How one row's self time, or one model's total time, changed. Its strings last until the diff is
 * freed.
 */
typedef struct opmeter_change {
  /**
   * `sizeof(opmeter_change)`.
   */
  size_t struct_size;
  /**
   * Which row it is. Of a total's, only the phase and the model have a meaning.
   */
  struct opmeter_identity id;
  /**
   * An OPMETER_VERDICT_ value.
   */
  uint32_t verdict;
  /**
   * Not 0 if the times are per run. Otherwise they are for a profile as long as the base's.
   */
  uint32_t is_per_run;
  /**
   * Not 0 if the times rest on the faster half of the calls, because their mean was too noisy.
   */
  uint32_t is_typical;
  /**
   * Not 0 if `noise` is known, which takes three profiles in all.
   */
  uint32_t has_noise;
  /**
   * The median over the base profiles. Means nothing for an added row.
   */
  double base_ns;
  /**
   * The median over the new profiles. Means nothing for a removed row.
   */
  double new_ns;
  /**
   * The time lost, or gained if negative. For a row, drift has been taken out.
   */
  double change_ns;
  /**
   * The same as a fraction of `base_ns`. Means nothing for an added or a removed row.
   */
  double change;
  /**
   * The largest `change` that noise could explain.
   */
  double noise;
} opmeter_change;

/**
 * A graph of a module: what a host adds, and what a visitor is shown.
 */
typedef struct opmeter_module_graph {
  /**
   * `sizeof(opmeter_module_graph)`.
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
   * Not 0 for the graph whose cost is the module's. If none is marked, that is the last.
   */
  uint64_t is_entry;
} opmeter_module_graph;

/**
 * An op of a module: what a host adds, and what a cost function or a visitor is shown.
 */
typedef struct opmeter_module_op {
  /**
   * `sizeof(opmeter_module_op)`.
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
   * The shapes of its operands. A dimension with a bound is given, and shown, as that bound.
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
   * Its attributes. Those that the analytic model reads are in HLO's syntax, such as "{1}" for
   * "lhs_contracting_dims". A "constant" has its literal, and a "parameter" its number, as "value".
   */
  const struct opmeter_pair *attributes;
  /**
   * The number of attributes.
   */
  size_t attribute_count;
  /**
   * The indices of the graphs that it calls, which may be added later. A "while" has its
   * condition and then its body; a "select-and-scatter" has its two functions in that order.
   */
  const int64_t *called_graphs;
  /**
   * The number of called graphs.
   */
  size_t called_graph_count;
  /**
   * What a cost map knows the op by. If no op of a module has a key, each gets
   * `graph_index * 2^32 + op_index`.
   */
  int64_t key;
  /**
   * A heuristic cost that the op brings itself. Only a measurement overrides it.
   */
  uint64_t declared_cost;
  /**
   * Not 0 if `key` is given.
   */
  uint32_t has_key;
  /**
   * Not 0 if `declared_cost` is given.
   */
  uint32_t has_declared_cost;
} opmeter_module_op;

/**
 * Is shown one op and its graph, which last only for the call. Returns OPMETER_OK to go on.
 */
typedef opmeter_status (*opmeter_visit_fn)(void *user_data,
                                           int64_t op_index,
                                           int64_t graph_index,
                                           const struct opmeter_module_op *op,
                                           const struct opmeter_module_graph *graph);

/**
 * Gives the host's key for an op of a profile and returns OPMETER_OK, or OPMETER_ERROR_NOT_FOUND to
 * leave the op out. `name` is the op's name, or its type if it has none, and lasts only for the call.
 */
typedef opmeter_status (*opmeter_key_fn)(void *user_data,
                                         int64_t op_index,
                                         int64_t graph_index,
                                         struct opmeter_str name,
                                         int64_t *key);

/**
 * How an analysis counts.
 */
typedef struct opmeter_analysis_options {
  /**
   * `sizeof(opmeter_analysis_options)`.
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
   * A second such rate.
   */
  double transcendentals_per_second;
  /**
   * A third such rate.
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
typedef opmeter_status (*opmeter_heuristic_fn)(void *user_data,
                                               const struct opmeter_module_op *op,
                                               uint64_t default_size,
                                               uint64_t *cost);

/**
 * What one run of an op or a graph should take, with all that it calls. A figure is negative only
 * under OPMETER_CONVENTION_XLA.
 */
typedef struct opmeter_estimate {
  /**
   * `sizeof(opmeter_estimate)`.
   */
  size_t struct_size;
  /**
   * OPMETER_GIVEN_ bits for those of the next four figures that are known.
   */
  uint64_t given;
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
   * Not 0 for a loop whose trip count was found, under OPMETER_CONVENTION_EXACT.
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
 * transcendentals, and with the bytes of all operands and results: change what differs, and its
 * `given` bits to match. Otherwise as opmeter_heuristic_fn.
 */
typedef opmeter_status (*opmeter_analytic_fn)(void *user_data,
                                              const struct opmeter_module_op *op,
                                              struct opmeter_estimate *estimate);

/**
 * An op's cost for scheduling: measured if the cost map has its key, or else heuristic.
 */
typedef struct opmeter_op_cost {
  /**
   * `sizeof(opmeter_op_cost)`.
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
   * Not 0 for every op as soon as one op is measured, and for none before.
   */
  uint32_t has_nanoseconds;
  /**
   * Not 0 if the op has a key.
   */
  uint32_t has_key;
  /**
   * Not 0 if `cost` counts a dimension of unknown extent as 1.
   */
  uint32_t is_lower_bound;
} opmeter_op_cost;

/**
 * What a counter layout is made from.
 */
typedef struct opmeter_counter_layout_info {
  /**
   * `sizeof(opmeter_counter_layout_info)`.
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
 * What a machine can do per second, as `opmeter calibrate` measures it. 0 is unknown.
 */
typedef struct opmeter_peaks {
  /**
   * `sizeof(opmeter_peaks)`.
   */
  size_t struct_size;
  /**
   * Floating-point operations, with a multiply-add as two.
   */
  double flops_per_second;
  /**
   * Evaluations of exp, tanh and the like.
   */
  double transcendentals_per_second;
  /**
   * Bytes to and from main memory.
   */
  double bytes_per_second;
} opmeter_peaks;

/**
 * The functions that a host or a delegate needs to record and report, each without its prefix.
 * None is NULL. Use an object only with the table that made it; a context starts with its own, which
 * opmeter_api_of in <opmeter/loader.h> gives.
 */
typedef struct opmeter_api {
  /**
   * The size of this struct in the library's version.
   */
  size_t struct_size;
  /**
   * opmeter_version.
   */
  const char *(*version)(void);
  /**
   * opmeter_last_error.
   */
  const char *(*last_error)(void);
  /**
   * opmeter_context_new.
   */
  opmeter_status (*context_new)(const struct opmeter_context_options*, struct opmeter_context**);
  /**
   * opmeter_context_free.
   */
  void (*context_free)(struct opmeter_context*);
  /**
   * opmeter_context_start.
   */
  void (*context_start)(struct opmeter_context*);
  /**
   * opmeter_context_stop.
   */
  void (*context_stop)(struct opmeter_context*);
  /**
   * opmeter_context_reset.
   */
  void (*context_reset)(struct opmeter_context*);
  /**
   * opmeter_context_snapshot.
   */
  opmeter_status (*context_snapshot)(struct opmeter_context*, struct opmeter_profile**);
  /**
   * opmeter_context_set_output.
   */
  opmeter_status (*context_set_output)(struct opmeter_context*, const char*, const char*);
  /**
   * opmeter_context_set_checkpoint.
   */
  opmeter_status (*context_set_checkpoint)(struct opmeter_context*,
                                           const char*,
                                           const char*,
                                           uint64_t);
  /**
   * opmeter_context_set_label.
   */
  opmeter_status (*context_set_label)(struct opmeter_context*, const char*, const char*);
  /**
   * opmeter_context_describe_graph.
   */
  opmeter_status (*context_describe_graph)(struct opmeter_context*, const struct opmeter_graph_info*);
  /**
   * opmeter_context_describe_op.
   */
  opmeter_status (*context_describe_op)(struct opmeter_context*, const struct opmeter_op_info*);
  /**
   * opmeter_context_add_listener.
   */
  opmeter_status (*context_add_listener)(struct opmeter_context*,
                                         const struct opmeter_listener*,
                                         opmeter_listener_id*);
  /**
   * opmeter_context_add_tflite_receiver.
   */
  opmeter_status (*context_add_tflite_receiver)(struct opmeter_context*,
                                                struct TfLiteTelemetryProfilerStruct*,
                                                opmeter_listener_id*);
  /**
   * opmeter_context_remove_listener.
   */
  opmeter_status (*context_remove_listener)(struct opmeter_context*, opmeter_listener_id);
  /**
   * opmeter_context_thread.
   */
  struct opmeter_thread *(*context_thread)(struct opmeter_context*);
  /**
   * opmeter_event_begin.
   */
  opmeter_span (*event_begin)(struct opmeter_context*, const char*, uint32_t, int64_t, int64_t);
  /**
   * opmeter_event_begin_n.
   */
  opmeter_span (*event_begin_n)(struct opmeter_context*,
                                const char*,
                                size_t,
                                uint32_t,
                                int64_t,
                                int64_t);
  /**
   * opmeter_event_begin_child.
   */
  opmeter_span (*event_begin_child)(struct opmeter_context*,
                                    opmeter_span,
                                    const char*,
                                    uint32_t,
                                    int64_t,
                                    int64_t);
  /**
   * opmeter_event_begin_child_n.
   */
  opmeter_span (*event_begin_child_n)(struct opmeter_context*,
                                      opmeter_span,
                                      const char*,
                                      size_t,
                                      uint32_t,
                                      int64_t,
                                      int64_t);
  /**
   * opmeter_event_begin_id.
   */
  opmeter_span (*event_begin_id)(struct opmeter_context*, opmeter_event_id);
  /**
   * opmeter_event_end.
   */
  void (*event_end)(struct opmeter_context*, opmeter_span);
  /**
   * opmeter_event_end_with_metadata.
   */
  void (*event_end_with_metadata)(struct opmeter_context*, opmeter_span, int64_t, int64_t);
  /**
   * opmeter_event_end_with.
   */
  void (*event_end_with)(struct opmeter_context*, opmeter_span, const struct opmeter_event_details*);
  /**
   * opmeter_event_add.
   */
  void (*event_add)(struct opmeter_context*, const char*, uint32_t, uint64_t, int64_t, int64_t);
  /**
   * opmeter_event_add_n.
   */
  void (*event_add_n)(struct opmeter_context*,
                      const char*,
                      size_t,
                      uint32_t,
                      uint64_t,
                      int64_t,
                      int64_t);
  /**
   * opmeter_event_add_with.
   */
  void (*event_add_with)(struct opmeter_context*,
                         const char*,
                         uint32_t,
                         uint64_t,
                         int64_t,
                         int64_t,
                         const struct opmeter_event_details*);
  /**
   * opmeter_event_add_with_n.
   */
  void (*event_add_with_n)(struct opmeter_context*,
                           const char*,
                           size_t,
                           uint32_t,
                           uint64_t,
                           int64_t,
                           int64_t,
                           const struct opmeter_event_details*);
  /**
   * opmeter_event_register.
   */
  opmeter_status (*event_register)(struct opmeter_context*,
                                   const char*,
                                   uint32_t,
                                   int64_t,
                                   int64_t,
                                   opmeter_event_id*);
  /**
   * opmeter_event_register_n.
   */
  opmeter_status (*event_register_n)(struct opmeter_context*,
                                     const char*,
                                     size_t,
                                     uint32_t,
                                     int64_t,
                                     int64_t,
                                     opmeter_event_id*);
  /**
   * opmeter_thread_begin.
   */
  opmeter_span (*thread_begin)(struct opmeter_thread*, opmeter_event_id);
  /**
   * opmeter_thread_end.
   */
  void (*thread_end)(struct opmeter_thread*, opmeter_span);
  /**
   * opmeter_thread_next.
   */
  opmeter_span (*thread_next)(struct opmeter_thread*, opmeter_span, opmeter_event_id);
  /**
   * opmeter_run_begin.
   */
  opmeter_span (*run_begin)(struct opmeter_context*, const char*, uint32_t);
  /**
   * opmeter_run_begin_n.
   */
  opmeter_span (*run_begin_n)(struct opmeter_context*, const char*, size_t, uint32_t);
  /**
   * opmeter_run_end.
   */
  void (*run_end)(struct opmeter_context*, opmeter_span);
  /**
   * opmeter_pass_start.
   */
  void (*pass_start)(struct opmeter_context*, const char*);
  /**
   * opmeter_pass_start_n.
   */
  void (*pass_start_n)(struct opmeter_context*, const char*, size_t);
  /**
   * opmeter_pass_end.
   */
  void (*pass_end)(struct opmeter_context*, const char*);
  /**
   * opmeter_pass_end_n.
   */
  void (*pass_end_n)(struct opmeter_context*, const char*, size_t);
  /**
   * opmeter_pass_fail.
   */
  void (*pass_fail)(struct opmeter_context*, const char*, const char*);
  /**
   * opmeter_pass_fail_n.
   */
  void (*pass_fail_n)(struct opmeter_context*, const char*, size_t, const char*, size_t);
  /**
   * opmeter_pass_add_sizes.
   */
  void (*pass_add_sizes)(struct opmeter_context*, const char*, uint64_t, uint64_t);
  /**
   * opmeter_pass_add_sizes_n.
   */
  void (*pass_add_sizes_n)(struct opmeter_context*, const char*, size_t, uint64_t, uint64_t);
  /**
   * opmeter_telemetry_report_event.
   */
  void (*telemetry_report_event)(struct opmeter_context*, const char*, uint32_t);
  /**
   * opmeter_telemetry_report_op_event.
   */
  void (*telemetry_report_op_event)(struct opmeter_context*, const char*, int64_t, int64_t, uint32_t);
  /**
   * opmeter_telemetry_report_delegate_event.
   */
  void (*telemetry_report_delegate_event)(struct opmeter_context*, const char*, uint32_t, uint32_t);
  /**
   * opmeter_telemetry_report_delegate_op_event.
   */
  void (*telemetry_report_delegate_op_event)(struct opmeter_context*,
                                             const char*,
                                             int64_t,
                                             int64_t,
                                             uint32_t,
                                             uint32_t);
  /**
   * opmeter_telemetry_report_settings.
   */
  void (*telemetry_report_settings)(struct opmeter_context*, const char*, const void*);
  /**
   * opmeter_telemetry_report_delegate_settings.
   */
  void (*telemetry_report_delegate_settings)(struct opmeter_context*,
                                             const char*,
                                             uint32_t,
                                             const void*);
  /**
   * opmeter_telemetry_report_setting_pairs.
   */
  void (*telemetry_report_setting_pairs)(struct opmeter_context*,
                                         const char*,
                                         uint32_t,
                                         const struct opmeter_pair*,
                                         size_t);
  /**
   * opmeter_tflite_profiler.
   */
  struct TfLiteTelemetryProfilerStruct *(*tflite_profiler)(struct opmeter_context*);
  /**
   * opmeter_profile_write.
   */
  opmeter_status (*profile_write)(const struct opmeter_profile*,
                                  const char*,
                                  const struct opmeter_format_options*,
                                  const char*);
  /**
   * opmeter_profile_write_callback.
   */
  opmeter_status (*profile_write_callback)(const struct opmeter_profile*,
                                           const char*,
                                           const struct opmeter_format_options*,
                                           opmeter_write_fn,
                                           void*);
  /**
   * opmeter_profile_free.
   */
  void (*profile_free)(struct opmeter_profile*);
} opmeter_api;

/**
 * How every context starts, in every version. <opmeter/inline.h> and <opmeter/loader.h> read it.
 */
typedef struct opmeter_context_prefix {
  /**
   * Not 0 while the context is recording. Read it with a relaxed atomic load.
   */
  uint32_t enabled;
  /**
   * Always 0.
   */
  uint32_t reserved;
  /**
   * The functions of the copy of the library that made the context.
   */
  const struct opmeter_api *api;
} opmeter_context_prefix;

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
 * Makes a context, which by default is already recording. `options` may be NULL. The caller releases
 * it with opmeter_context_free.
 *
 * In a forked child, a context starts again with nothing measured, and works as before.
 */
opmeter_status opmeter_context_new(const struct opmeter_context_options *options,
                                   struct opmeter_context **out);

/**
 * Writes the context's output if it has one, runs its listeners' finalizers, and releases it. No
 * call on it may be running, but the threads that used it may live on.
 */
void opmeter_context_free(struct opmeter_context *context);

/**
 * Resumes recording. A recording call.
 */
void opmeter_context_start(struct opmeter_context *context);

/**
 * Pauses recording, for listeners too. Spans that are open are still recorded when they end.
 * A recording call.
 */
void opmeter_context_stop(struct opmeter_context *context);

/**
 * Forgets everything that was measured, and leaves out the spans that are open. Ids, descriptions,
 * labels, peaks, settings, listeners and outputs stay, and so does the memory that they and the rows
 * took. It neither starts nor stops recording. A recording call.
 */
void opmeter_context_reset(struct opmeter_context *context);

/**
 * Makes a profile of everything recorded so far, while other threads go on recording. Spans that
 * are still open are in its timeline, and are counted, but have no statistics yet. The caller
 * releases it with opmeter_profile_free.
 */
opmeter_status opmeter_context_snapshot(struct opmeter_context *context,
                                        struct opmeter_profile **out);

/**
 * Has a report written when the context is freed, or at exit if it never is. A failure then is
 * printed on standard error; a path that cannot be written fails now. A second call replaces the first.
 *
 * `format` and `path` are as for opmeter_profile_write, and `%p` in the path is the process id. A
 * forked child of a path without one puts its id before the extension, and so never replaces its
 * parent's file. With a NULL `path` the variables OPMETER_OUTPUT and, for a NULL `format`,
 * OPMETER_FORMAT apply; without those, "text" goes to standard error.
 */
opmeter_status opmeter_context_set_output(struct opmeter_context *context,
                                          const char *format,
                                          const char *path);

/**
 * Has a report written whenever a run or an outermost pass ends, at most once per `interval_ns`,
 * so that a killed process leaves a whole, recent file. The thread that ends the run writes it.
 * A failure then is counted as a loss; a path that cannot be written fails now.
 *
 * `format` and `path` are as for opmeter_context_set_output, but a NULL `path` turns checkpoints off.
 */
opmeter_status opmeter_context_set_checkpoint(struct opmeter_context *context,
                                              const char *format,
                                              const char *path,
                                              uint64_t interval_ns);

/**
 * Begins a span inside the calling thread's innermost open one. `type` is the op's type, such as
 * "CONV_2D", and `kind` an OPMETER_EVENT_ value.
 */
opmeter_span opmeter_event_begin(struct opmeter_context *context,
                                 const char *type,
                                 uint32_t kind,
                                 int64_t op_index,
                                 int64_t graph_index);

/**
 * opmeter_event_begin, with a length.
 */
opmeter_span opmeter_event_begin_n(struct opmeter_context *context,
                                   const char *type,
                                   size_t type_size,
                                   uint32_t kind,
                                   int64_t op_index,
                                   int64_t graph_index);

/**
 * Begins a span as a child of `parent`, a span or run that is open on any thread. The child takes
 * its model, phase, partition and call path from there. A parent on another thread keeps its self
 * time, which is that thread's. With a `parent` of 0 this is opmeter_event_begin.
 */
opmeter_span opmeter_event_begin_child(struct opmeter_context *context,
                                       opmeter_span parent,
                                       const char *type,
                                       uint32_t kind,
                                       int64_t op_index,
                                       int64_t graph_index);

/**
 * opmeter_event_begin_child, with a length.
 */
opmeter_span opmeter_event_begin_child_n(struct opmeter_context *context,
                                         opmeter_span parent,
                                         const char *type,
                                         size_t type_size,
                                         uint32_t kind,
                                         int64_t op_index,
                                         int64_t graph_index);

/**
 * Ends a span. Spans may end in any order, and on any thread.
 */
void opmeter_event_end(struct opmeter_context *context, opmeter_span span);

/**
 * Ends a span, with two values for listeners and the timeline. Its row stays the one it began with.
 */
void opmeter_event_end_with_metadata(struct opmeter_context *context,
                                     opmeter_span span,
                                     int64_t metadata1,
                                     int64_t metadata2);

/**
 * Ends a span or a run, with a memory figure or other details. `details` may be NULL.
 */
void opmeter_event_end_with(struct opmeter_context *context,
                            opmeter_span span,
                            const struct opmeter_event_details *details);

/**
 * Adds an event that the host timed, as a child of the innermost open span. As in TFLite, the two
 * telemetry kinds take a status word in place of the duration, the runtime kind has no duration,
 * and the settings kinds cannot be added.
 */
void opmeter_event_add(struct opmeter_context *context,
                       const char *type,
                       uint32_t kind,
                       uint64_t duration_ns,
                       int64_t op_index,
                       int64_t graph_index);

/**
 * opmeter_event_add, with a length.
 */
void opmeter_event_add_n(struct opmeter_context *context,
                         const char *type,
                         size_t type_size,
                         uint32_t kind,
                         uint64_t duration_ns,
                         int64_t op_index,
                         int64_t graph_index);

/**
 * opmeter_event_add, with a memory figure or other details. `details` may be NULL.
 */
void opmeter_event_add_with(struct opmeter_context *context,
                            const char *type,
                            uint32_t kind,
                            uint64_t duration_ns,
                            int64_t op_index,
                            int64_t graph_index,
                            const struct opmeter_event_details *details);

/**
 * opmeter_event_add_with, with a length.
 */
void opmeter_event_add_with_n(struct opmeter_context *context,
                              const char *type,
                              size_t type_size,
                              uint32_t kind,
                              uint64_t duration_ns,
                              int64_t op_index,
                              int64_t graph_index,
                              const struct opmeter_event_details *details);

/**
 * Gives an id for a type, kind and indices, which saves comparing the type at each begin. The same
 * arguments give the same id, and it works on every thread until the context is freed.
 */
opmeter_status opmeter_event_register(struct opmeter_context *context,
                                      const char *type,
                                      uint32_t kind,
                                      int64_t op_index,
                                      int64_t graph_index,
                                      opmeter_event_id *out);

/**
 * opmeter_event_register, with a length.
 */
opmeter_status opmeter_event_register_n(struct opmeter_context *context,
                                        const char *type,
                                        size_t type_size,
                                        uint32_t kind,
                                        int64_t op_index,
                                        int64_t graph_index,
                                        opmeter_event_id *out);

/**
 * opmeter_event_begin, for a registered id. Both lead to the same row.
 */
opmeter_span opmeter_event_begin_id(struct opmeter_context *context, opmeter_event_id id);

/**
 * The calling thread's handle, which lasts until the context is freed. On another thread it is
 * slower but still right. NULL for a NULL context, for one that another copy of the library made,
 * and if there is no memory; the `opmeter_thread_` calls then do nothing.
 */
struct opmeter_thread *opmeter_context_thread(struct opmeter_context *context);

/**
 * opmeter_event_begin_id, through a handle.
 */
opmeter_span opmeter_thread_begin(struct opmeter_thread *thread, opmeter_event_id id);

/**
 * opmeter_event_end, through a handle.
 */
void opmeter_thread_end(struct opmeter_thread *thread, opmeter_span span);

/**
 * Ends `span` and begins a span of `id`, on one reading of the clock. With a `span` of 0 it only
 * begins, so a loop over ops needs no first step of its own.
 */
opmeter_span opmeter_thread_next(struct opmeter_thread *thread,
                                 opmeter_span span,
                                 opmeter_event_id id);

/**
 * Begins a run on the calling thread; any number of threads may be in runs at once. The events
 * inside it belong to its `model` and its `phase`, an OPMETER_PHASE_ value. A host with one model
 * passes NULL. A run begun while the context is stopped is not counted, but still needs its end.
 */
opmeter_span opmeter_run_begin(struct opmeter_context *context, const char *model, uint32_t phase);

/**
 * opmeter_run_begin, with a length.
 */
opmeter_span opmeter_run_begin_n(struct opmeter_context *context,
                                 const char *model,
                                 size_t model_size,
                                 uint32_t phase);

/**
 * Ends a run. To give it a total or a memory figure, end it with opmeter_event_end_with instead.
 */
void opmeter_run_end(struct opmeter_context *context, opmeter_span run);

/**
 * Starts a pass on the calling thread, which must also end it. Passes may nest and recurse.
 */
void opmeter_pass_start(struct opmeter_context *context, const char *name);

/**
 * opmeter_pass_start, with a length.
 */
void opmeter_pass_start_n(struct opmeter_context *context, const char *name, size_t name_size);

/**
 * Ends the calling thread's innermost open pass of this name. If that is not its innermost open
 * pass, or there is none, a mismatch is counted; other passes stay open.
 */
void opmeter_pass_end(struct opmeter_context *context, const char *name);

/**
 * opmeter_pass_end, with a length.
 */
void opmeter_pass_end_n(struct opmeter_context *context, const char *name, size_t name_size);

/**
 * Ends a pass that failed, in place of opmeter_pass_end. Its failures are counted by `error`, so
 * give a code's name rather than a message that differs each time.
 */
void opmeter_pass_fail(struct opmeter_context *context, const char *name, const char *error);

/**
 * opmeter_pass_fail, with lengths.
 */
void opmeter_pass_fail_n(struct opmeter_context *context,
                         const char *name,
                         size_t name_size,
                         const char *error,
                         size_t error_size);

/**
 * Gives the size of the IR before and after one call of a pass, in the host's own unit. Call it
 * just after the pass has ended, so that measuring the size is not part of the pass's time.
 */
void opmeter_pass_add_sizes(struct opmeter_context *context,
                            const char *name,
                            uint64_t before,
                            uint64_t after);

/**
 * opmeter_pass_add_sizes, with a length.
 */
void opmeter_pass_add_sizes_n(struct opmeter_context *context,
                              const char *name,
                              size_t name_size,
                              uint64_t before,
                              uint64_t after);

/**
 * Counts a status of the interpreter: an OPMETER_CODE_ value, not an opmeter_status. For a name with
 * a length, this call and the next three are opmeter_event_add_n with a telemetry kind and a status word.
 */
void opmeter_telemetry_report_event(struct opmeter_context *context,
                                    const char *name,
                                    uint32_t status);

/**
 * Counts a status of the interpreter about one op. A failure also shows in that op's row.
 */
void opmeter_telemetry_report_op_event(struct opmeter_context *context,
                                       const char *name,
                                       int64_t op_index,
                                       int64_t graph_index,
                                       uint32_t status);

/**
 * Counts a status of a delegate. `source` is an OPMETER_SOURCE_ value, and `code` the delegate's own.
 */
void opmeter_telemetry_report_delegate_event(struct opmeter_context *context,
                                             const char *name,
                                             uint32_t source,
                                             uint32_t code);

/**
 * Counts a status of a delegate about one op. A failure also shows in that op's row.
 */
void opmeter_telemetry_report_delegate_op_event(struct opmeter_context *context,
                                                const char *name,
                                                int64_t op_index,
                                                int64_t graph_index,
                                                uint32_t source,
                                                uint32_t code);

/**
 * Passes the interpreter's `settings` pointer, which may be NULL, to the listeners. The library
 * never reads it, and the profile keeps nothing of it.
 */
void opmeter_telemetry_report_settings(struct opmeter_context *context,
                                       const char *name,
                                       const void *settings);

/**
 * opmeter_telemetry_report_settings, for a delegate.
 */
void opmeter_telemetry_report_delegate_settings(struct opmeter_context *context,
                                                const char *name,
                                                uint32_t source,
                                                const void *settings);

/**
 * Reports settings as keys and values. Listeners get them, and the profile keeps the newest value
 * for each name, source and key.
 */
void opmeter_telemetry_report_setting_pairs(struct opmeter_context *context,
                                            const char *name,
                                            uint32_t source,
                                            const struct opmeter_pair *pairs,
                                            size_t pair_count);

/**
 * Adds a listener, after those already there. The struct is copied; its callbacks and `user_data`
 * must last until it is finalized. `out` may be NULL if it is never to be removed. On failure the
 * finalizer is not called.
 */
opmeter_status opmeter_context_add_listener(struct opmeter_context *context,
                                            const struct opmeter_listener *listener,
                                            opmeter_listener_id *out);

/**
 * Removes a listener and finalizes it. It gets no ends for the spans that are still open.
 *
 * This waits for the callbacks that other threads are in, so do not hold a lock that they need.
 * From inside a callback it returns at once, and the finalizer runs when that callback has returned.
 */
opmeter_status opmeter_context_remove_listener(struct opmeter_context *context,
                                               opmeter_listener_id listener);

/**
 * Names a graph, before or after it runs. A second call replaces the first.
 */
opmeter_status opmeter_context_describe_graph(struct opmeter_context *context,
                                              const struct opmeter_graph_info *graph);

/**
 * Describes an op, before or after it runs. A second call replaces the first.
 */
opmeter_status opmeter_context_describe_op(struct opmeter_context *context,
                                           const struct opmeter_op_info *op);

/**
 * Labels the context's profiles, with a build or a device for instance. A NULL `value` removes the label.
 */
opmeter_status opmeter_context_set_label(struct opmeter_context *context,
                                         const char *key,
                                         const char *value);

/**
 * The table to pass to TfLiteInterpreterOptionsSetTelemetryProfiler. The context owns it and must
 * outlive the interpreters; any number of them may share it. NULL for a NULL context.
 *
 * Bracket each invoke with opmeter_run_begin and opmeter_run_end. TFLite gives XNNPACK's partitions
 * no span here, so they are named "partition 0" and up within their graph, and have no wall time.
 * It names no op for a failure, which is put down to the last node that ran.
 */
struct TfLiteTelemetryProfilerStruct *opmeter_tflite_profiler(struct opmeter_context *context);

/**
 * Adds an existing TFLite telemetry receiver as a listener. It gets what TFLite would pass it, with
 * durations in whole microseconds. The caller keeps the table, which must last until it is removed
 * with opmeter_context_remove_listener or the context is freed. NULL callbacks are skipped, and
 * `out` may be NULL.
 */
opmeter_status opmeter_context_add_tflite_receiver(struct opmeter_context *context,
                                                   struct TfLiteTelemetryProfilerStruct *receiver,
                                                   opmeter_listener_id *out);

/**
 * Makes a delegate for TFLite 2.14 or later that takes over no node, but records each of them in
 * `context` with its name, shapes and cost. Each invoke becomes a run. Add it to an interpreter
 * before XNNPACK, or XNNPACK's operators are not timed one by one. Any number of interpreters, on
 * any threads, may share it. If it has to leave something out, the labels of the profile say so
 * under `litert_warning_N`. `options` may be NULL.
 *
 * The caller releases it with opmeter_tflite_delegate_free. Until then, using one of its interpreters
 * uses the context; deleting one does not.
 */
opmeter_status opmeter_tflite_delegate_new(struct opmeter_context *context,
                                           const struct opmeter_tflite_delegate_options *options,
                                           struct TfLiteDelegate **out);

/**
 * Releases a delegate from opmeter_tflite_delegate_new. Its interpreters may be deleted before or
 * after; those that are left run unprofiled. None of them may be in use during the call.
 */
void opmeter_tflite_delegate_free(struct TfLiteDelegate *delegate);

/**
 * Releases a profile, and with it every string that was read from it.
 */
void opmeter_profile_free(struct opmeter_profile *profile);

/**
 * Writes a report to `path`, where "-" is standard output. A file is replaced whole or not at all.
 *
 * `format` is a report ("text", "short", "csv", "json", "html"), "capture", an export ("chrome",
 * "pprof", "folded", "prometheus") or one of upstream's layouts ("tflite", "tflite-short",
 * "tflite-csv", "tflite-proto", "tflite-benchmark-proto", "xla-passes", "xla-profile"). If it is NULL
 * the path's extension decides, and failing that it is "text". `options` may be NULL.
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
 * Reads the section at `index`, counted from 0. For each model come its subgraphs in order, then
 * its delegate internals if it has any. Set `out->struct_size` first.
 */
opmeter_status opmeter_summary_get_section(const struct opmeter_summary *summary,
                                           size_t index,
                                           struct opmeter_summary_section *out);

/**
 * Reads the node at `index` in the run order of a section. Set `out->struct_size` first.
 */
opmeter_status opmeter_summary_get_node(const struct opmeter_summary *summary,
                                        size_t section,
                                        size_t index,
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

/**
 * Gives the number of pass calls that have ended or failed, in every model and phase: XLA's
 * GetPassesSize. A NULL context has had 0. It costs as much as a snapshot.
 */
opmeter_status opmeter_context_count_passes(struct opmeter_context *context, uint64_t *out);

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
 * Gives the overall verdict, and the sizes of the diff's tables.
 */
opmeter_status opmeter_diff_get_summary(const struct opmeter_diff *diff,
                                        struct opmeter_diff_summary *out);

/**
 * Gives one row. The largest `change_ns` comes first, whatever its sign, but changes that noise
 * explains come after all others. An index past the end gives OPMETER_ERROR_NOT_FOUND.
 */
opmeter_status opmeter_diff_get_change(const struct opmeter_diff *diff,
                                       size_t index,
                                       struct opmeter_change *out);

/**
 * Gives one model's total: the time of its runs, or the sum of its rows if it has no runs. An index
 * past the end gives OPMETER_ERROR_NOT_FOUND.
 */
opmeter_status opmeter_diff_get_total(const struct opmeter_diff *diff,
                                      size_t index,
                                      struct opmeter_change *out);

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
 * Adds a graph with no ops yet. `out`, which may be NULL, gets its index.
 */
opmeter_status opmeter_module_add_graph(struct opmeter_module *module,
                                        const struct opmeter_module_graph *graph,
                                        int64_t *out);

/**
 * Adds an op at the end of a graph; the last op gives the graph's result. `out`, which may be
 * NULL, gets its index. A shape whose size overflows 64 bits is OPMETER_ERROR_LIMIT.
 */
opmeter_status opmeter_module_add_op(struct opmeter_module *module,
                                     int64_t graph_index,
                                     const struct opmeter_module_op *op,
                                     int64_t *out);

/**
 * Shows every op to `visitor`, graph by graph, on the calling thread. The visitor may call back into
 * the library. If it fails, the walk ends with OPMETER_ERROR_CALLBACK.
 */
opmeter_status opmeter_module_visit(const struct opmeter_module *module,
                                    opmeter_visit_fn visitor,
                                    void *user_data);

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
 * `model` may be NULL if the profile has only one. `key_of` is called with `user_data` on this thread;
 * if it is NULL, the key is `graph_index * 2^32 + op_index`, and ops with no index are left out.
 */
opmeter_status opmeter_cost_map_add_profile(struct opmeter_cost_map *map,
                                            const struct opmeter_profile *profile,
                                            const char *model,
                                            opmeter_key_fn key_of,
                                            void *user_data);

/**
 * Sets the cost of a key.
 */
opmeter_status opmeter_cost_map_set(struct opmeter_cost_map *map, int64_t key, uint64_t cost);

/**
 * Gives the cost of a key, or OPMETER_ERROR_NOT_FOUND.
 */
opmeter_status opmeter_cost_map_get(const struct opmeter_cost_map *map, int64_t key, uint64_t *out);

/**
 * Copies out the lowest `capacity` keys in ascending order, and returns how many the map has in all.
 * `keys` may be NULL, just to count them. A NULL map has none.
 */
size_t opmeter_cost_map_keys(const struct opmeter_cost_map *map,
                             int64_t *keys,
                             size_t capacity);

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
 * type and of custom calls with this target. The analysis keeps `function` and `user_data`, which must
 * be valid whenever it is run. A second function for one type is OPMETER_ERROR_INVALID_ARGUMENT.
 */
opmeter_status opmeter_analysis_register_heuristic(struct opmeter_analysis *analysis,
                                                   const char *op_type,
                                                   opmeter_heuristic_fn function,
                                                   void *user_data);

/**
 * As opmeter_analysis_register_heuristic, for analytic cost.
 */
opmeter_status opmeter_analysis_register_analytic(struct opmeter_analysis *analysis,
                                                  const char *op_type,
                                                  opmeter_analytic_fn function,
                                                  void *user_data);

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
 * Gives the measured or heuristic cost of an op. A negative `graph_index` is the entry.
 */
opmeter_status opmeter_analysis_get_cost(const struct opmeter_analysis *analysis,
                                         int64_t op_index,
                                         int64_t graph_index,
                                         struct opmeter_op_cost *out);

/**
 * Gives the analytic cost of an op, or for a negative `op_index` the total of its graph. A
 * negative `graph_index` is the entry, whose total is the module's.
 */
opmeter_status opmeter_analysis_get_estimate(const struct opmeter_analysis *analysis,
                                             int64_t op_index,
                                             int64_t graph_index,
                                             struct opmeter_estimate *out);

/**
 * Describes every graph and op of the analysed module to a context, with its analytic cost, as
 * opmeter_context_describe_graph and _describe_op would. Events recorded with the module's indices
 * then show their names, shapes and costs. `model` is as given to opmeter_run_begin, and may be NULL.
 *
 * If the context's memory budget runs out, what was described by then stays.
 */
opmeter_status opmeter_context_describe_module(struct opmeter_context *context,
                                               const char *model,
                                               const struct opmeter_analysis *analysis);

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
 * Sets the peaks from which reports work out each op's optimum and its place on the roofline.
 */
opmeter_status opmeter_context_set_peaks(struct opmeter_context *context,
                                         const struct opmeter_peaks *peaks);

/**
 * Adds one run, given as `slot_count` counters, to those before it. The array stays the caller's,
 * who zeroes it for the next run. Describe the ops first: a row's type is its `op_type` or
 * else its category, and its self time leaves out the graphs that it calls.
 *
 * `calls` may be NULL. Otherwise it has the same slots, and says how often each op ran, so that an
 * op in a loop is charged its cost that many times. A stopped context ignores the run.
 *
 * A run that does not fit in the memory budget is OPMETER_ERROR_LIMIT, and none of it is added.
 */
opmeter_status opmeter_context_add_counters(struct opmeter_context *context,
                                            const struct opmeter_counter_layout *layout,
                                            const int64_t *cycles,
                                            const uint64_t *calls,
                                            size_t slot_count);

/**
 * Replaces a graph's total over all runs, as `xla-profile` prints it. For a model that is timed by
 * events and has no counters, a cycle is a nanosecond. `model` may be NULL. A new total that does
 * not fit in the memory budget is OPMETER_ERROR_LIMIT.
 */
opmeter_status opmeter_context_set_graph_cycles(struct opmeter_context *context,
                                                const char *model,
                                                int64_t graph_index,
                                                int64_t cycles);

/**
 * Sets or replaces a named figure that `xla-profile` prints at its top. `model` may be NULL. A new
 * one that does not fit in the memory budget is OPMETER_ERROR_LIMIT.
 */
opmeter_status opmeter_context_set_extra_metric(struct opmeter_context *context,
                                                const char *model,
                                                const char *name,
                                                int64_t value);

/**
 * Gives an op's cycles over all runs, from its counter or else from its events. For a negative
 * `op_index`, gives the total that the host set for the graph. OPMETER_ERROR_NOT_FOUND if there is
 * no such result. `model` may be NULL.
 */
opmeter_status opmeter_profile_cycles(const struct opmeter_profile *profile,
                                      const char *model,
                                      int64_t op_index,
                                      int64_t graph_index,
                                      int64_t *out);

/**
 * Gives an extra metric's value, or OPMETER_ERROR_NOT_FOUND. `model` may be NULL.
 */
opmeter_status opmeter_profile_extra_metric(const struct opmeter_profile *profile,
                                            const char *model,
                                            const char *name,
                                            int64_t *out);

/**
 * The library's table, which is static, or NULL if the library is older than `version`. Pass
 * OPMETER_API_VERSION. This is the one symbol that <opmeter/loader.h> looks up.
 */
const struct opmeter_api *opmeter_get_api(uint32_t version);

#ifdef __cplusplus
}  // extern "C"
#endif  // __cplusplus

#endif  /* OPMETER_H */
