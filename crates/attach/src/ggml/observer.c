/* <opmeter/ggml.h>, for a ggml that is only found at run time. mod.rs declares these functions. */
#include <dlfcn.h>
#include <opmeter/ggml.h>

/* A tensor is never smaller than the stand-in, so its fields can be read even where they are wrong. */
static bool has_known_layout(memory_t *memory) {
  tensor_t *weights = ggml_new_tensor_2d(memory, GGML_TYPE_F16, 3, 5);
  tensor_t *input = ggml_new_tensor_2d(memory, GGML_TYPE_F32, 3, 7);
  tensor_t *product = ggml_mul_mat(memory, weights, input);
  ggml_set_input(input);
  if (product->ne[0] != 5 || product->ne[1] != 7 || product->ne[3] != 1 || product->src[0] != weights ||
      product->src[1] != input || ggml_get_name(product) != product->name || weights->type != GGML_TYPE_F16 ||
      weights->op != GGML_OP_NONE || weights->flags != 0 || input->flags != GGML_TENSOR_FLAG_INPUT) {
    return false;
  }
  GGML_OP_VIEW = ggml_view_1d(memory, input, 3, 0)->op;
  GGML_OP_RESHAPE = ggml_reshape_1d(memory, input, 21)->op;
  GGML_OP_PERMUTE = ggml_permute(memory, input, 1, 0, 2, 3)->op;
  GGML_OP_TRANSPOSE = ggml_transpose(memory, input)->op;
  return product->op != GGML_OP_NONE && GGML_OP_VIEW != product->op && !strcmp(ggml_op_name(product->op), "MUL_MAT");
}

/* Gives NULL, or what the library lacks. */
const char *observer_bind(void *library) {
#define GGML_FIND(result, name, ...) \
  if (!(name = (result(*)(__VA_ARGS__))dlsym(library, #name))) return dlerror(), #name;
  GGML_FUNCTIONS(GGML_FIND)
  const size_t tensor_size = ggml_tensor_overhead();
  memory_t *memory = tensor_size < sizeof(tensor_t) ? NULL : ggml_init((struct ggml_init_params){8 * tensor_size, NULL, true});
  const bool is_known = memory && has_known_layout(memory);
  if (memory) ggml_free(memory);
  return is_known ? NULL : "the layout of a tensor that opmeter knows";
}

opmeter_ggml *observer_new(opmeter_context *context, const char *model) { return opmeter_ggml_new(context, model); }

void observer_free(opmeter_ggml *observer) { opmeter_ggml_free(observer); }

opmeter_span observer_begin_run(opmeter_ggml *observer, const char *variant, uint32_t phase) {
  return opmeter_ggml_run_begin(observer, variant, phase);
}

bool observer_see(tensor_t *node, bool is_asking, opmeter_ggml *observer) {
  return opmeter_ggml_callback(node, is_asking, observer);
}

/* What a graph is given to work on. With no tokens, it is not llama.cpp's. */
struct batch {
  uint64_t tokens;
  bool is_decode;
  /* An address in the model's weights, or NULL. */
  const void *weights;
};

/* A prompt's tokens follow each other, and those that a server decodes together are of different texts. */
static bool are_consecutive(const tensor_t *positions, int64_t tokens) {
  int32_t first[16];
  const int64_t count = tokens < 16 ? tokens : 16;
  if (!positions->buffer || !positions->data || positions->ne[0] < count) return true;
  ggml_backend_tensor_get(positions, first, 0, (size_t)count * sizeof first[0]);
  for (int64_t i = 1; i < count; i++) {
    if (first[i] != first[0] + i) return false;
  }
  return true;
}

struct batch observer_batch_of(graph_t *graph) {
  /* Both the embedding and the first block are well within this many nodes. */
  enum { EARLY_NODES = 64 };
  struct batch batch = {0, false, NULL};
  const tensor_t *positions = NULL;
  const int nodes = ggml_graph_n_nodes(graph);
  for (int i = 0; i < nodes && i < EARLY_NODES && !positions; i++) {
    const tensor_t *node = ggml_graph_node(graph, i);
    const char *op = ggml_op_name(node->op);
    if (!batch.tokens && !strcmp(op, "GET_ROWS") && strstr(node->src[0]->name, "token_embd")) {
      batch.tokens = (uint64_t)ggml_nelements(node->src[1]);
      batch.weights = node->src[0]->data;
    } else if (!strcmp(op, "ROPE")) {
      positions = node->src[1];
    }
  }
  const int64_t tokens = (int64_t)batch.tokens;
  batch.is_decode = tokens == 1 || (tokens > 1 && positions && ggml_graph_node(graph, nodes - 1)->ne[1] == tokens &&
                                    !are_consecutive(positions, tokens));
  return batch;
}
