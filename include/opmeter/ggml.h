/* opmeter for ggml and llama.cpp: an evaluation callback that records each node's time, shapes,
 * FLOPs, bytes and layer. C99 or C++. It is compiled into the host, against the host's own ggml.h,
 * because the layout of a tensor changes between versions. It calls the copy of the library that made
 * the context, so it needs no linking.
 * SPDX-License-Identifier: Apache-2.0
 *
 *     opmeter_ggml *observer = opmeter_ggml_new(context, NULL);
 *     ggml_backend_sched_set_eval_callback(scheduler, opmeter_ggml_callback, observer);
 *
 * For llama.cpp, put the same two in `cb_eval` and `cb_eval_user_data`. */
#ifndef OPMETER_GGML_H
#define OPMETER_GGML_H

#include <ggml.h>
#include <opmeter/detail/ggml_cost.h>
#include <opmeter/detail/ggml_name.h>
#include <opmeter/inline.h>
#include <stddef.h>
#include <stdlib.h>
#include <string.h>

/** The callback's state. It serves one scheduler, and so one thread at a time. Its fields are private. */
typedef struct opmeter_ggml opmeter_ggml;

enum { OPMETER_DETAIL_GGML_SLOTS = 32768, OPMETER_DETAIL_GGML_MOST_NODES = 28000 };

typedef struct opmeter_detail_ggml_node {
  uint64_t identity;
  /* A hash of the variant and the shapes that it was last described with. */
  uint64_t shapes;
  /* 0 in a free slot. */
  int64_t index;
  opmeter_detail_ggml_rule rule;
  /* The one that last came after it. */
  const struct opmeter_detail_ggml_node *next;
} opmeter_detail_ggml_node;

struct opmeter_ggml {
  opmeter_context *context;
  opmeter_str model;
  /* A copy of the latest run's, or NULL for none. */
  char *variant;
  uint64_t variant_hash;
  /* The latest run that it began, if an overhead budget left that out. */
  opmeter_span unsampled_run;
  /* The node that is being computed, and its span. */
  opmeter_detail_ggml_node *node;
  opmeter_span span;
  opmeter_event_details details;
  int32_t compute_flag;
  size_t node_count;
  opmeter_detail_ggml_node nodes[OPMETER_DETAIL_GGML_SLOTS];
};

/* A node's op index is drawn from its identity, so that it is the same in every process.
 * NULL if the table is full. */
static inline opmeter_detail_ggml_node *opmeter_detail_ggml_find(opmeter_ggml *observer,
                                                                 const struct ggml_tensor *tensor) {
  const uint64_t identity = opmeter_detail_ggml_identity(UINT64_C(0xcbf29ce484222325), tensor, 0);
  int64_t index = (int64_t)(100000000 + identity % 899000000);
  /* Two nodes that draw one index also probe the same slots, so the second meets the first. */
  for (size_t slot = (size_t)index;; slot++) {
    opmeter_detail_ggml_node *node = &observer->nodes[slot % OPMETER_DETAIL_GGML_SLOTS];
    if (node->index == 0) {
      if (observer->node_count == OPMETER_DETAIL_GGML_MOST_NODES) return NULL;
      observer->node_count++;
      node->identity = identity;
      node->index = index;
      node->rule = opmeter_detail_ggml_rule_of(tensor);
    }
    if (node->identity == identity) return node;
    if (node->index == index) slot = (size_t)index++;
  }
}

static inline uint64_t opmeter_detail_ggml_mix_shape(uint64_t hash, const struct ggml_tensor *tensor) {
  if (!tensor) return hash;
  for (int i = 0; i < GGML_MAX_DIMS; i++) hash = hash * UINT64_C(0x100000001b3) + (uint64_t)tensor->ne[i];
  return hash * 251 + (uint64_t)tensor->type;
}

static inline opmeter_shape opmeter_detail_ggml_shape(const struct ggml_tensor *tensor) {
  static const char *const integers[][2] = {{"i8", "s8"}, {"i16", "s16"}, {"i32", "s32"}, {"i64", "s64"}};
  const char *type = ggml_type_name(tensor->type);
  for (size_t i = 0; i < sizeof integers / sizeof integers[0]; i++) {
    if (!strcmp(type, integers[i][0])) type = integers[i][1];
  }
  const opmeter_shape shape = {opmeter_str_of(type), tensor->ne, ggml_n_dims(tensor), NULL, 0};
  return shape;
}

static inline void opmeter_detail_ggml_describe(const opmeter_ggml *observer, const struct ggml_tensor *tensor,
                                                int64_t index) {
  char name[GGML_MAX_NAME + 64], layer[64];
  const struct ggml_tensor *namesake = opmeter_detail_ggml_namesake(tensor, 0);
  if (namesake && namesake != tensor) {
    snprintf(name, sizeof name, "%.32s(%s)", ggml_op_desc(tensor), namesake->name);
  } else {
    snprintf(name, sizeof name, "%s", tensor->name);
  }
  opmeter_detail_ggml_layer(tensor, layer, sizeof layer);
  opmeter_shape operands[GGML_MAX_SRC];
  const opmeter_shape result = opmeter_detail_ggml_shape(tensor);
  opmeter_op_info op;
  memset(&op, 0, sizeof op);
  op.struct_size = sizeof op;
  op.model = observer->model;
  op.variant = opmeter_str_of(observer->variant);
  op.op_index = index;
  op.name = opmeter_str_of(name[0] ? name : NULL);
  op.layer = opmeter_str_of(layer[0] ? layer : NULL);
  for (int i = 0; i < GGML_MAX_SRC; i++) {
    if (tensor->src[i]) operands[op.operand_count++] = opmeter_detail_ggml_shape(tensor->src[i]);
  }
  op.operands = operands;
  op.results = &result;
  op.result_count = 1;
  /* Past the context's memory budget, the node is timed without a description. */
  (void)opmeter_prefix_(observer->context)->api->context_describe_op(observer->context, &op);
}

/* It is called outside the node's span, so that the node is not charged for it. */
static inline void opmeter_detail_ggml_refresh(opmeter_ggml *observer, const struct ggml_tensor *tensor) {
  uint64_t shapes = opmeter_detail_ggml_mix_shape(observer->variant_hash + 1, tensor);
  for (int i = 0; i < GGML_MAX_SRC; i++) shapes = opmeter_detail_ggml_mix_shape(shapes, tensor->src[i]);
  if (observer->node && observer->node->shapes != shapes) {
    opmeter_detail_ggml_describe(observer, tensor, observer->node->index);
    observer->node->shapes = shapes;
  }
}

/* The first release has no overhead budget, and so measures every run. */
static inline bool opmeter_detail_ggml_is_left_out(const opmeter_ggml *observer, opmeter_span span) {
  const opmeter_api *api = opmeter_prefix_(observer->context)->api;
  return span && api->struct_size > offsetof(opmeter_api, run_is_sampled) &&
         !api->run_is_sampled(observer->context, span);
}

/* Returns whether the node is measured. Its span is the only way to ask about a run that the observer did
 * not begin, so it is described afterwards. */
static inline bool opmeter_detail_ggml_begin(opmeter_ggml *observer, const struct ggml_tensor *tensor) {
  opmeter_detail_ggml_node *previous = observer->node;
  observer->node = opmeter_detail_ggml_find(observer, tensor);
  if (previous) previous->next = observer->node;
  const opmeter_detail_ggml_node *node = observer->node;
  const opmeter_detail_ggml_rule rule = node ? node->rule : opmeter_detail_ggml_rule_of(tensor);
  observer->details.given = rule.formula == OPMETER_DETAIL_GGML_UNKNOWN ? 0 : OPMETER_GIVEN_FLOPS | OPMETER_GIVEN_BYTES;
  observer->details.flops = opmeter_detail_ggml_flops(tensor, rule);
  observer->details.bytes = opmeter_detail_ggml_bytes(tensor, rule);
  /* But a crash in its first call should find it named. */
  if (node && !node->shapes) opmeter_detail_ggml_refresh(observer, tensor);
  observer->span = OPMETER_BEGIN(observer->context, ggml_op_desc(tensor), OPMETER_EVENT_OP, node ? node->index : -1, 0);
  return !opmeter_detail_ggml_is_left_out(observer, observer->span);
}

/* GGML_TENSOR_FLAG_COMPUTE, or 0 in a version that computes every node. The preprocessor cannot see an
 * enumerator, so this puts a node in a graph and looks at how ggml marks it. */
static inline int32_t opmeter_detail_ggml_compute_flag(void) {
  const struct ggml_init_params params = {2 * ggml_tensor_overhead() + ggml_graph_overhead_custom(4, false), NULL, true};
  struct ggml_context *memory = ggml_init(params);
  if (!memory) return 0;
  struct ggml_tensor *node = ggml_dup(memory, ggml_new_tensor_1d(memory, GGML_TYPE_F32, 1));
  const int32_t unmarked = node->flags;
  ggml_build_forward_expand(ggml_new_graph_custom(memory, 4, false), node);
  const int32_t flag = node->flags & ~unmarked;
  ggml_free(memory);
  return flag;
}

static inline bool opmeter_detail_ggml_does_work(const opmeter_ggml *observer, const struct ggml_tensor *tensor) {
  const enum ggml_op op = tensor->op;
  return op != GGML_OP_NONE && op != GGML_OP_VIEW && op != GGML_OP_RESHAPE && op != GGML_OP_PERMUTE &&
         op != GGML_OP_TRANSPOSE && ggml_nelements(tensor) != 0 &&
         (tensor->flags & observer->compute_flag) == observer->compute_flag;
}

/** Makes the state for one scheduler. `context` must outlive it. `model` is copied; it is the one that
 * the host gives to opmeter_run_begin, or NULL for none. Returns NULL for a NULL context or for want
 * of memory, and the callback then records nothing. */
static inline opmeter_ggml *opmeter_ggml_new(opmeter_context *context, const char *model) {
  const size_t model_size = model ? strlen(model) : 0;
  opmeter_ggml *observer = context ? (opmeter_ggml *)calloc(1, sizeof(opmeter_ggml) + model_size + 1) : NULL;
  if (!observer) return NULL;
  observer->context = context;
  observer->compute_flag = opmeter_detail_ggml_compute_flag();
  if (model) observer->model.data = (const char *)memcpy((char *)(observer + 1), model, model_size);
  observer->model.size = model_size;
  observer->details.struct_size = sizeof observer->details;
  return observer;
}

/** Releases the state, once its scheduler computes no more. What was recorded stays in the context. */
static inline void opmeter_ggml_free(opmeter_ggml *observer) {
  if (observer) free(observer->variant);
  free(observer);
}

/** opmeter_run_begin_variant for the observer's context and model. Until the next such call, nodes are
 * described for `variant`, such as "prefill" or "decode", so that each variant shows its own shapes. It
 * is copied; NULL is no variant. End the run with opmeter_run_end. Gives span 0 for a NULL observer. */
static inline opmeter_span opmeter_ggml_run_begin(opmeter_ggml *observer, const char *variant, uint32_t phase) {
  if (!observer) return 0;
  const opmeter_api *api = opmeter_prefix_(observer->context)->api;
  if (api->struct_size <= offsetof(opmeter_api, run_begin_variant)) {
    return api->run_begin(observer->context, observer->model.data, phase);
  }
  if (!variant) variant = "";
  if (strcmp(variant, observer->variant ? observer->variant : "") != 0) {
    free(observer->variant);
    observer->variant = (char *)malloc(strlen(variant) + 1);
    if (observer->variant) strcpy(observer->variant, variant);
    observer->variant_hash = opmeter_detail_ggml_mix(1, variant);
  }
  const opmeter_span run = api->run_begin_variant(observer->context, observer->model.data, variant, phase);
  observer->unsampled_run = opmeter_detail_ggml_is_left_out(observer, run) ? run : 0;
  return run;
}

/** A ggml_backend_sched_eval_callback, whose user data is an opmeter_ggml. It never cancels a graph.
 * While the context is stopped, and in a run that an overhead budget leaves out, it asks for no node, so
 * the scheduler runs the graph in one piece. */
static inline bool opmeter_ggml_callback(struct ggml_tensor *tensor, bool ask, void *user_data) {
  opmeter_ggml *observer = (opmeter_ggml *)user_data;
  if (!observer) return !ask;
  if (!ask) {
    /* The weights push the table out of cache, and waiting for a slot would be most of a node's cost. */
    if (observer->node) __builtin_prefetch(observer->node->next);
    opmeter_prefix_(observer->context)->api->event_end_with(observer->context, observer->span, &observer->details);
    observer->span = 0;
    opmeter_detail_ggml_refresh(observer, tensor);
    return true;
  }
  return opmeter_is_enabled(observer->context) && !opmeter_detail_ggml_is_left_out(observer, observer->unsampled_run) &&
         opmeter_detail_ggml_does_work(observer, tensor) && opmeter_detail_ggml_begin(observer, tensor);
}

#endif
