/* Part of <opmeter/ggml.h>, and not for direct use: what a node is called, and where it belongs.
 * SPDX-License-Identifier: Apache-2.0
 *
 * A host rebuilds its graph between tokens, so neither a node's address nor its position lasts, and
 * many nodes share a name or have none. A node is known instead by its own name and its sources'. */
#ifndef OPMETER_DETAIL_GGML_NAME_H
#define OPMETER_DETAIL_GGML_NAME_H

#include <ggml.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

/* How many unnamed nodes a search for a name goes through. */
enum { OPMETER_DETAIL_GGML_REACH = 4 };

/* ggml numbers what the host left unnamed, and names a view like "SOURCE (view)". */
static inline bool opmeter_detail_ggml_is_named(const struct ggml_tensor *tensor) {
  const char *name = tensor->name;
  const bool is_numbered = (!strncmp(name, "node_", 5) || !strncmp(name, "leaf_", 5)) && name[5] >= '0' && name[5] <= '9';
  return name[0] != '\0' && name[0] != ' ' && !is_numbered;
}

/* FNV-1a, over the text and a terminator. */
static inline uint64_t opmeter_detail_ggml_mix(uint64_t hash, const char *text) {
  do {
    hash = (hash ^ (unsigned char)*text) * UINT64_C(0x100000001b3);
  } while (*text++);
  return hash;
}

/* `depth` is 0 for the node in question, whose sources count even if it has a name. */
static inline uint64_t opmeter_detail_ggml_identity(uint64_t hash, const struct ggml_tensor *tensor, int depth) {
  const bool is_named = opmeter_detail_ggml_is_named(tensor);
  const bool is_weight = tensor->op == GGML_OP_NONE && !(tensor->flags & GGML_TENSOR_FLAG_INPUT);
  const bool is_last = depth == OPMETER_DETAIL_GGML_REACH;
  hash = opmeter_detail_ggml_mix(hash, ggml_op_desc(tensor));
  /* ggml's numbering is the last resort. */
  if (is_named || is_weight || is_last) hash = opmeter_detail_ggml_mix(hash, tensor->name);
  if (is_last || (is_named && depth > 0)) return hash;
  for (int i = 0; i < GGML_MAX_SRC; i++) {
    if (tensor->src[i]) hash = opmeter_detail_ggml_identity(hash, tensor->src[i], depth + 1);
  }
  return hash;
}

/* The tensor itself if it has a name, or else the first that has one among those it comes from. */
static inline const struct ggml_tensor *opmeter_detail_ggml_namesake(const struct ggml_tensor *tensor, int depth) {
  if (opmeter_detail_ggml_is_named(tensor)) return tensor;
  for (int i = 0; i < GGML_MAX_SRC && depth < OPMETER_DETAIL_GGML_REACH; i++) {
    const struct ggml_tensor *found = tensor->src[i] ? opmeter_detail_ggml_namesake(tensor->src[i], depth + 1) : NULL;
    if (found) return found;
  }
  return NULL;
}

/* The N of llama.cpp's "blk.N.attn_q.weight", "cache_k_lN" or "Qcur-N", or else -1. */
static inline long opmeter_detail_ggml_block(const char *name) {
  static const char *const marks[] = {"blk.", "cache_k_l", "cache_v_l", "-"};
  for (size_t i = 0; i < sizeof marks / sizeof marks[0]; i++) {
    const char *number = strstr(name, marks[i]);
    if (!number) continue;
    number += strlen(marks[i]);
    if (*number >= '0' && *number <= '9') return strtol(number, NULL, 10);
  }
  return -1;
}

/* "attn", "ffn", or NULL if the name does not say. */
static inline const char *opmeter_detail_ggml_part(const char *name) {
  static const char *const attention[] = {"attn", "kq", "Qcur", "Kcur", "Vcur", "cache_k", "cache_v"};
  if (strstr(name, "ffn") || strstr(name, "mlp")) return "ffn";
  for (size_t i = 0; i < sizeof attention / sizeof attention[0]; i++) {
    if (strstr(name, attention[i])) return "attn";
  }
  return NULL;
}

/* Writes a layer like "blk.3.attn", "blk.3", "ffn" or "". What a node's name leaves open may be
 * settled by its weights, or by a source in the same block. */
static inline void opmeter_detail_ggml_layer(const struct ggml_tensor *node, char *layer, size_t size) {
  const bool is_named = opmeter_detail_ggml_is_named(node);
  long block = is_named ? opmeter_detail_ggml_block(node->name) : -1;
  const char *part = is_named ? opmeter_detail_ggml_part(node->name) : NULL;
  for (int i = 0; i < GGML_MAX_SRC; i++) {
    const struct ggml_tensor *source = node->src[i] ? opmeter_detail_ggml_namesake(node->src[i], 1) : NULL;
    if (!source) continue;
    const long source_block = opmeter_detail_ggml_block(source->name);
    const bool is_trusted = !is_named || source->op == GGML_OP_NONE;
    if (block < 0 && is_trusted) block = source_block;
    if (!part && source_block == block && (is_trusted || block >= 0)) part = opmeter_detail_ggml_part(source->name);
  }
  if (block < 0) {
    snprintf(layer, size, "%s", part ? part : "");
  } else {
    snprintf(layer, size, "blk.%ld%s%s", block, part ? "." : "", part ? part : "");
  }
}

#endif
