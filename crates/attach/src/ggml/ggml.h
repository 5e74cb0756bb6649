/* Stands in for the host's ggml.h, so that <opmeter/ggml.h> can be compiled without it. The functions and
 * the ops' numbers are variables, which observer.c fills in. It also checks the layout against the host. */
#ifndef OPMETER_ATTACH_GGML_H
#define OPMETER_ATTACH_GGML_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

enum { GGML_MAX_DIMS = 4, GGML_MAX_SRC = 10, GGML_MAX_NAME = 64, GGML_TENSOR_FLAG_INPUT = 1 };
enum ggml_type { GGML_TYPE_F32 = 0, GGML_TYPE_F16 = 1 };
enum ggml_op { GGML_OP_NONE = 0 };
static enum ggml_op GGML_OP_VIEW, GGML_OP_RESHAPE, GGML_OP_PERMUTE, GGML_OP_TRANSPOSE;

struct ggml_context;
struct ggml_cgraph;

struct ggml_init_params {
  size_t memory_size;
  void *memory;
  bool allocates_no_data;
};

/* The fields that the observer does not read are only given their room. */
struct ggml_tensor {
  enum ggml_type type;
  void *buffer;
  int64_t ne[GGML_MAX_DIMS];
  size_t strides[GGML_MAX_DIMS];
  enum ggml_op op;
  int32_t parameters[16];
  int32_t flags;
  struct ggml_tensor *src[GGML_MAX_SRC];
  void *view[2];
  void *data;
  char name[GGML_MAX_NAME];
};

typedef struct ggml_context memory_t;
typedef struct ggml_cgraph graph_t;
typedef struct ggml_tensor tensor_t;

#define GGML_FUNCTIONS(X)                                                              \
  X(memory_t *, ggml_init, struct ggml_init_params)                                    \
  X(void, ggml_free, memory_t *)                                                       \
  X(size_t, ggml_tensor_overhead, void)                                                \
  X(size_t, ggml_graph_overhead_custom, size_t, bool)                                  \
  X(graph_t *, ggml_new_graph_custom, memory_t *, size_t, bool)                        \
  X(void, ggml_build_forward_expand, graph_t *, tensor_t *)                            \
  X(int, ggml_graph_n_nodes, graph_t *)                                                \
  X(tensor_t *, ggml_graph_node, graph_t *, int)                                       \
  X(tensor_t *, ggml_new_tensor_1d, memory_t *, enum ggml_type, int64_t)               \
  X(tensor_t *, ggml_new_tensor_2d, memory_t *, enum ggml_type, int64_t, int64_t)      \
  X(tensor_t *, ggml_dup, memory_t *, tensor_t *)                                      \
  X(tensor_t *, ggml_mul_mat, memory_t *, tensor_t *, tensor_t *)                      \
  X(tensor_t *, ggml_view_1d, memory_t *, tensor_t *, int64_t, size_t)                 \
  X(tensor_t *, ggml_reshape_1d, memory_t *, tensor_t *, int64_t)                      \
  X(tensor_t *, ggml_permute, memory_t *, tensor_t *, int, int, int, int)              \
  X(tensor_t *, ggml_transpose, memory_t *, tensor_t *)                                \
  X(void, ggml_set_input, tensor_t *)                                                  \
  X(const char *, ggml_get_name, const tensor_t *)                                     \
  X(const char *, ggml_op_desc, const tensor_t *)                                      \
  X(const char *, ggml_op_name, enum ggml_op)                                          \
  X(const char *, ggml_type_name, enum ggml_type)                                      \
  X(size_t, ggml_type_size, enum ggml_type)                                            \
  X(int64_t, ggml_blck_size, enum ggml_type)                                           \
  X(int64_t, ggml_nelements, const tensor_t *)                                         \
  X(int, ggml_n_dims, const tensor_t *)                                                \
  X(void, ggml_backend_tensor_get, const tensor_t *, void *, size_t, size_t)

#define GGML_DECLARE(result, name, ...) static result (*name)(__VA_ARGS__);
GGML_FUNCTIONS(GGML_DECLARE)

#endif
