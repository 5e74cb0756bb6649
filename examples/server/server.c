/* A toy language-model server: one event loop, a thread pool and a device queue.
 *
 *     cc server.c -lopmeter -pthread -o server
 *     ./server             prints the report
 *     ./server run.html    writes it in the format of the file's extension
 *
 * A request is one "prefill" run over its prompt, then a "decode" run for each further token. Each
 * run embeds its tokens on the loop, multiplies them on the pool, has the device attend to them and
 * samples on the loop. Whenever a request waits, the loop serves another. */
#define _POSIX_C_SOURCE 200809L
#include <opmeter/inline.h>
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <time.h>

#define MODEL "toy"
enum { REQUESTS = 12, IN_FLIGHT = 3, DECODES = 5, POOL = 2, SHARDS = 4, WIDTH = 256, LONGEST_PROMPT = 48 };
/* The ops' indices, in graph 0. */
enum { EMBED, MATMUL, ATTENTION, SAMPLE };

struct request {
    int prompt, step, shards_left, token;
    float input[LONGEST_PROMPT][WIDTH], output[LONGEST_PROMPT][WIDTH];
    opmeter_track track;
    opmeter_span run, waiting;
};

struct message {
    enum { SHARD, KERNEL, QUIT } what;
    struct request *request;
    int shard;
    uint64_t start_ns, end_ns; /* A kernel's, as the device stamped them. */
};

/* Has room for all that can be in flight, so a push never waits. */
enum { CAPACITY = IN_FLIGHT * SHARDS };
struct queue {
    pthread_mutex_t lock;
    pthread_cond_t filled;
    struct message messages[CAPACITY];
    size_t pushed, popped;
};

#define EMPTY_QUEUE {.lock = PTHREAD_MUTEX_INITIALIZER, .filled = PTHREAD_COND_INITIALIZER}
static struct queue to_pool = EMPTY_QUEUE, to_device = EMPTY_QUEUE, to_loop = EMPTY_QUEUE;
static struct request requests[REQUESTS];
static float weights[WIDTH][WIDTH];
static opmeter_context *context;
static opmeter_track stream;

static void push(struct queue *queue, struct message message) {
    pthread_mutex_lock(&queue->lock);
    queue->messages[queue->pushed++ % CAPACITY] = message;
    pthread_cond_signal(&queue->filled);
    pthread_mutex_unlock(&queue->lock);
}

static struct message pop(struct queue *queue) {
    pthread_mutex_lock(&queue->lock);
    while (queue->popped == queue->pushed) pthread_cond_wait(&queue->filled, &queue->lock);
    struct message message = queue->messages[queue->popped++ % CAPACITY];
    pthread_mutex_unlock(&queue->lock);
    return message;
}

static int tokens_of(const struct request *request) { return request->step ? 1 : request->prompt; }

static void *pool_thread(void *unused) {
    for (struct message job; (job = pop(&to_pool)).what != QUIT; push(&to_loop, job)) {
        struct request *request = job.request;
        /* A child with its parent's own type and indices is a shard: worker time, but no call and no cost. */
        opmeter_span shard = opmeter_event_begin_child(context, request->waiting, "MATMUL", OPMETER_EVENT_OP, MATMUL, 0);
        for (int token = 0; token < tokens_of(request); token++)
            for (int row = job.shard * WIDTH / SHARDS; row < (job.shard + 1) * WIDTH / SHARDS; row++) {
                float sum = 0;
                for (int i = 0; i < WIDTH; i++) sum += weights[row][i] * request->input[token][i];
                request->output[token][row] = sum;
            }
        opmeter_event_end(context, shard);
    }
    return unused;
}

static uint64_t monotonic_ns(void) {
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC, &now);
    return (uint64_t)now.tv_sec * 1000000000 + (uint64_t)now.tv_nsec;
}

/* Stands in for an accelerator. It runs kernels in order and stamps them, and knows nothing of opmeter. */
static void *device_thread(void *unused) {
    for (struct message job; (job = pop(&to_device)).what != QUIT; push(&to_loop, job)) {
        job.start_ns = monotonic_ns();
        nanosleep(&(struct timespec){.tv_nsec = 100000 + 20000 * tokens_of(job.request)}, NULL);
        job.end_ns = monotonic_ns();
    }
    return unused;
}

/* The next three are a request's coroutine. The loop is on the request's track when it calls them. */

static void begin_step(struct request *request) {
    request->run = opmeter_run_begin_variant(context, MODEL, request->step ? "decode" : "prefill", OPMETER_PHASE_STEADY);
    opmeter_span embed = opmeter_event_begin(context, "EMBED", OPMETER_EVENT_OP, EMBED, 0);
    for (int token = 0; token < tokens_of(request); token++)
        for (int i = 0; i < WIDTH; i++) request->input[token][i] = weights[(request->token + token) % WIDTH][i];
    opmeter_event_end(context, embed);

    request->waiting = opmeter_event_begin(context, "MATMUL", OPMETER_EVENT_OP, MATMUL, 0);
    request->shards_left = SHARDS;
    for (int shard = 0; shard < SHARDS; shard++)
        push(&to_pool, (struct message){.what = SHARD, .request = request, .shard = shard});
}

static void after_shard(struct request *request) {
    if (--request->shards_left) return;
    /* Prompts differ in length, so each call brings its own cost, and says what it worked on. */
    char shape[32];
    uint64_t tokens = (uint64_t)tokens_of(request);
    snprintf(shape, sizeof shape, "%dx%d", tokens_of(request), WIDTH);
    opmeter_event_details details = {
        .struct_size = sizeof details,
        .given = OPMETER_GIVEN_FLOPS | OPMETER_GIVEN_BYTES,
        .flops = 2 * tokens * WIDTH * WIDTH,
        .bytes = sizeof weights + 2 * tokens * WIDTH * sizeof(float),
        .detail = opmeter_str_of(shape),
    };
    opmeter_event_end_with(context, request->waiting, &details);

    request->waiting = opmeter_event_begin(context, "wait for the device", OPMETER_EVENT_DEFAULT, -1, -1);
    push(&to_device, (struct message){.what = KERNEL, .request = request});
}

static void after_kernel(struct request *request, uint64_t start_ns, uint64_t end_ns) {
    opmeter_event_end(context, request->waiting);
    /* The kernel takes its model and variant from the run that the loop is in. */
    opmeter_track_event kernel = {
        .struct_size = sizeof kernel,
        .op_type = OPMETER_STR("ATTENTION"),
        .kind = OPMETER_EVENT_OP,
        .op_index = ATTENTION,
        .start_ns = start_ns,
        .duration_ns = end_ns - start_ns,
    };
    opmeter_track_add(context, stream, &kernel);

    opmeter_span sample = opmeter_event_begin(context, "SAMPLE", OPMETER_EVENT_OP, SAMPLE, 0);
    const float *scores = request->output[tokens_of(request) - 1];
    for (int i = 0; i < WIDTH; i++)
        if (scores[i] > scores[request->token]) request->token = i;
    opmeter_event_end(context, sample);
    opmeter_run_end(context, request->run);
    if (++request->step <= DECODES) begin_step(request);
}

static void admit(int number) {
    struct request *request = &requests[number];
    request->prompt = LONGEST_PROMPT / (1 + number % 3);
    request->track = opmeter_track_begin(context, "request", NULL);
    opmeter_track_switch(context, request->track);
    begin_step(request);
    opmeter_track_switch(context, 0);
}

static void event_loop(void) {
    for (int admitted = 0, answered = 0; answered < REQUESTS;) {
        while (admitted < REQUESTS && admitted - answered < IN_FLIGHT) admit(admitted++);
        struct message done = pop(&to_loop);
        opmeter_track_switch(context, done.request->track);
        if (done.what == SHARD) after_shard(done.request);
        else after_kernel(done.request, done.start_ns, done.end_ns);
        opmeter_track_switch(context, 0);
        if (done.request->step > DECODES) {
            opmeter_track_end(context, done.request->track);
            answered++;
        }
    }
}

int main(int argc, char **argv) {
    if (opmeter_context_new(NULL, &context) || opmeter_context_set_output(context, NULL, argc > 1 ? argv[1] : "-")) {
        fprintf(stderr, "server: %s\n", opmeter_last_error());
        return 1;
    }
    stream = opmeter_track_begin(context, "queue 0", "NPU:0");
    for (int i = 0; i < WIDTH * WIDTH; i++) weights[i / WIDTH][i % WIDTH] = (float)(i % 17 - 8) / WIDTH;

    pthread_t threads[POOL + 1];
    for (int i = 0; i <= POOL; i++)
        if (pthread_create(&threads[i], NULL, i < POOL ? pool_thread : device_thread, NULL)) return 1;
    event_loop();
    for (int i = 0; i <= POOL; i++) push(i < POOL ? &to_pool : &to_device, (struct message){.what = QUIT});
    for (int i = 0; i <= POOL; i++) pthread_join(threads[i], NULL);
    opmeter_context_free(context); /* writes the report */
    return 0;
}
