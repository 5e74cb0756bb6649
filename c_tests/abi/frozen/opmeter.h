/*
 * opmeter: a profiler for native ML runtimes and compilers.
 * SPDX-License-Identifier: Apache-2.0
 * Generated from src/ffi by cbindgen: change the source, then run `make header`.
 *
 * These rules hold for every function unless its comment says otherwise.
 *
 * Objects    are opaque, made by a `_new` call and released by the matching `_free`. Freeing NULL
 *            does nothing. Nothing may use an object during or after its `_free`.
 * Threads    Any function may be called from any thread at any time, but not from a signal handler.
 * Recording  calls return no error and do nothing for a NULL context. Span 0 means "not recorded",
 *            and ending it does nothing. Misuse and loss are counted by cause and shown in reports.
 * Other      calls return an opmeter_status, where 0 is success. On failure they leave their outputs
 *            untouched, and opmeter_last_error() names the cause.
 * Strings    are copied and may hold any bytes. An argument is NUL-terminated; where a name is
 *            recorded, an `_n` twin takes a length. A struct field is an opmeter_str.
 * Structs    that start with `struct_size` can grow: zero one, set `struct_size` to its sizeof, and
 *            fill in what you need. A field left 0 has its default. Older (smaller) and newer
 *            (larger) sizes both work.
 * Enums      are plain integers and are checked.
 * Indices    of ops and graphs are negative for "none".
 * Durations  are nanoseconds, cycle counters aside. A figure that was not measured is marked
 *            absent; it is never given as 0 or -1.
 * The host   is left alone: the library starts no thread, sets no signal handler, opens no socket,
 *            prints nothing unless asked, and lets no panic out.
 */

#ifndef OPMETER_H
#define OPMETER_H

#include <stddef.h>
#include <stdint.h>

/**
 * An immutable snapshot of a context, or the contents of a capture. Any number of threads may read
 * it at once, and it outlives the context that it came from.
 */
typedef struct opmeter_profile opmeter_profile;

/**
 * The outcome of a call: OPMETER_OK or an OPMETER_ERROR_ value. Later versions may add errors.
 */
typedef uint32_t opmeter_status;

/**
 * Success.
 */
#define OPMETER_OK 0

/**
 * A null pointer, an unknown enum value, a wrong struct size or the like.
 */
#define OPMETER_ERROR_INVALID_ARGUMENT 1

/**
 * What was asked for is not there.
 */
#define OPMETER_ERROR_NOT_FOUND 2

/**
 * A file or text is damaged, or is not what it claims to be.
 */
#define OPMETER_ERROR_INVALID_DATA 3

/**
 * The input is well formed, but this version or this machine cannot handle it.
 */
#define OPMETER_ERROR_UNSUPPORTED 4

/**
 * A size, nesting or memory limit was reached.
 */
#define OPMETER_ERROR_LIMIT 5

/**
 * One of the host's callbacks reported a failure.
 */
#define OPMETER_ERROR_CALLBACK 6

/**
 * The operating system refused a read or a write.
 */
#define OPMETER_ERROR_IO 7

/**
 * A bug in opmeter. The host can carry on.
 */
#define OPMETER_ERROR_INTERNAL 8

#ifdef __cplusplus
extern "C" {
#endif // __cplusplus

/**
 * The message of the calling thread's latest failed call, or "" if there was none. Never NULL.
 * The library owns it; it lasts until the thread's next failed call.
 */
const char *opmeter_last_error(void);

/**
 * The library's version, such as "0.1.0". The string is static.
 */
const char *opmeter_version(void);

/**
 * Releases a profile, and with it every string that was read from it.
 */
void opmeter_profile_free(struct opmeter_profile *profile);

#ifdef __cplusplus
}  // extern "C"
#endif  // __cplusplus

#endif  /* OPMETER_H */
