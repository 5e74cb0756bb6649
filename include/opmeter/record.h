/*
 * Contexts, and recording spans, runs and passes in them.
 * The rules at the top of <opmeter.h> hold for every function here.
 * SPDX-License-Identifier: Apache-2.0
 * Generated from src/ffi: change the source, then run `make header`.
 */
#ifndef OPMETER_RECORD_H
#define OPMETER_RECORD_H

#include "base.h"

#ifdef __cplusplus
extern "C" {
#endif

/* Named here, and defined further down or in another header. */
struct opmeter_context_options;
struct opmeter_event_details;
struct opmeter_profile;
struct opmeter_track_event;

/** Everything that one profiler records. A process may have any number of them. */
typedef struct opmeter_context opmeter_context;

/** One thread's way into one context: the cheapest way to record. The context owns it. */
typedef struct opmeter_thread opmeter_thread;

/**
 * A host's clock, in nanoseconds from any origin. It is called on the threads that record, until
 * the context is freed, and must not call opmeter.
 */
typedef uint64_t (*opmeter_clock_fn)(void *user_data);

/**
 * Stands for an open span of one context, on any thread. 0 means "not recorded". No value is used
 * twice, so a late or repeated end is counted and changes nothing.
 */
typedef uint64_t opmeter_span;

/** A type, kind and indices that were registered with one context. Never 0. */
typedef uint32_t opmeter_event_id;

/**
 * Stands for a track of one context: a sequence of work that is not a thread, such as a coroutine, a
 * request or a GPU's stream. It has its own open spans. 0 means "none". No value is used twice.
 */
typedef uint64_t opmeter_track;

/**
 * Makes a context, which by default is already recording. `options` may be NULL. The caller releases
 * it with opmeter_context_free.
 *
 * In a forked child, a context starts again with nothing measured, and works as before.
 */
opmeter_status opmeter_context_new(const struct opmeter_context_options *options,
                                   struct opmeter_context **out);

/**
 * Writes the context's output if it has one, runs its listeners' finalizers, and releases it. No
 * call on it may be running, but the threads that used it may live on.
 */
void opmeter_context_free(struct opmeter_context *context);

/** Resumes recording. A recording call. */
void opmeter_context_start(struct opmeter_context *context);

/**
 * Pauses recording, for listeners too. Spans that are open are still recorded when they end.
 * A recording call.
 */
void opmeter_context_stop(struct opmeter_context *context);

/**
 * Forgets everything that was measured, and leaves out the spans that are open. Ids, descriptions,
 * labels, peaks, settings, listeners and outputs stay, and so does the memory that they and the rows
 * took. It neither starts nor stops recording. A recording call.
 */
void opmeter_context_reset(struct opmeter_context *context);

/**
 * Makes a profile of everything recorded so far, while other threads go on recording. Spans that
 * are still open are in its timeline, and are counted, but have no statistics yet. The caller
 * releases it with opmeter_profile_free.
 */
opmeter_status opmeter_context_snapshot(struct opmeter_context *context,
                                        struct opmeter_profile **out);

/**
 * Has a report written when the context is freed, or at exit if it never is. A failure then is
 * printed on standard error; a path that cannot be written fails now. A second call replaces the first.
 *
 * `format` and `path` are as for opmeter_profile_write, and `%p` in the path is the process id. A
 * forked child of a path without one puts its id before the extension, and so never replaces its
 * parent's file. With a NULL `path` the variables OPMETER_OUTPUT and, for a NULL `format`,
 * OPMETER_FORMAT apply; without those, "text" goes to standard error.
 */
opmeter_status opmeter_context_set_output(struct opmeter_context *context,
                                          const char *format,
                                          const char *path);

/**
 * Has a report written whenever a run or an outermost pass ends, at most once per `interval_ns`,
 * so that a killed process leaves a whole, recent file. The thread that ends the run writes it. Once
 * one is a second overdue, the end of any pass will do.
 * A failure then is counted as a loss; a path that cannot be written fails now.
 *
 * `format` and `path` are as for opmeter_context_set_output, but a NULL `path` turns checkpoints off.
 */
opmeter_status opmeter_context_set_checkpoint(struct opmeter_context *context,
                                              const char *format,
                                              const char *path,
                                              uint64_t interval_ns);

/**
 * Begins a span inside the calling thread's innermost open one. `type` is the op's type, such as
 * "CONV_2D", and `kind` an OPMETER_EVENT_ value.
 */
opmeter_span opmeter_event_begin(struct opmeter_context *context,
                                 const char *type,
                                 uint32_t kind,
                                 int64_t op_index,
                                 int64_t graph_index);

/** opmeter_event_begin, with a length. */
opmeter_span opmeter_event_begin_n(struct opmeter_context *context,
                                   const char *type,
                                   size_t type_size,
                                   uint32_t kind,
                                   int64_t op_index,
                                   int64_t graph_index);

/**
 * Begins a span as a child of `parent`, a span, pass or run that is open on any thread or track. The
 * child takes its model, variant, phase, partition and call path from there. With a `parent` of 0 this
 * is opmeter_event_begin.
 *
 * A parent on another thread keeps its self time, and gets the child's time as its worker time. A
 * child there with its parent's own type, kind and indices is a shard of it, which adds no call and no
 * cost. So is such a child of an op on the op's own thread.
 */
opmeter_span opmeter_event_begin_child(struct opmeter_context *context,
                                       opmeter_span parent,
                                       const char *type,
                                       uint32_t kind,
                                       int64_t op_index,
                                       int64_t graph_index);

/** opmeter_event_begin_child, with a length. */
opmeter_span opmeter_event_begin_child_n(struct opmeter_context *context,
                                         opmeter_span parent,
                                         const char *type,
                                         size_t type_size,
                                         uint32_t kind,
                                         int64_t op_index,
                                         int64_t graph_index);

/** Ends a span. Spans may end in any order, and on any thread. */
void opmeter_event_end(struct opmeter_context *context, opmeter_span span);

/** Ends a span, with two values for listeners and the timeline. Its row stays the one it began with. */
void opmeter_event_end_with_metadata(struct opmeter_context *context,
                                     opmeter_span span,
                                     int64_t metadata1,
                                     int64_t metadata2);

/** Ends a span or a run, with a memory figure or other details. `details` may be NULL. */
void opmeter_event_end_with(struct opmeter_context *context,
                            opmeter_span span,
                            const struct opmeter_event_details *details);

/**
 * Adds an event that the host timed, as a child of the innermost open span. As in TFLite, the two
 * telemetry kinds take a status word in place of the duration, the runtime kind has no duration,
 * and the settings kinds cannot be added.
 */
void opmeter_event_add(struct opmeter_context *context,
                       const char *type,
                       uint32_t kind,
                       uint64_t duration_ns,
                       int64_t op_index,
                       int64_t graph_index);

/** opmeter_event_add, with a length. */
void opmeter_event_add_n(struct opmeter_context *context,
                         const char *type,
                         size_t type_size,
                         uint32_t kind,
                         uint64_t duration_ns,
                         int64_t op_index,
                         int64_t graph_index);

/** opmeter_event_add, with a memory figure or other details. `details` may be NULL. */
void opmeter_event_add_with(struct opmeter_context *context,
                            const char *type,
                            uint32_t kind,
                            uint64_t duration_ns,
                            int64_t op_index,
                            int64_t graph_index,
                            const struct opmeter_event_details *details);

/** opmeter_event_add_with, with a length. */
void opmeter_event_add_with_n(struct opmeter_context *context,
                              const char *type,
                              size_t type_size,
                              uint32_t kind,
                              uint64_t duration_ns,
                              int64_t op_index,
                              int64_t graph_index,
                              const struct opmeter_event_details *details);

/**
 * Gives an id for a type, kind and indices, which saves comparing the type at each begin. The same
 * arguments give the same id, and it works on every thread until the context is freed.
 */
opmeter_status opmeter_event_register(struct opmeter_context *context,
                                      const char *type,
                                      uint32_t kind,
                                      int64_t op_index,
                                      int64_t graph_index,
                                      opmeter_event_id *out);

/** opmeter_event_register, with a length. */
opmeter_status opmeter_event_register_n(struct opmeter_context *context,
                                        const char *type,
                                        size_t type_size,
                                        uint32_t kind,
                                        int64_t op_index,
                                        int64_t graph_index,
                                        opmeter_event_id *out);

/** opmeter_event_begin, for a registered id. Both lead to the same row. */
opmeter_span opmeter_event_begin_id(struct opmeter_context *context, opmeter_event_id id);

/**
 * The calling thread's handle, which lasts until the context is freed. On another thread it is
 * slower but still right. NULL for a NULL context, for one that another copy of the library made,
 * and if there is no memory; the `opmeter_thread_` calls then do nothing.
 */
struct opmeter_thread *opmeter_context_thread(struct opmeter_context *context);

/** opmeter_event_begin_id, through a handle. */
opmeter_span opmeter_thread_begin(struct opmeter_thread *thread, opmeter_event_id id);

/** opmeter_event_end, through a handle. */
void opmeter_thread_end(struct opmeter_thread *thread, opmeter_span span);

/**
 * Ends `span` and begins a span of `id`, on one reading of the clock. With a `span` of 0 it only
 * begins, so a loop over ops needs no first step of its own.
 */
opmeter_span opmeter_thread_next(struct opmeter_thread *thread,
                                 opmeter_span span,
                                 opmeter_event_id id);

/**
 * Begins a run on the calling thread. Runs may overlap, on one thread too, and end on any. The events
 * inside it belong to its `model` and its `phase`, an OPMETER_PHASE_ value. A host with one model
 * passes NULL. A run begun while the context is stopped is not counted, but still needs its end.
 */
opmeter_span opmeter_run_begin(struct opmeter_context *context,
                               const char *model,
                               uint32_t phase);

/** opmeter_run_begin, with a length. */
opmeter_span opmeter_run_begin_n(struct opmeter_context *context,
                                 const char *model,
                                 size_t model_size,
                                 uint32_t phase);

/**
 * opmeter_run_begin, for one `variant` of the model, such as "prefill" or an input shape. Each variant
 * has its own rows and run statistics, so there should be few. NULL or "" is no variant.
 */
opmeter_span opmeter_run_begin_variant(struct opmeter_context *context,
                                       const char *model,
                                       const char *variant,
                                       uint32_t phase);

/** opmeter_run_begin_variant, with lengths. */
opmeter_span opmeter_run_begin_variant_n(struct opmeter_context *context,
                                         const char *model,
                                         size_t model_size,
                                         const char *variant,
                                         size_t variant_size,
                                         uint32_t phase);

/** Ends a run. To give it a total or a memory figure, end it with opmeter_event_end_with instead. */
void opmeter_run_end(struct opmeter_context *context, opmeter_span run);

/**
 * Whether the ops of an open run are being measured: 1 unless an overhead budget has left them out, or
 * `run` is 0. In a run that is not sampled the event calls record nothing, so a host may skip them.
 * Statuses still count. Any open span of the run will do in its place. A recording call.
 */
uint32_t opmeter_run_is_sampled(struct opmeter_context *context,
                                opmeter_span run);

/** Starts a pass on the calling thread, which must also end it. Passes may nest and recurse. */
void opmeter_pass_start(struct opmeter_context *context, const char *name);

/** opmeter_pass_start, with a length. */
void opmeter_pass_start_n(struct opmeter_context *context, const char *name, size_t name_size);

/**
 * Ends the calling thread's innermost open pass of this name. If that is not its innermost open
 * pass, or there is none, a mismatch is counted; passes inside it stay open, but take in no later event.
 */
void opmeter_pass_end(struct opmeter_context *context,
                      const char *name);

/** opmeter_pass_end, with a length. */
void opmeter_pass_end_n(struct opmeter_context *context, const char *name, size_t name_size);

/**
 * Ends a pass that failed, in place of opmeter_pass_end. Its failures are counted by `error`, so
 * give a code's name rather than a message that differs each time.
 */
void opmeter_pass_fail(struct opmeter_context *context, const char *name, const char *error);

/** opmeter_pass_fail, with lengths. */
void opmeter_pass_fail_n(struct opmeter_context *context,
                         const char *name,
                         size_t name_size,
                         const char *error,
                         size_t error_size);

/**
 * Gives the size of the IR before and after one call of a pass, in the host's own unit. Call it
 * just after the pass has ended, so that measuring the size is not part of the pass's time.
 */
void opmeter_pass_add_sizes(struct opmeter_context *context,
                            const char *name,
                            uint64_t before,
                            uint64_t after);

/** opmeter_pass_add_sizes, with a length. */
void opmeter_pass_add_sizes_n(struct opmeter_context *context,
                              const char *name,
                              size_t name_size,
                              uint64_t before,
                              uint64_t after);

/**
 * Gives the number of pass calls that have ended or failed, in every model and phase: XLA's
 * GetPassesSize. A NULL context has had 0. It costs as much as a snapshot.
 */
opmeter_status opmeter_context_count_passes(struct opmeter_context *context, uint64_t *out);

/**
 * Makes a track. Reports show the first 43 bytes of its `name`, which need not be unique. `device`
 * says where its work runs, such as "GPU:0", or is NULL for the host. A device's rows are apart from
 * the host's, and its time is never added to the host's or taken from it.
 */
opmeter_track opmeter_track_begin(struct opmeter_context *context,
                                  const char *name,
                                  const char *device);

/**
 * Ends a track that no other thread is on. What it recorded stays, and its memory goes to the next
 * track. Spans that it left open can still be ended. If the calling thread is on it, that leaves it.
 */
void opmeter_track_end(struct opmeter_context *context,
                       opmeter_track track);

/**
 * Has the calling thread record on `track` in place of itself, or on itself again for 0. Returns the
 * track that it was on. One thread at a time can be on a track: any other stays on itself, and
 * that is counted as misuse. A listener cannot switch.
 *
 * A track's open spans go on counting time while no thread is on it. The time that a thread spends on
 * tracks is taken out of the self time of its own open span.
 */
opmeter_track opmeter_track_switch(struct opmeter_context *context,
                                   opmeter_track track);

/**
 * Adds a finished event to a track, from any thread. Add a track's events in the order that they
 * began, or in the order that they ended: one that lies inside another is then taken out of that one's
 * self time. Events that run side by side belong on different tracks.
 *
 * Under an overhead budget, add an event that names its run only if opmeter_run_is_sampled said so of it.
 */
void opmeter_track_add(struct opmeter_context *context,
                       opmeter_track track,
                       const struct opmeter_track_event *event);

/** A full timeline drops its oldest events. */
#define OPMETER_TIMELINE_NEWEST 0

/** A full timeline drops new events. */
#define OPMETER_TIMELINE_OLDEST 1

/** No timeline is kept. */
#define OPMETER_TIMELINE_OFF 2

/** The processor's cycle counter where it can be trusted, or else the system's clock. */
#define OPMETER_CLOCK_AUTO 0

/** The system's monotonic clock, which costs more to read. */
#define OPMETER_CLOCK_SYSTEM 1

/** Any span that is not an op. The kinds up to 256 have the values of TFLite's event types. */
#define OPMETER_EVENT_DEFAULT 1

/** An op of a graph, or a delegate's partition of it. */
#define OPMETER_EVENT_OP 2

/** An op inside a delegate, by the delegate's own index. It is a child of the innermost open op. */
#define OPMETER_EVENT_DELEGATE_OP 4

/** The same, but TFLite's layouts list it in place of its partition. */
#define OPMETER_EVENT_DELEGATE_PROFILED_OP 8

/** Runtime instrumentation. Its two "indices" are statuses, which only listeners get. */
#define OPMETER_EVENT_RUNTIME 16

/** A status from the interpreter. */
#define OPMETER_EVENT_TELEMETRY 32

/** The interpreter's settings. */
#define OPMETER_EVENT_SETTINGS 64

/** A status from a delegate. */
#define OPMETER_EVENT_DELEGATE_TELEMETRY 128

/** A delegate's settings. */
#define OPMETER_EVENT_DELEGATE_SETTINGS 256

/**
 * A pass. Beginning a span of this kind, with both indices -1, is opmeter_pass_start, but gives the
 * pass's span: to be the parent of its workers, or to be ended with a detail. A pass cannot be added
 * or registered.
 */
#define OPMETER_EVENT_PASS 65536

/** A run, as listeners and profiles show it. The event calls do not take this kind. */
#define OPMETER_EVENT_RUN 131072

/** In a `given` mask: `memory_bytes` holds a figure. */
#define OPMETER_GIVEN_MEMORY 1

/** In a `given` mask: `flops` holds a figure. */
#define OPMETER_GIVEN_FLOPS 2

/** In a `given` mask: `bytes` holds a figure. */
#define OPMETER_GIVEN_BYTES 4

/** In a `given` mask: `transcendentals` holds a figure. */
#define OPMETER_GIVEN_TRANSCENDENTALS 8

/** In a `given` mask: `optimal_seconds` holds a figure. */
#define OPMETER_GIVEN_OPTIMAL_SECONDS 16

/** In a `given` mask: `total_ns` holds a figure. */
#define OPMETER_GIVEN_TOTAL 32

/** In a `given` mask: `tokens` holds a figure. */
#define OPMETER_GIVEN_TOKENS 64

/** In a `given` mask: `overhead_ns` holds a figure. */
#define OPMETER_GIVEN_OVERHEAD 128

/** The phase that reports lead with. Events outside any run are in it too. */
#define OPMETER_PHASE_STEADY 0

/** The first runs, while caches and lazy set-up make them unlike the rest. */
#define OPMETER_PHASE_WARMUP 1

/** Loading and preparing a model. */
#define OPMETER_PHASE_INIT 2

/** Options for opmeter_context_new. */
typedef struct opmeter_context_options {
  /** `sizeof(opmeter_context_options)`. */
  size_t struct_size;
  /**
   * The most bytes that recording may allocate: 256 MiB by default, and 128 KiB at least. Events
   * of ops that do not fit go to rows named "(overflow)". Snapshots are not part of it.
   */
  size_t memory_budget;
  /**
   * Events in each thread's timeline, at 24 bytes each. One timeline may take half of the budget.
   * By default 16384, or fewer in a small budget.
   */
  size_t timeline_capacity;
  /** An OPMETER_TIMELINE_ value. The statistics are exact whichever it is. */
  uint32_t timeline_mode;
  /** An OPMETER_CLOCK_ value. */
  uint32_t clock;
  /** If not NULL, the clock to use instead. */
  opmeter_clock_fn now_ns;
  /** The `user_data` of `now_ns`. */
  void *clock_data;
  /** If not 0, nothing is recorded until opmeter_context_start. */
  uint32_t start_stopped;
  /**
   * If not 0, each span and pass gets a memory figure: by how much the peak resident size of the
   * whole process grew while it was open. That costs two system calls, outside the span's time.
   */
  uint32_t process_memory;
  /**
   * If not 0, an overhead budget: by how many percent recording may slow the runs down. Every run is
   * still timed and every status counted, but ops are only measured in a random sample of the runs.
   * See opmeter_run_is_sampled. 100 is no limit. If it is 0, the variable OPMETER_OVERHEAD applies.
   */
  double overhead_percent;
  /**
   * If not NULL, the path of a live file, which `opmeter top` and `opmeter report` can read while the
   * process runs or after it has died. `%p` is the process id. It is best put on a memory file
   * system, and must not be truncated while it is in use. If it is NULL, the variable OPMETER_LIVE applies.
   */
  const char *live_path;
} opmeter_context_options;

/** What a host knows about one call of an op, or one run, besides its time. */
typedef struct opmeter_event_details {
  /** `sizeof(opmeter_event_details)`. */
  size_t struct_size;
  /** OPMETER_GIVEN_ bits for the fields below that hold a figure. */
  uint64_t given;
  /** The memory that it used, by the host's own definition. */
  int64_t memory_bytes;
  /** Its arithmetic, for an op whose shapes change from call to call. */
  uint64_t flops;
  /** The bytes that it read and wrote. */
  uint64_t bytes;
  /** For a run: the total that TFLite's layouts take shares of, in place of the sum of its ops. */
  uint64_t total_ns;
  /**
   * What this call of a span or pass worked on, such as a function, a file or the input shapes. It
   * needs no bit in `given`. The row stays whole, and also lists its 256 costliest details. Only the
   * first 1024 bytes count. A run takes none: it has a variant for that.
   */
  struct opmeter_str detail;
  /** For a run, sampled or not: how many tokens it handled. */
  uint64_t tokens;
  /**
   * For a sampled run: an estimate of the time that the host's own instrumentation took for it, beyond
   * the calls to opmeter. An overhead budget pays for it, and the profile's overhead includes it.
   */
  uint64_t overhead_ns;
} opmeter_event_details;

/** An event that the host timed, for opmeter_track_add. */
typedef struct opmeter_track_event {
  /** `sizeof(opmeter_track_event)`. */
  size_t struct_size;
  /** Its type, such as the kernel's name. */
  struct opmeter_str op_type;
  /** OPMETER_EVENT_DEFAULT, or one of the three kinds of op. */
  uint32_t kind;
  /** An OPMETER_PHASE_ value. See `model`. */
  uint32_t phase;
  /** As for opmeter_event_begin. */
  int64_t op_index;
  /** As for opmeter_event_begin. */
  int64_t graph_index;
  /** When it began, on the context's clock: the host's own, or else CLOCK_MONOTONIC. */
  uint64_t start_ns;
  /** How long it took. */
  uint64_t duration_ns;
  /**
   * The model that it belongs to. If this, `variant` and `phase` are all left zero, it takes them
   * from the calling thread's run. Give them for an event that is only known after its run.
   */
  struct opmeter_str model;
  /** See `model`. */
  struct opmeter_str variant;
  /** May be NULL. */
  const struct opmeter_event_details *details;
} opmeter_track_event;

#ifdef __cplusplus
}
#endif

#endif
