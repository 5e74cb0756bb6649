/* Assertions for the C and C++ tests. A failed one says where and why, and ends the test. */
#ifndef OPMETER_TESTS_CHECK_H
#define OPMETER_TESTS_CHECK_H

#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include <opmeter.h>

#define SKIP_STATUS 77

#ifdef _WIN32
/* An empty value removes the variable. */
#define setenv(name, value, replace) _putenv_s(name, value)
#define unsetenv(name) _putenv_s(name, "")
#endif

#define FAIL(...) check_fail(__FILE__, __LINE__, __VA_ARGS__)
#define CHECK(condition) ((condition) ? (void)0 : FAIL("%s is false", #condition))
/* Integers. */
#define CHECK_EQ(actual, expected) \
    check_equal(__FILE__, __LINE__, #actual, (long long)(actual), (long long)(expected))
#define CHECK_STREQ(actual, expected) check_same_text(__FILE__, __LINE__, actual, expected)
#define CHECK_CONTAINS(text, part) check_contains(__FILE__, __LINE__, text, part)
/* A call that returns an opmeter_status. */
#define CHECK_OK(call) ((call) == 0 ? (void)0 : FAIL("%s: %s", #call, opmeter_last_error()))

#ifndef __MINGW_PRINTF_FORMAT
#define __MINGW_PRINTF_FORMAT printf
#endif

__attribute__((noreturn, format(__MINGW_PRINTF_FORMAT, 3, 4))) static inline void
check_fail(const char *file, int line, const char *format, ...) {
    va_list arguments;
    va_start(arguments, format);
    fprintf(stderr, "%s:%d: ", file, line);
    vfprintf(stderr, format, arguments);
    fputc('\n', stderr);
    va_end(arguments);
    fflush(NULL);
    _Exit(1);
}

static inline void check_equal(const char *file, int line, const char *what, long long actual,
                               long long expected) {
    if (actual != expected) check_fail(file, line, "%s is %lld, not %lld", what, actual, expected);
}

static inline void check_same_text(const char *file, int line, const char *actual,
                                   const char *expected) {
    if (!actual || strcmp(actual, expected) != 0)
        check_fail(file, line, "got \"%s\", not \"%s\"", actual ? actual : "(null)", expected);
}

static inline void check_contains(const char *file, int line, const char *text, const char *part) {
    if (!text || !strstr(text, part))
        check_fail(file, line, "\"%s\" is not in:\n%s", part, text ? text : "(null)");
}

/* Ends a test that cannot run here. Under OPMETER_NO_SKIPS that is a failure. */
__attribute__((noreturn)) static inline void skip(const char *reason) {
    const char *forbidden = getenv("OPMETER_NO_SKIPS");
    printf("SKIPPED: %s\n", reason);
    exit(forbidden && *forbidden ? 1 : SKIP_STATUS);
}

#ifdef OPMETER_SHARED_DIR
/* Ends the test if there is no ../shared. This skip is always allowed. */
static inline void require_shared(void) {
    if (access(OPMETER_SHARED_DIR, R_OK) == 0) return;
    puts("SKIPPED: there is no ../shared beside the checkout");
    exit(SKIP_STATUS);
}
#endif

#endif
