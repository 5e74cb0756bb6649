/* Reading a profile's tables without parsing anything. */
#include <pthread.h>
#include <stddef.h>

#include "sample.h"

static opmeter_profile *profile;

static int is(opmeter_str actual, const char *text) {
    return actual.data && actual.size == strlen(text) && memcmp(actual.data, text, actual.size) == 0;
}

static size_t count(uint32_t table) {
    size_t entries;
    CHECK_OK(opmeter_profile_count(profile, table, &entries));
    return entries;
}

static opmeter_row find_row(const char *type, uint32_t phase) {
    for (size_t i = 0; i < count(OPMETER_TABLE_ROWS); i++) {
        opmeter_row row = {.struct_size = sizeof row};
        CHECK_OK(opmeter_profile_get_row(profile, i, &row));
        if (is(row.id.op_type, type) && row.id.phase == phase) return row;
    }
    FAIL("there is no row for %s", type);
}

static void *rows(void *unused) {
    CHECK_EQ(count(OPMETER_TABLE_ROWS), 7);
    opmeter_row row = find_row("MATMUL", OPMETER_PHASE_STEADY);
    CHECK(is(row.id.model, "net") && is(row.id.name, "dense") && !row.id.parent_name.data);
    CHECK(row.id.kind == OPMETER_EVENT_OP && row.id.graph == 1 && row.id.index == 7 && row.id.parent == -1);
    CHECK(row.time.count == 2 && row.time.total_ns == 4000 && row.self_ns == 4000);
    CHECK(row.time.first_ns == 3000 && row.time.last_ns == 1000);
    CHECK(row.time.min_ns == 1000 && row.time.max_ns == 3000);
    CHECK(row.time.mean_ns == 2000 && row.time.stddev_ns == 1000);
    CHECK(row.time.p50_ns <= 1020 && row.time.p50_ns >= 1000 && row.time.p99_ns >= 2940);
    CHECK(row.given == OPMETER_GIVEN_FLOPS && row.flops == 4000 && !row.failure.data);

    row = find_row("WHILE", OPMETER_PHASE_WARMUP);
    CHECK(row.time.total_ns == 9100 && row.self_ns == 100 && is(row.id.name, "WHILE"));
    row = find_row("inline", OPMETER_PHASE_STEADY);
    CHECK(row.id.kind == OPMETER_EVENT_PASS && is(row.id.model, "") && row.id.graph == -1);
    CHECK(row.failure_count == 1 && is(row.failure, "too deep"));
    CHECK(row.sized_count == 1 && row.size_before == 40 && row.size_after == 55);
    return unused;
}

static void runs_and_threads(void) {
    opmeter_run_entry run = {.struct_size = sizeof run};
    CHECK_EQ(count(OPMETER_TABLE_RUNS), 2);
    CHECK_OK(opmeter_profile_get_run(profile, 0, &run));
    CHECK(is(run.model, "net") && run.phase == OPMETER_PHASE_STEADY && run.time.count == 2);
    CHECK(run.time.total_ns == 4700 && run.attributed_ns == 4600 && run.unattributed_ns == 100);

    opmeter_thread_entry thread = {.struct_size = sizeof thread};
    CHECK_EQ(count(OPMETER_TABLE_THREADS), 1);
    CHECK_OK(opmeter_profile_get_thread(profile, 0, &thread));
    CHECK(thread.process_id == (uint64_t)getpid() && thread.unattributed_ns == 150);
}

static void telemetry_settings_and_losses(void) {
    opmeter_telemetry_entry event = {.struct_size = sizeof event};
    CHECK_OK(opmeter_profile_get_telemetry(profile, 0, &event));
    CHECK(is(event.name, "compile") && event.source == OPMETER_SOURCE_GPU && event.code == 9);
    CHECK(event.index == 5 && event.graph == 2 && event.count == 1);

    opmeter_setting_entry setting = {.struct_size = sizeof setting};
    CHECK_EQ(count(OPMETER_TABLE_SETTINGS), 1);
    CHECK_OK(opmeter_profile_get_setting(profile, 0, &setting));
    CHECK(is(setting.name, "build") && is(setting.key, "threads") && is(setting.value, "4"));

    opmeter_loss_entry loss = {.struct_size = sizeof loss};
    CHECK_EQ(count(OPMETER_TABLE_LOSSES), 1);
    CHECK_OK(opmeter_profile_get_loss(profile, 0, &loss));
    CHECK(is(loss.cause, "mismatched_pass") && loss.count == 1);
}

static void timeline(void) {
    opmeter_timeline_entry events[4];
    for (size_t i = 0; i < 4; i++) {
        events[i].struct_size = sizeof *events;
        CHECK_OK(opmeter_profile_get_event(profile, i, &events[i]));
    }
    CHECK(events[0].id.kind == OPMETER_EVENT_RUN && events[0].duration_ns == 9350);
    CHECK(is(events[2].id.name, "dense") && events[2].extent == OPMETER_EXTENT_SPAN);
    CHECK(events[2].time_ns == 1100 && events[2].duration_ns == 9000);
    CHECK(!events[1].has_metadata && events[2].has_metadata && events[2].metadata[1] == 12);
    CHECK(events[3].extent == OPMETER_EXTENT_ADDED && events[3].duration_ns == 200);
    size_t end = count(OPMETER_TABLE_TIMELINE);
    CHECK_OK(opmeter_profile_get_event(profile, end - 1, events));
    CHECK(events[0].extent == OPMETER_EXTENT_STATUS && events[0].code == 9);
    CHECK_EQ(opmeter_profile_get_event(profile, end, events), OPMETER_ERROR_NOT_FOUND);
}

static void sizes_and_errors(void) {
    opmeter_row older = {.struct_size = offsetof(opmeter_row, self_ns), .self_ns = 77};
    CHECK_OK(opmeter_profile_get_row(profile, 0, &older));
    CHECK(older.time.count == 1 && older.self_ns == 77);
    struct {
        opmeter_row row;
        uint64_t later;
    } newer = {{.struct_size = sizeof newer}, 77};
    CHECK_OK(opmeter_profile_get_row(profile, 0, &newer.row));
    CHECK(newer.row.struct_size == sizeof newer && newer.later == 0);

    opmeter_row row = {.struct_size = sizeof row, .self_ns = 77};
    CHECK_EQ(opmeter_profile_get_row(profile, SIZE_MAX, &row), OPMETER_ERROR_NOT_FOUND);
    CHECK_EQ(opmeter_profile_get_row(NULL, 0, &row), OPMETER_ERROR_INVALID_ARGUMENT);
    CHECK_EQ(opmeter_profile_get_row(profile, 0, NULL), OPMETER_ERROR_INVALID_ARGUMENT);
    row.struct_size = 0;
    CHECK_EQ(opmeter_profile_get_row(profile, 0, &row), OPMETER_ERROR_INVALID_ARGUMENT);
    size_t entries = 77;
    CHECK_EQ(opmeter_profile_count(profile, 0, &entries), OPMETER_ERROR_INVALID_ARGUMENT);
    CHECK(row.self_ns == 77 && entries == 77);
}

int main(void) {
    profile = sample_profile();
    /* The threads race to be the first reader. */
    pthread_t readers[4];
    for (int i = 0; i < 4; i++) CHECK_EQ(pthread_create(&readers[i], NULL, rows, NULL), 0);
    for (int i = 0; i < 4; i++) pthread_join(readers[i], NULL);
    runs_and_threads();
    telemetry_settings_and_losses();
    timeline();
    sizes_and_errors();
    opmeter_profile_free(profile);
    return 0;
}
