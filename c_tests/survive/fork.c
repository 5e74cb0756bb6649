/* Forks while other threads are inside the library. */
#include "host.h"

static opmeter_context *shared;
static atomic_int is_over;
static uint64_t recorded;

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
    _exit(0);
}

static void fork_under_load(void) {
    /* A short timeline keeps snapshots, which a fork waits for, short. */
    opmeter_context_options options = {.struct_size = sizeof options, .timeline_capacity = 64};
    CHECK_OK(opmeter_context_new(&options, &shared));
    pthread_t threads[] = {start(record, NULL), start(register_names, NULL), start(take_snapshots, NULL)};
    int rounds = scaled(1000);
    for (int i = 0; i < rounds; i++) {
        op(shared, "forker", 3);
        pid_t child = start_child();
        if (!child) be_a_child();
        expect_success(child);
    }
    is_over = 1;
    for (int i = 0; i < 3; i++) join(threads[i]);
    look_at(shared);
    CHECK_EQ(row_of("forker").time.count, rounds);
    CHECK_EQ(all_rows().count, recorded + rounds);
    release(shared);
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
