/*
 * Giving graphs and ops their names, shapes and costs.
 * The rules at the top of <opmeter.h> hold for every function here.
 * SPDX-License-Identifier: Apache-2.0
 * Generated from src/ffi: change the source, then run `make header`.
 */
#ifndef OPMETER_DESCRIBE_H
#define OPMETER_DESCRIBE_H

#include "record.h"

#ifdef __cplusplus
extern "C" {
#endif

/* Named here, and defined further down or in another header. */
struct opmeter_graph_info;
struct opmeter_op_info;
struct opmeter_shape;

/** Names a graph, before or after it runs. A second call replaces the first. */
opmeter_status opmeter_context_describe_graph(struct opmeter_context *context,
                                              const struct opmeter_graph_info *graph);

/** Describes an op, before or after it runs. A second call replaces the first. */
opmeter_status opmeter_context_describe_op(struct opmeter_context *context,
                                           const struct opmeter_op_info *op);

/** Labels the context's profiles, with a build or a device for instance. A NULL `value` removes the label. */
opmeter_status opmeter_context_set_label(struct opmeter_context *context,
                                         const char *key,
                                         const char *value);

/** The `rank` of an array whose rank is unknown. */
#define OPMETER_UNRANKED -1

/** A dimension whose size is unknown. */
#define OPMETER_DYNAMIC -1

/** What reports show about a graph. */
typedef struct opmeter_graph_info {
  /** `sizeof(opmeter_graph_info)`. */
  size_t struct_size;
  /** As given to opmeter_run_begin. A host that names no model leaves it zero. */
  struct opmeter_str model;
  /** As given to the event calls. */
  int64_t graph_index;
  /** Its name. */
  struct opmeter_str name;
  /** Not 0 for the graph that a run starts in. */
  uint64_t is_entry;
} opmeter_graph_info;

/** The shape of an operand or a result: an array or, without an `element_type`, a tuple. */
typedef struct opmeter_shape {
  /** In XLA's spelling where it has one: "f32", "bf16", "s8", "u8", "pred". Others are the host's. */
  struct opmeter_str element_type;
  /** The sizes of the `rank` dimensions, each 0 or more, or OPMETER_DYNAMIC. */
  const int64_t *dims;
  /** 0 for a scalar, or OPMETER_UNRANKED. */
  int64_t rank;
  /** A tuple's elements. */
  const struct opmeter_shape *elements;
  /** How many there are. */
  size_t element_count;
} opmeter_shape;

/** What reports show about an op. `model` and the two indices say which op; the rest is optional. */
typedef struct opmeter_op_info {
  /** `sizeof(opmeter_op_info)`. */
  size_t struct_size;
  /** As given to opmeter_run_begin. A host that names no model leaves it zero. */
  struct opmeter_str model;
  /** As given to the event calls. */
  int64_t graph_index;
  /** As given to the event calls, with OPMETER_EVENT_OP. Not negative. */
  int64_t op_index;
  /** Its type, for an op that has only cycle counters. Events bring their own. */
  struct opmeter_str op_type;
  /** Its name, such as the layer's. */
  struct opmeter_str name;
  /** For XLA's layout: the whole instruction. */
  struct opmeter_str long_name;
  /** For XLA's layout: the instruction in brief. */
  struct opmeter_str short_name;
  /** For XLA's layout: the group that its tables put the op in. */
  struct opmeter_str category;
  /** For TFLite's layouts: what follows the type, after a slash. */
  struct opmeter_str description;
  /** The part of the model that it belongs to, for grouping. */
  struct opmeter_str layer;
  /** The names of its output tensors. One that has no name is left zero. */
  const struct opmeter_str *output_names;
  /** How many there are. */
  size_t output_name_count;
  /** The shapes of its operands. */
  const struct opmeter_shape *operands;
  /** How many there are. */
  size_t operand_count;
  /** The shapes of its results. */
  const struct opmeter_shape *results;
  /** How many there are. */
  size_t result_count;
  /** Anything else worth showing. */
  const struct opmeter_pair *attributes;
  /** How many there are. */
  size_t attribute_count;
  /** The graphs whose ops run inside it, such as a loop's body. Its cost includes theirs. */
  const int64_t *called_graphs;
  /** How many there are. */
  size_t called_graph_count;
  /** OPMETER_GIVEN_ bits for the costs below that hold a figure. Each is for one call. */
  uint64_t given;
  /** Arithmetic operations, with 2 to a multiply-add. */
  uint64_t flops;
  /** Exponentials, square roots and the like. */
  uint64_t transcendentals;
  /** Bytes read and written. */
  uint64_t bytes;
  /** The least time that it could take. */
  double optimal_seconds;
  /** The variant that all this holds for. Left zero, it holds for every variant that has none of its own. */
  struct opmeter_str variant;
} opmeter_op_info;

#ifdef __cplusplus
}
#endif

#endif
