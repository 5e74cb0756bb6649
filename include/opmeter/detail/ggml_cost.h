/* Part of <opmeter/ggml.h>, and not for direct use: the FLOPs and bytes of a node.
 * SPDX-License-Identifier: Apache-2.0 */
#ifndef OPMETER_DETAIL_GGML_COST_H
#define OPMETER_DETAIL_GGML_COST_H

#include <ggml.h>
#include <stdint.h>
#include <string.h>

typedef enum opmeter_detail_ggml_formula {
  OPMETER_DETAIL_GGML_UNKNOWN,
  OPMETER_DETAIL_GGML_PER_RESULT,
  OPMETER_DETAIL_GGML_PER_INPUT,
  OPMETER_DETAIL_GGML_MATMUL,
  OPMETER_DETAIL_GGML_EXPERTS,
  OPMETER_DETAIL_GGML_OUTER_PRODUCT,
  OPMETER_DETAIL_GGML_CONVOLUTION,
  OPMETER_DETAIL_GGML_ATTENTION,
  OPMETER_DETAIL_GGML_GATHER,
  OPMETER_DETAIL_GGML_SCATTER,
  OPMETER_DETAIL_GGML_COPY
} opmeter_detail_ggml_formula;

typedef struct opmeter_detail_ggml_rule {
  opmeter_detail_ggml_formula formula;
  /* FLOPs per element; for a convolution, how many of the kernel's dimensions one result spans. */
  int factor;
} opmeter_detail_ggml_rule;

/* Ops go by name, since each version of ggml has its own set of enumerators. */
static inline opmeter_detail_ggml_rule opmeter_detail_ggml_rule_of(const struct ggml_tensor *node) {
  static const struct {
    const char *ops;
    opmeter_detail_ggml_rule rule;
  } rules[] = {
      {" MUL_MAT ", {OPMETER_DETAIL_GGML_MATMUL, 0}},
      {" MUL_MAT_ID ", {OPMETER_DETAIL_GGML_EXPERTS, 0}},
      {" OUT_PROD ", {OPMETER_DETAIL_GGML_OUTER_PRODUCT, 0}},
      {" FLASH_ATTN_EXT ", {OPMETER_DETAIL_GGML_ATTENTION, 0}},
      {" CONV_2D ", {OPMETER_DETAIL_GGML_CONVOLUTION, 3}},
      {" CONV_2D_DW ", {OPMETER_DETAIL_GGML_CONVOLUTION, 2}},
      {" GET_ROWS ", {OPMETER_DETAIL_GGML_GATHER, 0}},
      {" SET_ROWS ", {OPMETER_DETAIL_GGML_SCATTER, 0}},
      {" CPY DUP CONT REPEAT ", {OPMETER_DETAIL_GGML_COPY, 0}},
      {" CONCAT PAD ROLL DIAG_MASK_INF DIAG_MASK_ZERO ", {OPMETER_DETAIL_GGML_PER_RESULT, 0}},
      {" ADD ADD1 SUB MUL DIV SQR SQRT LOG SIN COS SCALE CLAMP LEAKY_RELU UNARY ",
       {OPMETER_DETAIL_GGML_PER_RESULT, 1}},
      {" GLU ", {OPMETER_DETAIL_GGML_PER_RESULT, 2}},
      {" RMS_NORM L2_NORM ROPE ", {OPMETER_DETAIL_GGML_PER_RESULT, 3}},
      {" NORM GROUP_NORM SOFT_MAX ", {OPMETER_DETAIL_GGML_PER_RESULT, 5}},
      {" SUM SUM_ROWS CUMSUM MEAN ARGMAX ", {OPMETER_DETAIL_GGML_PER_INPUT, 1}},
  };
  const opmeter_detail_ggml_rule unknown = {OPMETER_DETAIL_GGML_UNKNOWN, 0};
  const char *op = ggml_op_name(node->op);
  const size_t length = strlen(op);
  for (size_t i = 0; i < sizeof rules / sizeof rules[0]; i++) {
    for (const char *at = strstr(rules[i].ops, op); at; at = strstr(at + 1, op)) {
      if (at[-1] == ' ' && at[length] == ' ') return rules[i].rule;
    }
  }
  return unknown;
}

static inline uint64_t opmeter_detail_ggml_elements(const struct ggml_tensor *tensor) {
  return tensor ? (uint64_t)ggml_nelements(tensor) : 0;
}

/* Unlike ggml_nbytes, this leaves out the gaps in a view. */
static inline uint64_t opmeter_detail_ggml_size(const struct ggml_tensor *like, uint64_t elements) {
  return like ? elements * ggml_type_size(like->type) / (uint64_t)ggml_blck_size(like->type) : 0;
}

static inline uint64_t opmeter_detail_ggml_whole(const struct ggml_tensor *tensor) {
  return opmeter_detail_ggml_size(tensor, opmeter_detail_ggml_elements(tensor));
}

static inline uint64_t opmeter_detail_ggml_flops(const struct ggml_tensor *node, opmeter_detail_ggml_rule rule) {
  const struct ggml_tensor *first = node->src[0];
  uint64_t results = opmeter_detail_ggml_elements(node);
  switch (rule.formula) {
    case OPMETER_DETAIL_GGML_MATMUL:
    case OPMETER_DETAIL_GGML_EXPERTS:
      return 2 * results * (uint64_t)first->ne[0];
    case OPMETER_DETAIL_GGML_OUTER_PRODUCT:
      return 2 * results * (uint64_t)first->ne[1];
    case OPMETER_DETAIL_GGML_CONVOLUTION:
      for (int i = 0; i < rule.factor; i++) results *= (uint64_t)first->ne[i];
      return 2 * results;
    case OPMETER_DETAIL_GGML_ATTENTION:
      /* Each query meets each key, and each result sums a value for each key. */
      return 2 * (opmeter_detail_ggml_elements(first) + results) * (uint64_t)node->src[1]->ne[1];
    case OPMETER_DETAIL_GGML_PER_INPUT:
      return (uint64_t)rule.factor * opmeter_detail_ggml_elements(first);
    default:
      return (uint64_t)rule.factor * results;
  }
}

static inline uint64_t opmeter_detail_ggml_bytes(const struct ggml_tensor *node, opmeter_detail_ggml_rule rule) {
  const struct ggml_tensor *first = node->src[0], *second = node->src[1];
  uint64_t bytes = opmeter_detail_ggml_whole(node);
  switch (rule.formula) {
    case OPMETER_DETAIL_GGML_GATHER:
      return bytes + opmeter_detail_ggml_size(first, opmeter_detail_ggml_elements(node)) +
             opmeter_detail_ggml_whole(second);
    case OPMETER_DETAIL_GGML_SCATTER:
      return opmeter_detail_ggml_size(node, opmeter_detail_ggml_elements(first)) +
             opmeter_detail_ggml_whole(first) + opmeter_detail_ggml_whole(second);
    case OPMETER_DETAIL_GGML_COPY:
      return bytes + opmeter_detail_ggml_whole(first);
    case OPMETER_DETAIL_GGML_EXPERTS: {
      /* At most one matrix is read for each choice of an expert. */
      const uint64_t choices = opmeter_detail_ggml_elements(node->src[2]), experts = (uint64_t)first->ne[2];
      const uint64_t weights = (uint64_t)(first->ne[0] * first->ne[1]) * (choices < experts ? choices : experts);
      return bytes + opmeter_detail_ggml_size(first, weights) + opmeter_detail_ggml_whole(second) +
             opmeter_detail_ggml_whole(node->src[2]);
    }
    default:
      for (int i = 0; i < GGML_MAX_SRC; i++) bytes += opmeter_detail_ggml_whole(node->src[i]);
      return bytes;
  }
}

#endif
