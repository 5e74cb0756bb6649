/* llama.cpp as a host for race.py: llama MODEL THREADS. For each number on its input, it decodes that
 * many tokens, and answers as worker.py does. */
#include <ggml-cpu.h>
#include <llama.h>
#include <stdio.h>
#include <stdlib.h>
#include <time.h>

static long long processor_ns(void) {
    struct timespec now;
    clock_gettime(CLOCK_PROCESS_CPUTIME_ID, &now);
    return now.tv_sec * 1000000000LL + now.tv_nsec;
}

static void log_errors(enum ggml_log_level level, const char *text, void *unused) {
    (void)unused;
    if (level == GGML_LOG_LEVEL_ERROR) fputs(text, stderr);
}

int main(int argc, char **argv) {
    if (argc != 3) return 2;
    llama_log_set(log_errors, NULL);
    struct llama_model *model = llama_model_load_from_file(argv[1], llama_model_default_params());
    struct llama_context_params params = llama_context_default_params();
    params.n_threads = params.n_threads_batch = atoi(argv[2]);
    struct llama_context *context = model ? llama_init_from_model(model, params) : NULL;
    if (!context) return 1;
    /* As the stock programs do. Without it, ggml makes a pool for each graph that it computes. */
    struct ggml_threadpool_params pool = ggml_threadpool_params_default(params.n_threads);
    llama_attach_threadpool(context, ggml_threadpool_new(&pool), NULL);
    for (llama_token tokens; scanf("%d", &tokens) == 1; fflush(stdout)) {
        llama_memory_clear(llama_get_memory(context), false);
        const long long began = processor_ns();
        for (llama_token token = 0; token < tokens; token++) {
            if (llama_decode(context, llama_batch_get_one(&token, 1))) return 1;
            llama_synchronize(context);
        }
        printf("%lld 0\n", processor_ns() - began);
    }
    return 0;
}
