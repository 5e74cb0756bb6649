/*
 * Cycle counters, extra metrics and the machine's peaks.
 * The rules at the top of <opmeter.h> hold for every function here.
 * SPDX-License-Identifier: Apache-2.0
 * Generated from src/ffi: change the source, then run `make header`.
 */
#ifndef OPMETER_COUNTERS_H
#define OPMETER_COUNTERS_H

#include "profile.h"

#ifdef __cplusplus
extern "C" {
#endif

/* Named here, and defined further down or in another header. */
struct opmeter_counter_layout_info;
struct opmeter_peaks;

/**
 * Says what each slot of a flat array of cycle counters stands for. Each graph in turn takes one
 * slot for its total, then one for each op; extra metrics take the last slots. Immutable.
 */
typedef struct opmeter_counter_layout opmeter_counter_layout;

/** Makes a layout, which the caller frees. It can have up to 16,777,216 slots. */
opmeter_status opmeter_counter_layout_new(const struct opmeter_counter_layout_info *info,
                                          struct opmeter_counter_layout **out);

/** Releases a layout. Counters that were added through it stay in their context. */
void opmeter_counter_layout_free(struct opmeter_counter_layout *layout);

/** Gives the length that an array of counters must have. */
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

/** Gives the slot of an extra metric, or OPMETER_ERROR_NOT_FOUND. */
opmeter_status opmeter_counter_layout_metric_slot(const struct opmeter_counter_layout *layout,
                                                  const char *name,
                                                  size_t *out);

/** Sets the peaks from which reports work out each op's optimum and its place on the roofline. */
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

/** Gives an extra metric's value, or OPMETER_ERROR_NOT_FOUND. `model` may be NULL. */
opmeter_status opmeter_profile_extra_metric(const struct opmeter_profile *profile,
                                            const char *model,
                                            const char *name,
                                            int64_t *out);

/** What a counter layout is made from. */
typedef struct opmeter_counter_layout_info {
  /** `sizeof(opmeter_counter_layout_info)`. */
  size_t struct_size;
  /** The model that the counters belong to, if the context has several. */
  struct opmeter_str model;
  /** The counters' rate, in cycles per nanosecond. Required. */
  double clock_ghz;
  /** The number of ops in each graph. A graph's index is its position here; put callees first. */
  const size_t *op_counts;
  /** The length of `op_counts`. */
  size_t graph_count;
  /** The names of the extra metrics. */
  const struct opmeter_str *metric_names;
  /** The length of `metric_names`. */
  size_t metric_count;
} opmeter_counter_layout_info;

/** What a machine can do per second, as `opmeter calibrate` measures it. 0 is unknown. */
typedef struct opmeter_peaks {
  /** `sizeof(opmeter_peaks)`. */
  size_t struct_size;
  /** Floating-point operations, with a multiply-add as two. */
  double flops_per_second;
  /** Evaluations of exp, tanh and the like. */
  double transcendentals_per_second;
  /** Bytes to and from main memory. */
  double bytes_per_second;
} opmeter_peaks;

#ifdef __cplusplus
}
#endif

#endif
