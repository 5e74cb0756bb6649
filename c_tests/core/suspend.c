/* A suspend, as a process sees it: the monotonic clocks stand still, and the others go on. The program
 * has its own clock_gettime for that. The counter cannot be stopped, so a suspend in which it stops
 * moves the other clocks forward. Each case has a process of its own, since a process calibrates once. */
#define _GNU_SOURCE
#include <sys/syscall.h>
#include <sys/wait.h>
#include <time.h>

#include "rows.h"

#define MS 1000000LL
#define SPANS 4

static long long monotonic_behind_ns, others_ahead_ns;

static long long real_ns(clockid_t clock) {
    struct timespec time;
    syscall(SYS_clock_gettime, clock, &time);
    return time.tv_sec * 1000 * MS + time.tv_nsec;
}

__attribute__((visibility("default"))) int clock_gettime(clockid_t clock, struct timespec *time) {
    int stands_still = clock == CLOCK_MONOTONIC || clock == CLOCK_MONOTONIC_RAW;
    long long ns = real_ns(clock) + (stands_still ? -monotonic_behind_ns : others_ahead_ns);
    time->tv_sec = ns / (1000 * MS);
    time->tv_nsec = ns % (1000 * MS);
    return 0;
}

static long long monotonic_ns(void) { return real_ns(CLOCK_MONOTONIC) - monotonic_behind_ns; }

static void suspend_while_the_counter_runs(void) {
    long long start = real_ns(CLOCK_MONOTONIC);
    usleep(200000);
    monotonic_behind_ns += real_ns(CLOCK_MONOTONIC) - start;
}

static void suspend_while_the_counter_stops(void) { others_ahead_ns += 3000 * MS; }

static void check_between(const char *what, long long value, long long least, long long most) {
    const long long slack = MS / 10;
    if (value < least - slack || value > most + slack) FAIL("%s is %lld, not %lld to %lld", what, value, least, most);
}

/* Bit i of `suspends` puts one before span i. */
static void record(void (*suspend)(void), unsigned suspends) {
    static const char *const names[SPANS] = {"a", "b", "c", "d"};
    long long before[SPANS], begun[SPANS], ending[SPANS], after[SPANS];
    opmeter_context *context;
    CHECK_OK(opmeter_context_new(NULL, &context));
    for (int i = 0; i < SPANS; i++) {
        if (suspends >> i & 1) suspend();
        before[i] = monotonic_ns();
        opmeter_span span = opmeter_event_begin(context, names[i], OPMETER_EVENT_OP, i, 0);
        begun[i] = monotonic_ns();
        usleep(30000);
        ending[i] = monotonic_ns();
        opmeter_event_end(context, span);
        after[i] = monotonic_ns();
    }
    opmeter_profile *profile;
    CHECK_OK(opmeter_context_snapshot(context, &profile));
    for (int i = 0; i < SPANS; i++) {
        long long least = ending[i] - begun[i], most = after[i] - before[i];
        check_between("a row's total", (long long)row_of_type(profile, names[i]).time.total_ns, least, most);
        opmeter_timeline_entry event = {.struct_size = sizeof event};
        CHECK_OK(opmeter_profile_get_event(profile, (size_t)i, &event));
        check_between("an event's duration", (long long)event.duration_ns, least, most);
        check_between("an event's time", (long long)event.time_ns, before[i], begun[i]);
    }
    opmeter_profile_free(profile);
    opmeter_context_free(context);
}

int main(void) {
    static const unsigned patterns[] = {0x0, 0x1, 0x4, 0xf};
    for (int i = 0; i < 8; i++) {
        pid_t child = fork();
        if (child == 0) {
            record(i < 4 ? suspend_while_the_counter_runs : suspend_while_the_counter_stops, patterns[i % 4]);
            return 0;
        }
        int status;
        CHECK(waitpid(child, &status, 0) == child);
        if (status != 0) FAIL("case %d failed", i);
    }
    return 0;
}
