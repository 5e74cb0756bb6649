/*
 * Statuses, errors, strings and buffers.
 * The rules at the top of <opmeter.h> hold for every function here.
 * SPDX-License-Identifier: Apache-2.0
 * Generated from src/ffi: change the source, then run `make header`.
 */
#ifndef OPMETER_BASE_H
#define OPMETER_BASE_H

#include <stddef.h>
#include <stdint.h>

#ifdef __cplusplus
extern "C" {
#endif

/* Named here, and defined further down or in another header. */
struct opmeter_str;

/** Bytes that the library made and the caller owns. */
typedef struct opmeter_buffer opmeter_buffer;

/** The outcome of a call: OPMETER_OK or an OPMETER_ERROR_ value. Later versions may add errors. */
typedef uint32_t opmeter_status;

/**
 * The message of the calling thread's latest failed call, or "" if there was none. Never NULL.
 * The library owns it; it lasts until the thread's next failed call.
 */
const char *opmeter_last_error(void);

/** The library's version, such as "0.1.0". The string is static. */
const char *opmeter_version(void);

/**
 * The buffer's bytes, followed by a NUL that its size leaves out. They last until it is freed.
 * A NULL buffer gives "".
 */
const char *opmeter_buffer_data(const struct opmeter_buffer *buffer);

/** The number of bytes in the buffer, or 0 for NULL. */
size_t opmeter_buffer_size(const struct opmeter_buffer *buffer);

/** Releases a buffer. */
void opmeter_buffer_free(struct opmeter_buffer *buffer);

/** As an opmeter_status: success. */
#define OPMETER_OK 0

/** A null pointer, an unknown enum value, a wrong struct size or the like. */
#define OPMETER_ERROR_INVALID_ARGUMENT 1

/** What was asked for is not there. */
#define OPMETER_ERROR_NOT_FOUND 2

/** A file or text is damaged, or is not what it claims to be. */
#define OPMETER_ERROR_INVALID_DATA 3

/** The input is well formed, but this version or this machine cannot handle it. */
#define OPMETER_ERROR_UNSUPPORTED 4

/** A size, nesting or memory limit was reached. */
#define OPMETER_ERROR_LIMIT 5

/** One of the host's callbacks reported a failure. */
#define OPMETER_ERROR_CALLBACK 6

/** The operating system refused a read or a write. */
#define OPMETER_ERROR_IO 7

/** A bug in opmeter. The host can carry on. */
#define OPMETER_ERROR_INTERNAL 8

/**
 * Bytes that need not end in NUL. A NULL `data` with `size` 0 means "not given" or "absent".
 * Print one with `printf("%.*s", (int)s.size, s.data)`.
 */
typedef struct opmeter_str {
  /** The first byte. */
  const char *data;
  /** The number of bytes. */
  size_t size;
} opmeter_str;

/** A key and its value. */
typedef struct opmeter_pair {
  /** The key. */
  struct opmeter_str key;
  /** The value. */
  struct opmeter_str value;
} opmeter_pair;

#ifdef __cplusplus
}
#endif

#endif
