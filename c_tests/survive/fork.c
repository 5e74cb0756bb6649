/* Forks while other threads are inside the library. */
#include "host.h"

/* The second one has a live file. */
static opmeter_context *shared, *server;
static atomic_int is_over;
static uint64_t recorded;
static unsigned served, turns;
static opmeter_track fiber;

/* Leaves the child a core, however few there are. */
static void rest(void) { usleep(200); }

static void *record(void *unused) {
    for (; !is_over; rest())
        for (int i = 0; i < 100; i++, recorded++) op(shared, "parent", 0);
    return unused;
}

static void *register_names(void *unused) {
    for (unsigned i = 0; !is_over; i++) {
        char name[32];
        opmeter_event_id id;
        snprintf(name, sizeof name, "name %u", i % 20000);
        CHECK_OK(opmeter_event_register(shared, name, OPMETER_EVENT_OP, 1, 0, &id));
        if (i % 100 == 0) rest();
    }
    return unused;
}

/* A request on a track of its own, with a variant, a detail, tokens and a kernel on a device. */
static void serve(opmeter_track stream, const char *model, unsigned number) {
    char detail[32];
    snprintf(detail, sizeof detail, "function %u", number % 1000);
    opmeter_track track = opmeter_track_begin(server, "request", NULL);
    opmeter_track_switch(server, track);
    opmeter_span run = opmeter_run_begin_variant(server, model, number % 2 ? "decode" : "prefill", OPMETER_PHASE_STEADY);
    opmeter_event_details pass = {.struct_size = sizeof pass, .detail = {detail, strlen(detail)}};
    opmeter_event_end_with(server, opmeter_event_begin(server, "inline", OPMETER_EVENT_PASS, -1, -1), &pass);
    opmeter_track_event kernel = {
        .struct_size = sizeof kernel, .op_type = {"kernel", 6}, .kind = OPMETER_EVENT_OP, .start_ns = 10 * number, .duration_ns = 10};
    opmeter_track_add(server, stream, &kernel);
    opmeter_event_details tokens = {.struct_size = sizeof tokens, .given = OPMETER_GIVEN_TOKENS, .tokens = 1};
    opmeter_event_end_with(server, run, &tokens);
    opmeter_track_switch(server, 0);
    opmeter_track_end(server, track);
}

static void *serve_requests(void *unused) {
    opmeter_track stream = opmeter_track_begin(server, "stream", "GPU:0");
    for (; !is_over; rest())
        for (int i = 0; i < 10; i++) serve(stream, "parent", served++);
    return unused;
}

/* A fiber is idle between its turns, and every other turn leaves a span open. */
static void *schedule_fiber(void *unused) {
    for (opmeter_span open = 0; !is_over || open; turns++) {
        opmeter_track_switch(server, fiber);
        if (open) opmeter_event_end(server, open);
        open = open ? 0 : opmeter_event_begin(server, "wait", OPMETER_EVENT_DEFAULT, -1, -1);
        opmeter_track_switch(server, 0);
        if (turns % 50 == 0) rest();
    }
    return unused;
}

/* Checks that the server has recorded so many requests of one model, and so many other spans. */
static void expect_requests(const char *model, uint64_t count, uint64_t others) {
    uint64_t runs = 0;
    opmeter_run_entry entry = {.struct_size = sizeof entry};
    for (size_t i = 0; opmeter_profile_get_run(snapshot, i, &entry) == OPMETER_OK; i++) {
        CHECK(is(entry.model, model));
        runs += entry.time.count;
    }
    CHECK_EQ(runs, count);
    CHECK_EQ(all_rows().count, 2 * count + others);
    CHECK_EQ(lost("unusable_track"), 0);
}

static void *take_snapshots(void *unused) {
    for (opmeter_listener listener = {.struct_size = sizeof listener}; !is_over; rest()) {
        opmeter_profile *profile;
        opmeter_listener_id id;
        CHECK_OK(opmeter_context_add_listener(shared, &listener, &id));
        CHECK_OK(opmeter_context_remove_listener(shared, id));
        opmeter_context_free(real_context(0));
        CHECK_OK(opmeter_context_snapshot(shared, &profile));
        opmeter_profile_free(profile);
    }
    return unused;
}

static void be_a_child(void) {
    look_at(shared);
    CHECK_EQ(all_rows().count, 0);
    opmeter_listener listener = {.struct_size = sizeof listener};
    opmeter_listener_id id;
    CHECK_OK(opmeter_context_add_listener(shared, &listener, &id));
    op(shared, "child", 2);
    CHECK_OK(opmeter_context_remove_listener(shared, id));
    op(shared, "child", 2);
    look_at(shared);
    CHECK_EQ(row_of("child").time.count, 2);
    CHECK_EQ(all_rows().count, 2);
    CHECK_CONTAINS(report("csv"), "child");
    release(shared);

    serve(opmeter_track_begin(server, "stream", "GPU:0"), "child", 0);
    opmeter_track_switch(server, fiber);
    op(server, "resumed", 4);
    look_at(server);
    expect_requests("child", 1, 1);
    CHECK(is(row_of("resumed").device, "NPU"));
    release(server);
    char own_file[64];
    snprintf(own_file, sizeof own_file, "server.%d.live", (int)getpid());
    CHECK_EQ(unlink(own_file), 0);
    _exit(0);
}

static void fork_under_load(void) {
    /* A short timeline keeps snapshots, which a fork waits for, short. */
    opmeter_context_options options = {.struct_size = sizeof options, .timeline_capacity = 64};
    CHECK_OK(opmeter_context_new(&options, &shared));
    options.live_path = "server.live";
    CHECK_OK(opmeter_context_new(&options, &server));
    fiber = opmeter_track_begin(server, "fiber", "NPU");
    pthread_t threads[] = {start(record, NULL), start(register_names, NULL), start(take_snapshots, NULL),
                           start(serve_requests, NULL), start(schedule_fiber, NULL)};
    int rounds = scaled(1000);
    for (int i = 0; i < rounds; i++) {
        op(shared, "forker", 3);
        pid_t child = start_child();
        if (!child) be_a_child();
        expect_success(child);
    }
    is_over = 1;
    for (int i = 0; i < 5; i++) join(threads[i]);
    look_at(shared);
    CHECK_EQ(row_of("forker").time.count, rounds);
    CHECK_EQ(all_rows().count, recorded + rounds);
    release(shared);
    look_at(server);
    expect_requests("parent", served, turns / 2);
    release(server);
    CHECK_EQ(unlink("server.live"), 0);
}

static void run_of(opmeter_context *context, const char *type) {
    opmeter_span run = opmeter_run_begin(context, NULL, OPMETER_PHASE_STEADY);
    op(context, type, 0);
    opmeter_run_end(context, run);
}

static void expect_only(const char *path, const char *present, const char *absent) {
    CHECK_CONTAINS(text_of(path), present);
    CHECK(!strstr(text_of(path), absent));
    CHECK_EQ(unlink(path), 0);
}

static void a_child_writes_files_of_its_own(void) {
    unlink("output.csv");
    shared = real_context(0);
    CHECK_OK(opmeter_context_set_output(shared, NULL, "output.csv"));
    CHECK_OK(opmeter_context_set_checkpoint(shared, NULL, "checkpoint.csv", 0));
    run_of(shared, "IN_PARENT");
    opmeter_span across = opmeter_event_begin(shared, "across", OPMETER_EVENT_DEFAULT, -1, -1);
    pid_t child = start_child();
    opmeter_event_end(shared, across);
    if (!child) {
        run_of(shared, "IN_CHILD");
        look_at(shared);
        CHECK_EQ(lost("cut_by_reset"), 1);
        exit(0);
    }
    expect_success(child);
    CHECK(access("output.csv", F_OK) != 0);
    release(shared);
    const char *stems[] = {"output", "checkpoint"};
    for (int i = 0; i < 2; i++) {
        char path[64];
        snprintf(path, sizeof path, "%s.csv", stems[i]);
        expect_only(path, "IN_PARENT", "IN_CHILD");
        snprintf(path, sizeof path, "%s.%d.csv", stems[i], (int)child);
        expect_only(path, "IN_CHILD", "IN_PARENT");
    }
}

int main(int argc, char **argv) {
    CHECK_EQ(argc, 2);
    if (strcmp(argv[1], "load") == 0) fork_under_load();
    else a_child_writes_files_of_its_own();
}
