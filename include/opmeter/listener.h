/*
 * Callbacks that get events as they happen.
 * The rules at the top of <opmeter.h> hold for every function here.
 * SPDX-License-Identifier: Apache-2.0
 * Generated from src/ffi: change the source, then run `make header`.
 */
#ifndef OPMETER_LISTENER_H
#define OPMETER_LISTENER_H

#include "telemetry.h"

#ifdef __cplusplus
extern "C" {
#endif

/* Named here, and defined further down or in another header. */
struct opmeter_event;
struct opmeter_listener;
struct opmeter_settings;

/** Stands for a listener of one context. Never 0, and never used twice. */
typedef uint64_t opmeter_listener_id;

/**
 * Adds a listener, after those already there. The struct is copied; its callbacks and `user_data`
 * must last until it is finalized. `out` may be NULL if it is never to be removed. On failure the
 * finalizer is not called.
 */
opmeter_status opmeter_context_add_listener(struct opmeter_context *context,
                                            const struct opmeter_listener *listener,
                                            opmeter_listener_id *out);

/**
 * Removes a listener and finalizes it. It gets no ends for the spans that are still open.
 *
 * This waits for the callbacks that other threads are in, so do not hold a lock that they need.
 * From inside a callback it returns at once, and the finalizer runs when that callback has returned.
 */
opmeter_status opmeter_context_remove_listener(struct opmeter_context *context,
                                               opmeter_listener_id listener);

/** An event, as a listener gets it. It and what it points to last until the callback returns. */
typedef struct opmeter_event {
  /** The size of this struct in the library's version. */
  size_t struct_size;
  /** The op's type, the name of a pass or report, or the model of a run. A NUL follows it. */
  struct opmeter_str name;
  /** As the host gave it; -1 where the call has none. */
  int64_t op_index;
  /** As the host gave it; where the call has none, 0 for a status, as in TFLite, and otherwise -1. */
  int64_t graph_index;
  /** An OPMETER_EVENT_ value. */
  uint32_t kind;
  /** For `on_status` and `on_settings`: an OPMETER_SOURCE_ value. */
  uint32_t source;
} opmeter_event;

/** Settings, as a listener gets them. It and what it points to last until the callback returns. */
typedef struct opmeter_settings {
  /** The size of this struct in the library's version. */
  size_t struct_size;
  /** The reporter's own pointer, or NULL. */
  const void *data;
  /** The settings that were given as keys and values. */
  const struct opmeter_pair *pairs;
  /** How many there are. */
  size_t pair_count;
} opmeter_settings;

/**
 * Callbacks that get events as they happen, on the thread that records them, so they must be
 * thread-safe. Any may be NULL.
 *
 * They may call the library, but not free the context. Events that they cause are recorded, but
 * not passed to listeners.
 */
typedef struct opmeter_listener {
  /** `sizeof(opmeter_listener)`. */
  size_t struct_size;
  /** Passed to every callback. */
  void *user_data;
  /** A mask of the OPMETER_EVENT_ kinds to hear; 0 for all. */
  uint32_t kinds;
  /** A span, pass or run is about to begin. Returns any value, which `on_end` gets. */
  uint64_t (*on_begin)(void *user_data, const struct opmeter_event *event);
  /**
   * It has ended. Only called if the listener was there at its begin, and at most once.
   * `metadata` is NULL, or the two values that it was ended with.
   */
  void (*on_end)(void *user_data, uint64_t handle, const int64_t *metadata);
  /** An event that the host timed. */
  void (*on_add)(void *user_data, const struct opmeter_event *event, uint64_t duration_ns);
  /** A telemetry status. */
  void (*on_status)(void *user_data, const struct opmeter_event *event, uint32_t code);
  /** A report of settings. */
  void (*on_settings)(void *user_data,
                      const struct opmeter_event *event,
                      const struct opmeter_settings *settings);
  /**
   * Called once, after the last callback: when the listener is removed or the context is freed.
   * In the second case it must not use the context.
   */
  void (*finalize)(void *user_data);
} opmeter_listener;

#ifdef __cplusplus
}
#endif

#endif
