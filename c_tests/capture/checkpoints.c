/* Checkpoints are written at boundaries, at most once an interval, and survive a kill. */
#define _POSIX_C_SOURCE 200809L
#include "check.h"

#define PATH "checkpoint.opm"
enum { OPS = 50, KILLS = 40, SECOND = 1000000000 };

static void run_once(opmeter_context *context) {
    opmeter_span run = opmeter_run_begin(context, NULL, OPMETER_PHASE_STEADY);
    for (int op = 0; op < OPS; op++) opmeter_event_add(context, "ADD", OPMETER_EVENT_OP, 100, op, 0);
    opmeter_run_end(context, run);
}

/* The calls that each row of the checkpoint has: at a boundary, they all agree. */
static uint64_t calls_in_checkpoint(size_t expected_rows) {
    opmeter_profile *profile;
    size_t rows;
    CHECK_OK(opmeter_profile_load(PATH, &profile));
    CHECK_OK(opmeter_profile_count(profile, OPMETER_TABLE_ROWS, &rows));
    CHECK_EQ(rows, expected_rows);
    opmeter_row first = {.struct_size = sizeof first}, row = first;
    CHECK_OK(opmeter_profile_get_row(profile, 0, &first));
    for (size_t i = 0; i < rows; i++) {
        CHECK_OK(opmeter_profile_get_row(profile, i, &row));
        CHECK_EQ(row.time.count, first.time.count);
    }
    opmeter_profile_free(profile);
    return first.time.count;
}

static uint64_t read_clock(void *now) { return *(uint64_t *)now; }

static opmeter_context *context_with_clock(uint64_t *now) {
    opmeter_context_options options = {
        .struct_size = sizeof options, .now_ns = read_clock, .clock_data = now};
    opmeter_context *context;
    CHECK_OK(opmeter_context_new(&options, &context));
    unlink(PATH);
    CHECK_OK(opmeter_context_set_checkpoint(context, NULL, PATH, SECOND));
    return context;
}

static void at_most_one_is_written_in_an_interval(void) {
    uint64_t now = 1;
    opmeter_context *context = context_with_clock(&now);
    now += SECOND;
    run_once(context);
    CHECK_EQ(calls_in_checkpoint(OPS), 1);
    now += SECOND - 1;
    run_once(context);
    CHECK_EQ(calls_in_checkpoint(OPS), 1);
    now += 1;
    run_once(context);
    CHECK_EQ(calls_in_checkpoint(OPS), 3);
    opmeter_context_free(context);
}

static void only_the_outermost_pass_is_a_boundary(void) {
    uint64_t now = 1;
    opmeter_context *context = context_with_clock(&now);
    opmeter_pass_start(context, "outer");
    opmeter_pass_start(context, "inner");
    now += SECOND;
    opmeter_pass_end(context, "inner");
    CHECK(access(PATH, F_OK) != 0);
    opmeter_pass_end(context, "outer");
    CHECK_EQ(calls_in_checkpoint(2), 1);
    opmeter_context_free(context);
}

#ifndef _WIN32
#include <glob.h>
#include <signal.h>
#include <sys/wait.h>
#include <time.h>

/* Checkpoints after every run, so it spends nearly all its time writing. Reports each run. */
static void write_until_killed(int finished_runs) {
    opmeter_context *context;
    CHECK_OK(opmeter_context_new(NULL, &context));
    CHECK_OK(opmeter_context_set_checkpoint(context, "capture", PATH, 1));
    for (;;) {
        run_once(context);
        CHECK(write(finished_runs, "", 1) == 1);
    }
}

static void a_killed_writer_leaves_the_last_one_whole(void) {
    for (long round = 0; round < KILLS; round++) {
        int ends[2];
        unlink(PATH);
        CHECK(pipe(ends) == 0);
        pid_t writer = fork();
        CHECK(writer >= 0);
        if (writer == 0) {
            close(ends[0]);
            write_until_killed(ends[1]);
        }
        close(ends[1]);

        char byte;
        CHECK(read(ends[0], &byte, 1) == 1);
        uint64_t finished = 1;
        nanosleep(&(struct timespec){.tv_nsec = round * 373000}, NULL);
        int status;
        CHECK(kill(writer, SIGKILL) == 0);
        CHECK(waitpid(writer, &status, 0) == writer && WIFSIGNALED(status));
        while (read(ends[0], &byte, 1) == 1) finished++;
        close(ends[0]);

        uint64_t saved = calls_in_checkpoint(OPS);
        CHECK(saved == finished || saved == finished + 1);
    }
    glob_t unfinished;
    if (glob(".opmeter-*.tmp", 0, NULL, &unfinished) != 0) return;
    printf("%zu of %d writers were killed in the middle of a file\n", unfinished.gl_pathc, KILLS);
    for (size_t i = 0; i < unfinished.gl_pathc; i++) unlink(unfinished.gl_pathv[i]);
    globfree(&unfinished);
}
#endif

int main(void) {
    at_most_one_is_written_in_an_interval();
    only_the_outermost_pass_is_a_boundary();
#ifndef _WIN32
    a_killed_writer_leaves_the_last_one_whole();
#endif
    return 0;
}
