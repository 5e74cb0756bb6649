/*
 * opmeter: a profiler for native ML runtimes and compilers.
 * SPDX-License-Identifier: Apache-2.0
 *
 * This header includes the whole C API, which has one header for each topic. Each of those can also
 * be included alone. To record and have a report written, <opmeter/record.h> is all that you need.
 *
 * These rules hold for every function unless its comment says otherwise.
 *
 * Objects    are opaque. One that a call gives through `out` is the caller's, to release with the
 *            `_free` of its type, and nothing may use it from then on. Freeing NULL does nothing.
 * Pointers   must not be NULL, but for `options`, `user_data` and an empty array. What they point to
 *            stays the caller's, and is not needed after the call.
 * Threads    Any function may be called from any thread at any time, but not from a signal handler.
 * Recording  calls return no error and do nothing for a NULL context. Span 0 means "not recorded",
 *            and ending it does nothing. Misuse and loss are counted by cause and shown in reports.
 * Other      calls that can fail return an opmeter_status, where 0 is success. On failure they leave
 *            their outputs untouched, and opmeter_last_error() names the cause.
 * Strings    are copied and may hold any bytes. An argument is NUL-terminated, and the calls for
 *            events, runs and passes have an `_n` twin with a length. A field is an opmeter_str.
 * Structs    that start with `struct_size` can grow: zero one, set `struct_size` to its sizeof, and
 *            fill in what you need. A field left 0 has its default. Older (smaller) and newer
 *            (larger) sizes both work. Fields past the size are not read, so with a size of 0, no
 *            option takes effect. A struct for the library to fill in needs its size too.
 * Callbacks  get the `user_data` that came with them first, and must not throw or jump out. One that
 *            can fail returns an opmeter_status, and its failure is OPMETER_ERROR_CALLBACK.
 * Enums      are plain integers and are checked.
 * Order      An op's index comes before its graph's, an array before its length, and a format before
 *            its path. A negative index means "none".
 * Durations  are nanoseconds, unless their name says otherwise. A figure that was not measured is
 *            marked absent, by a `given` mask, a `has_` field or a count; it is never given as 0 or -1.
 * Memory     for recording grows with distinct ops and live threads, never with events, and stops at
 *            the context's budget.
 * Copies     of the library can share a process. Recording calls and opmeter_context_free take a
 *            context of any copy. For all else, use the copy that made the object: see opmeter_api.
 * The host   is left alone: the library starts no thread, sets no signal handler, opens no socket,
 *            prints nothing unless asked, and lets no panic out.
 */
#ifndef OPMETER_H
#define OPMETER_H

#include "opmeter/base.h"      /* statuses, errors, strings and buffers */
#include "opmeter/record.h"    /* contexts, spans, runs and passes */
#include "opmeter/telemetry.h" /* statuses and settings */
#include "opmeter/listener.h"  /* callbacks that get events as they happen */
#include "opmeter/describe.h"  /* the names, shapes and costs of ops */
#include "opmeter/tflite.h"    /* attaching to TFLite and LiteRT */
#include "opmeter/profile.h"   /* writing, loading and merging profiles */
#include "opmeter/tables.h"    /* reading a profile's rows and timeline */
#include "opmeter/formatter.h" /* TFLite's layouts, and the host's own */
#include "opmeter/diff.h"      /* comparing profiles */
#include "opmeter/cost.h"      /* modules, cost models and cost maps */
#include "opmeter/counters.h"  /* cycle counters and the machine's peaks */
#include "opmeter/api.h"       /* the function table */

#endif
