/* A clock, a disk and a locale that are not as they should be, and a panic. */
#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <locale.h>
#include <sys/stat.h>
#include <sys/syscall.h>

#include "host.h"

static enum { WORKS, IS_FULL, OVERSTATES } disk;

/* Stands in for the C library's, for the library's writes to files. */
ssize_t write(int file, const void *bytes, size_t size) {
    if (file <= STDERR_FILENO || disk == WORKS) return syscall(SYS_write, file, bytes, size);
    if (disk == OVERSTATES) return (ssize_t)size + 1;
    errno = ENOSPC;
    return -1;
}

static int redirect_stderr(void) {
    int saved = dup(STDERR_FILENO), file = open("stderr.txt", O_WRONLY | O_CREAT | O_TRUNC, 0644);
    CHECK(saved >= 0 && file >= 0 && dup2(file, STDERR_FILENO) >= 0);
    close(file);
    return saved;
}

static const char *restore_stderr(int saved) {
    dup2(saved, STDERR_FILENO);
    close(saved);
    return text_of("stderr.txt");
}

static void end_a_run(opmeter_context *context) {
    opmeter_span run = opmeter_run_begin(context, NULL, OPMETER_PHASE_STEADY);
    op_for(context, "op", 0, 1500);
    opmeter_run_end(context, run);
}

static int temporary_files(void) {
    int count = 0;
    DIR *folder = opendir(".");
    for (struct dirent *entry; (entry = readdir(folder));) count += strstr(entry->d_name, ".tmp") != NULL;
    closedir(folder);
    return count;
}

CASE(a_clock_steps_back) {
    now = 1000;
    opmeter_span run = opmeter_run_begin(context, NULL, OPMETER_PHASE_STEADY);
    opmeter_span span = opmeter_event_begin(context, "back", OPMETER_EVENT_OP, 0, 0);
    now = 10;
    opmeter_event_end(context, span);
    op_for(context, "forward", 1, 30);
    opmeter_run_end(context, run);
    look_at(context);
    CHECK_EQ(row_of("back").time.count, 1);
    CHECK_EQ(row_of("back").time.total_ns + row_of("back").self_ns, 0);
    CHECK_EQ(row_of("forward").time.total_ns, 30);
    CHECK_EQ(runs_of("", OPMETER_PHASE_STEADY).time.total_ns, 0);
    CHECK_EQ(lost("clock_went_back"), 2);
    CHECK_CONTAINS(report("json"), "clock_went_back");
}

CASE(a_full_disk_keeps_the_old_file) {
    end_a_run(context);
    CHECK_OK(opmeter_profile_write(look_at(context), NULL, NULL, "kept.csv"));
    CHECK_OK(opmeter_context_set_checkpoint(context, "json", "kept.csv", 0));
    int leftovers = temporary_files();
    disk = IS_FULL;
    end_a_run(context);
    CHECK_EQ(opmeter_profile_write(snapshot, "json", NULL, "kept.csv"), OPMETER_ERROR_IO);
    disk = WORKS;
    CHECK_CONTAINS(opmeter_last_error(), "kept.csv: No space");
    CHECK_STREQ(text_of("kept.csv"), report("csv"));
    CHECK_EQ(temporary_files(), leftovers);
    look_at(context);
    CHECK_EQ(lost("checkpoint_failed"), 1);
    CHECK_EQ(row_of("op").time.count, 2);
}

CASE(a_failure_at_the_end_is_printed) {
    (void)context;
    opmeter_context *doomed = real_context(0);
    CHECK_OK(opmeter_context_set_output(doomed, "text", "/dev/full"));
    end_a_run(doomed);
    int saved = redirect_stderr();
    opmeter_context_free(doomed);
    CHECK_CONTAINS(restore_stderr(saved), "/dev/full: No space");
}

CASE(a_closed_pipe_raises_no_signal) {
    int ends[2];
    CHECK_EQ(pipe(ends), 0);
    fflush(stdout);
    int saved = dup(STDOUT_FILENO);
    dup2(ends[1], STDOUT_FILENO);
    close(ends[0]);
    close(ends[1]);
    opmeter_status status = opmeter_profile_write(look_at(context), "json", NULL, "-");
    dup2(saved, STDOUT_FILENO);
    close(saved);
    CHECK_EQ(status, OPMETER_ERROR_IO);
}

CASE(a_read_only_folder) {
    CHECK(mkdir("read-only", 0555) == 0 || errno == EEXIST);
    pid_t child = start_child();
    if (child) {
        expect_success(child);
        return;
    }
    /* Permissions do not bind root. */
    CHECK_EQ(chdir("read-only"), 0);
    if (geteuid() == 0) CHECK_EQ(seteuid(65534), 0);
    end_a_run(context);
    CHECK_EQ(opmeter_profile_write(look_at(context), NULL, NULL, "out.csv"), OPMETER_ERROR_IO);
    CHECK_CONTAINS(opmeter_last_error(), "out.csv: Permission denied");
    CHECK_EQ(opmeter_context_set_output(context, NULL, "out.csv"), OPMETER_ERROR_IO);
    CHECK_EQ(opmeter_context_set_checkpoint(context, NULL, "out.csv", 0), OPMETER_ERROR_IO);
    CHECK_EQ(seteuid(getuid()), 0);
    _exit(0);
}

/* Rust's standard library panics if `write` claims more bytes than it was given. */
CASE(a_panic_becomes_a_status_and_prints_nothing) {
    CHECK_OK(opmeter_context_set_checkpoint(context, NULL, "panic.csv", 0));
    look_at(context);
    int saved = redirect_stderr();
    disk = OVERSTATES;
    end_a_run(context);
    opmeter_status status = opmeter_profile_write(snapshot, "json", NULL, "panic.json");
    disk = WORKS;
    CHECK_STREQ(restore_stderr(saved), "");
    CHECK_EQ(status, OPMETER_ERROR_INTERNAL);
    CHECK_CONTAINS(opmeter_last_error(), "internal error in opmeter: ");
    end_a_run(context);
    look_at(context);
    CHECK_EQ(row_of("op").time.count, 2);
}

#ifdef COMMA_LOCALE
CASE(a_decimal_comma_changes_no_report) {
    static const char *const formats[] = {"text",   "short",       "csv",        "json",   "html",      "tflite",
                                          "chrome", "xla-profile", "tflite-csv", "folded", "prometheus"};
    end_a_run(context);
    look_at(context);
    for (size_t i = 0; i < sizeof formats / sizeof *formats; i++) {
        char *plain = strdup(report(formats[i])), half[8];
        CHECK(setlocale(LC_NUMERIC, COMMA_LOCALE));
        snprintf(half, sizeof half, "%.1f", 0.5);
        CHECK_STREQ(half, "0,5");
        CHECK_STREQ(report(formats[i]), plain);
        setlocale(LC_NUMERIC, "C");
        free(plain);
    }
}
#endif
