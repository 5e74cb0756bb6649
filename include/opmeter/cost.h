/*
 * Modules, the analyses that cost them, and maps of measured costs.
 * The rules at the top of <opmeter.h> hold for every function here.
 * SPDX-License-Identifier: Apache-2.0
 * Generated from src/ffi: change the source, then run `make header`.
 */
#ifndef OPMETER_COST_H
#define OPMETER_COST_H

#include "describe.h"
#include "profile.h"

#ifdef __cplusplus
extern "C" {
#endif

/* Named here, and defined further down or in another header. */
struct opmeter_analysis_options;
struct opmeter_estimate;
struct opmeter_module_graph;
struct opmeter_module_op;
struct opmeter_op_cost;

/** Cost models with their settings and the host's cost functions, and the results of their last run. */
typedef struct opmeter_analysis opmeter_analysis;

/** Measured costs: from a signed 64-bit op key to an unsigned cost, all in one unit. */
typedef struct opmeter_cost_map opmeter_cost_map;

/**
 * Graphs of ops for an opmeter_analysis to cost: described by the host, or read from HLO text.
 * Graphs, and the ops of each graph, are numbered from 0 in the order they were added or written.
 */
typedef struct opmeter_module opmeter_module;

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
 * Gives the analytic cost of `op`, with all that it calls. `estimate` arrives with no flops or
 * transcendentals, and with the bytes of all operands and results: change what differs, and its
 * `given` bits to match. Otherwise as opmeter_heuristic_fn.
 */
typedef opmeter_status (*opmeter_analytic_fn)(void *user_data,
                                              const struct opmeter_module_op *op,
                                              struct opmeter_estimate *estimate);

/**
 * Gives the host's key for an op of a profile and returns OPMETER_OK, or OPMETER_ERROR_NOT_FOUND to
 * leave the op out. `name` is the op's name, or its type if it has none, and lasts only for the call.
 */
typedef opmeter_status (*opmeter_key_fn)(void *user_data,
                                         int64_t op_index,
                                         int64_t graph_index,
                                         struct opmeter_str name,
                                         int64_t *key);

/** Is shown one op and its graph, which last only for the call. Returns OPMETER_OK to go on. */
typedef opmeter_status (*opmeter_visit_fn)(void *user_data,
                                           int64_t op_index,
                                           int64_t graph_index,
                                           const struct opmeter_module_op *op,
                                           const struct opmeter_module_graph *graph);

/** Makes an empty module. */
opmeter_status opmeter_module_new(struct opmeter_module **out);

/**
 * Makes a module from `size` bytes of HLO text, as jax and XLA print it. A syntax error is
 * OPMETER_ERROR_INVALID_DATA, and its message has the line and the column.
 */
opmeter_status opmeter_module_parse_hlo(const char *text, size_t size, struct opmeter_module **out);

/** As opmeter_module_parse_hlo, from a file. */
opmeter_status opmeter_module_read_hlo(const char *path, struct opmeter_module **out);

/** Releases a module. Analyses that ran on it keep their results. */
void opmeter_module_free(struct opmeter_module *module);

/** Adds a graph with no ops yet. `out`, which may be NULL, gets its index. */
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

/** Makes an analysis. `options` may be NULL. */
opmeter_status opmeter_analysis_new(const struct opmeter_analysis_options *options,
                                    struct opmeter_analysis **out);

/** Releases an analysis. */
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

/** As opmeter_analysis_register_heuristic, for analytic cost. */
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

/** Gives the measured or heuristic cost of an op. A negative `graph_index` is the entry. */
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

/** Releases a map. */
void opmeter_cost_map_free(struct opmeter_cost_map *map);

/**
 * Sets the cost of each op in a profile's steady state to its mean time in the map's unit, rounded
 * down but at least 1. Ops with the same key are pooled, over all variants, and other keys keep their
 * costs. An op that ran on a device costs its time there.
 *
 * `model` may be NULL if the profile has only one. `key_of` is called with `user_data` on this thread;
 * if it is NULL, the key is `graph_index * 2^32 + op_index`, and ops with no index are left out.
 */
opmeter_status opmeter_cost_map_add_profile(struct opmeter_cost_map *map,
                                            const struct opmeter_profile *profile,
                                            const char *model,
                                            opmeter_key_fn key_of,
                                            void *user_data);

/** Sets the cost of a key. */
opmeter_status opmeter_cost_map_set(struct opmeter_cost_map *map, int64_t key, uint64_t cost);

/** Gives the cost of a key, or OPMETER_ERROR_NOT_FOUND. */
opmeter_status opmeter_cost_map_get(const struct opmeter_cost_map *map, int64_t key, uint64_t *out);

/**
 * Copies out the lowest `capacity` keys in ascending order, and returns how many the map has in all.
 * `keys` may be NULL, just to count them. A NULL map has none.
 */
size_t opmeter_cost_map_keys(const struct opmeter_cost_map *map,
                             int64_t *keys,
                             size_t capacity);

/** How many nanoseconds a cost of 1 stands for, or 0 for a NULL map. */
double opmeter_cost_map_unit_ns(const struct opmeter_cost_map *map);

/**
 * Writes the map, sorted by key, in an OPMETER_COST_MAP_ encoding. A file is replaced whole or not
 * at all. A NULL `path` is as for opmeter_cost_map_read. A unit other than the microsecond is stated
 * in a way that TFRT's reader passes over.
 */
opmeter_status opmeter_cost_map_write(const struct opmeter_cost_map *map,
                                      uint32_t encoding,
                                      const char *path);

/** As opmeter_cost_map_write, into a new buffer that the caller releases with opmeter_buffer_free. */
opmeter_status opmeter_cost_map_write_buffer(const struct opmeter_cost_map *map,
                                             uint32_t encoding,
                                             struct opmeter_buffer **out);

/** Exact integers, loops multiplied by their trip counts, and what is unknown kept out of sums. */
#define OPMETER_CONVENTION_EXACT 0

/** The numbers of XLA's HloCostAnalysis and TFRT's CostAnalysis, faults included. */
#define OPMETER_CONVENTION_XLA 1

/** Work out heuristic and measured costs, for opmeter_analysis_get_cost. */
#define OPMETER_ANALYSIS_HEURISTIC 1

/** Work out flops and bytes, for opmeter_analysis_get_estimate. */
#define OPMETER_ANALYSIS_ANALYTIC 2

/** The cost comes from the library's own rules. */
#define OPMETER_COST_BUILT_IN 1

/** The cost comes from a function that the host registered. */
#define OPMETER_COST_FUNCTION 2

/** The op declared the cost itself. */
#define OPMETER_COST_DECLARED 3

/** The cost comes from the cost map. */
#define OPMETER_COST_MEASURED 4

/** An op of unknown cost, such as a custom call, is left out. */
#define OPMETER_LOWER_BOUND_UNKNOWN_OP 1

/** A loop of unknown trip count is counted once. */
#define OPMETER_LOWER_BOUND_UNKNOWN_TRIP_COUNT 2

/** A tensor with an unknown dimension or element width is left out. */
#define OPMETER_LOWER_BOUND_UNKNOWN_SIZE 4

/** The arithmetic of an all-reduce over an unknown number of devices is left out. */
#define OPMETER_LOWER_BOUND_UNKNOWN_GROUP_SIZE 8

/** An OpCostMapProto in protobuf's text format, as TFRT writes it. */
#define OPMETER_COST_MAP_TEXT 0

/** An OpCostMapProto in protobuf's wire format. */
#define OPMETER_COST_MAP_BINARY 1

/** How an analysis counts. */
typedef struct opmeter_analysis_options {
  /** `sizeof(opmeter_analysis_options)`. */
  size_t struct_size;
  /** An OPMETER_CONVENTION_ value. */
  uint32_t convention;
  /** OPMETER_ANALYSIS_ bits that say which cost models to run. 0 is both. */
  uint32_t cost_models;
  /** A rate for optimal times. A rate of 0 is left out, and with none there are no optimal times. */
  double flops_per_second;
  /** A second such rate. */
  double transcendentals_per_second;
  /** A third such rate. */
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

/** An op of a module: what a host adds, and what a cost function or a visitor is shown. */
typedef struct opmeter_module_op {
  /** `sizeof(opmeter_module_op)`. */
  size_t struct_size;
  /** Such as "tf.MatMul" or "dot". Required. */
  struct opmeter_str op_type;
  /** The op's own name, if it has one. */
  struct opmeter_str name;
  /** What reports group it under. The default is XLA's category for its type. */
  struct opmeter_str category;
  /** The shapes of its operands. A dimension with a bound is given, and shown, as that bound. */
  const struct opmeter_shape *operands;
  /**
   * For each operand, the index of the earlier op that produces it, or a negative number. May be
   * NULL. Only the bytes of a fusion and the search for a loop's trip count need them.
   */
  const int64_t *producers;
  /** The number of operands. */
  size_t operand_count;
  /** The shapes of its results. */
  const struct opmeter_shape *results;
  /** The number of results. */
  size_t result_count;
  /**
   * Its attributes. Those that the analytic model reads are in HLO's syntax, such as "{1}" for
   * "lhs_contracting_dims". A "constant" has its literal, and a "parameter" its number, as "value".
   */
  const struct opmeter_pair *attributes;
  /** The number of attributes. */
  size_t attribute_count;
  /**
   * The indices of the graphs that it calls, which may be added later. A "while" has its
   * condition and then its body; a "select-and-scatter" has its two functions in that order.
   */
  const int64_t *called_graphs;
  /** The number of called graphs. */
  size_t called_graph_count;
  /**
   * What a cost map knows the op by. If no op of a module has a key, each gets
   * `graph_index * 2^32 + op_index`.
   */
  int64_t key;
  /** A heuristic cost that the op brings itself. Only a measurement overrides it. */
  uint64_t declared_cost;
  /** Not 0 if `key` is given. */
  uint32_t has_key;
  /** Not 0 if `declared_cost` is given. */
  uint32_t has_declared_cost;
} opmeter_module_op;

/**
 * What one run of an op or a graph should take, with all that it calls. A figure is negative only
 * under OPMETER_CONVENTION_XLA.
 */
typedef struct opmeter_estimate {
  /** `sizeof(opmeter_estimate)`. */
  size_t struct_size;
  /** OPMETER_GIVEN_ bits for those of the next four figures that are known. */
  uint64_t given;
  /** Arithmetic operations, with a multiply-add as two. */
  int64_t flops;
  /** Evaluations of exp, tanh and the like. */
  int64_t transcendentals;
  /** Bytes read and written. */
  int64_t bytes;
  /** The time that the slowest of those three takes at the analysis's rates. */
  double optimal_seconds;
  /** How often a loop's body was counted. */
  uint64_t trip_count;
  /** Not 0 for a loop whose trip count was found, under OPMETER_CONVENTION_EXACT. */
  uint32_t has_trip_count;
  /** OPMETER_LOWER_BOUND_ bits that say why the figures are only a lower bound, or 0. */
  uint32_t lower_bound;
  /** OPMETER_COST_FUNCTION or OPMETER_COST_BUILT_IN. */
  uint64_t source;
} opmeter_estimate;

/** An op's cost for scheduling: measured if the cost map has its key, or else heuristic. */
typedef struct opmeter_op_cost {
  /** `sizeof(opmeter_op_cost)`. */
  size_t struct_size;
  /**
   * In the cost map's unit if it was measured, and unitless otherwise. To compare ops, use
   * `nanoseconds`.
   */
  uint64_t cost;
  /** The heuristic cost, even where a measurement overrides it. */
  uint64_t heuristic;
  /**
   * The measured time, or else the heuristic cost times the nanoseconds that a unit of heuristic
   * cost took over all the measured ops.
   */
  double nanoseconds;
  /** The key that was looked up. */
  int64_t key;
  /** Where `cost` came from: an OPMETER_COST_ value. */
  uint32_t source;
  /** Not 0 for every op as soon as one op is measured, and for none before. */
  uint32_t has_nanoseconds;
  /** Not 0 if the op has a key. */
  uint32_t has_key;
  /** Not 0 if `cost` counts a dimension of unknown extent as 1. */
  uint32_t is_lower_bound;
} opmeter_op_cost;

/** A graph of a module: what a host adds, and what a visitor is shown. */
typedef struct opmeter_module_graph {
  /** `sizeof(opmeter_module_graph)`. */
  size_t struct_size;
  /** The graph's name. The default is like "graph 0". */
  struct opmeter_str name;
  /** The shapes of its arguments. The largest is the default size of the heuristic model. */
  const struct opmeter_shape *arguments;
  /** The number of arguments. */
  size_t argument_count;
  /** Not 0 for the graph whose cost is the module's. If none is marked, that is the last. */
  uint64_t is_entry;
} opmeter_module_graph;

#ifdef __cplusplus
}
#endif

#endif
