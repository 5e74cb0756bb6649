/*
 * Reading a profile's rows, details, runs, telemetry, losses, timeline and open spans.
 * The rules at the top of <opmeter.h> hold for every function here.
 * SPDX-License-Identifier: Apache-2.0
 * Generated from src/ffi: change the source, then run `make header`.
 */
#ifndef OPMETER_TABLES_H
#define OPMETER_TABLES_H

#include "profile.h"

#ifdef __cplusplus
extern "C" {
#endif

/* Named here, and defined further down or in another header. */
struct opmeter_detail_entry;
struct opmeter_identity;
struct opmeter_loss_entry;
struct opmeter_open_span_entry;
struct opmeter_row;
struct opmeter_run_entry;
struct opmeter_setting_entry;
struct opmeter_telemetry_entry;
struct opmeter_thread_entry;
struct opmeter_timeline_entry;
struct opmeter_timing;

/**
 * Gives the number of entries in an OPMETER_TABLE_ table. Each table has an `opmeter_profile_get_`
 * call, which takes constant time after its first use and gives OPMETER_ERROR_NOT_FOUND for an
 * index past the end.
 */
opmeter_status opmeter_profile_count(const struct opmeter_profile *profile,
                                     uint32_t table,
                                     size_t *out);

/** Reads one entry of OPMETER_TABLE_TELEMETRY. Set `out->struct_size` first. */
opmeter_status opmeter_profile_get_telemetry(const struct opmeter_profile *profile,
                                             size_t index,
                                             struct opmeter_telemetry_entry *out);

/** Reads one entry of OPMETER_TABLE_SETTINGS. Set `out->struct_size` first. */
opmeter_status opmeter_profile_get_setting(const struct opmeter_profile *profile,
                                           size_t index,
                                           struct opmeter_setting_entry *out);

/** Reads one entry of OPMETER_TABLE_LOSSES. Set `out->struct_size` first. */
opmeter_status opmeter_profile_get_loss(const struct opmeter_profile *profile,
                                        size_t index,
                                        struct opmeter_loss_entry *out);

/** Reads one entry of OPMETER_TABLE_ROWS. Set `out->struct_size` first. */
opmeter_status opmeter_profile_get_row(const struct opmeter_profile *profile,
                                       size_t index,
                                       struct opmeter_row *out);

/** Reads one entry of OPMETER_TABLE_DETAILS. Set `out->struct_size` first. */
opmeter_status opmeter_profile_get_detail(const struct opmeter_profile *profile,
                                          size_t index,
                                          struct opmeter_detail_entry *out);

/** Reads one entry of OPMETER_TABLE_RUNS. Set `out->struct_size` first. */
opmeter_status opmeter_profile_get_run(const struct opmeter_profile *profile,
                                       size_t index,
                                       struct opmeter_run_entry *out);

/** Reads one entry of OPMETER_TABLE_TIMELINE. Set `out->struct_size` first. */
opmeter_status opmeter_profile_get_event(const struct opmeter_profile *profile,
                                         size_t index,
                                         struct opmeter_timeline_entry *out);

/** Reads one entry of OPMETER_TABLE_OPEN_SPANS. Set `out->struct_size` first. */
opmeter_status opmeter_profile_get_open_span(const struct opmeter_profile *profile,
                                             size_t index,
                                             struct opmeter_open_span_entry *out);

/** Reads one entry of OPMETER_TABLE_THREADS. Set `out->struct_size` first. */
opmeter_status opmeter_profile_get_thread(const struct opmeter_profile *profile,
                                          size_t index,
                                          struct opmeter_thread_entry *out);

/** Ops, spans and passes, by phase (steady state first), model, variant, device, kind, graph, parent and index. */
#define OPMETER_TABLE_ROWS 1

/** Runs, by model, variant and phase. */
#define OPMETER_TABLE_RUNS 2

/** Telemetry counts, by model, name, source, code, graph and op. */
#define OPMETER_TABLE_TELEMETRY 3

/** Settings that were given as keys and values. */
#define OPMETER_TABLE_SETTINGS 4

/** The causes of misuse or loss whose count is not 0. */
#define OPMETER_TABLE_LOSSES 5

/** The events that the timeline kept, by thread and then in the order they began. */
#define OPMETER_TABLE_TIMELINE 6

/** The threads and tracks that recorded. */
#define OPMETER_TABLE_THREADS 7

/** The details of each row, by row and then by text, with "(other)" last. */
#define OPMETER_TABLE_DETAILS 8

/** The spans and runs that had not ended, by thread and then oldest first. */
#define OPMETER_TABLE_OPEN_SPANS 9

/** A span that began at `time_ns` and took `duration_ns`. */
#define OPMETER_EXTENT_SPAN 1

/** A `duration_ns` that the host measured, and added at `time_ns`. */
#define OPMETER_EXTENT_ADDED 2

/** A span that began at `time_ns` and was still open. */
#define OPMETER_EXTENT_OPEN 3

/** A `source` and `code` reported at `time_ns`. A pass that fails gives source 0 and code 1. */
#define OPMETER_EXTENT_STATUS 4

/**
 * What identifies a row, the same in every process, together with the `variant` and `device` of the struct
 * that holds it. Its strings last until the profile is freed.
 */
typedef struct opmeter_identity {
  /** An OPMETER_PHASE_ value. */
  uint32_t phase;
  /** An OPMETER_EVENT_ kind. */
  uint32_t kind;
  /** Empty if the host named no model. */
  struct opmeter_str model;
  /** The graph's index, or -1. */
  int64_t graph;
  /** The op index of the delegate partition that it ran in, or -1. */
  int64_t parent;
  /** The name of that partition, if it has no index; otherwise absent. */
  struct opmeter_str parent_name;
  /** The op's index, or -1. */
  int64_t index;
  /** The op's type, or the name of a span or pass. */
  struct opmeter_str op_type;
  /** The op's name, or its type if it has none. */
  struct opmeter_str name;
} opmeter_identity;

/** The durations of calls or runs. If `count` is 0, the other fields mean nothing. */
typedef struct opmeter_timing {
  /** How many there were. */
  uint64_t count;
  /** Their time, children included. A call inside another of the same row counts once. */
  uint64_t total_ns;
  /** The earliest. */
  uint64_t first_ns;
  /** The latest. */
  uint64_t last_ns;
  /** The shortest. */
  uint64_t min_ns;
  /** The longest. */
  uint64_t max_ns;
  /** The median, within 2%. */
  uint64_t p50_ns;
  /** The 90th percentile, within 2%. */
  uint64_t p90_ns;
  /** The 99th percentile, within 2%. */
  uint64_t p99_ns;
  /** The mean. */
  double mean_ns;
  /** The population standard deviation. */
  double stddev_ns;
} opmeter_timing;

/** The statistics of one op, span or pass in one phase. */
typedef struct opmeter_row {
  /** `sizeof(opmeter_row)`. */
  size_t struct_size;
  /** Which op, span or pass it is. */
  struct opmeter_identity id;
  /** The durations of its calls. */
  struct opmeter_timing time;
  /** The time during which it was the innermost open span of its thread. */
  uint64_t self_ns;
  /** How much longer than `time.total_ns` it may have taken, where a clock or a trace only bounds it. */
  uint64_t uncertain_ns;
  /** How many failures were reported for it, in sampled runs or not. So it may exceed `time.count`. */
  uint64_t failure_count;
  /** The name of its most frequent failure; absent if there was none. */
  struct opmeter_str failure;
  /** OPMETER_GIVEN_ bits for those of `flops` and `bytes` that are known. */
  uint64_t given;
  /** The FLOPs of one call: the mean, if calls differ. */
  uint64_t flops;
  /** The bytes that one call reads and writes: the mean, if calls differ. */
  uint64_t bytes;
  /** How many calls came with a memory figure. If 0, the next two fields mean nothing. */
  uint64_t memory_count;
  /** The mean of those figures. */
  double memory_mean_bytes;
  /** The largest of them. */
  int64_t memory_max_bytes;
  /** How many calls of a pass gave IR sizes. If 0, the next two fields mean nothing. */
  uint64_t sized_count;
  /** The sum of the sizes before those calls. */
  uint64_t size_before;
  /** The sum of the sizes after them. */
  uint64_t size_after;
  /** The variant of its run. Empty for none. */
  struct opmeter_str variant;
  /** Where it ran. Empty for the host. Do not add the times of a device to those of the host. */
  struct opmeter_str device;
  /** The time of its children on other threads. */
  uint64_t worker_ns;
  /** Over how many other threads that was spread. 0 if it had no workers. */
  uint64_t worker_threads;
  /** The part of `self_ns` that is in another row's `worker_ns`. */
  uint64_t helping_ns;
} opmeter_row;

/** The calls of one row that had one detail. */
typedef struct opmeter_detail_entry {
  /** `sizeof(opmeter_detail_entry)`. */
  size_t struct_size;
  /** An index into OPMETER_TABLE_ROWS. */
  size_t row;
  /** The text, or "(other)" for those that the row had no room to name. It lasts until the profile is freed. */
  struct opmeter_str detail;
  /** How many calls there were. */
  uint64_t count;
  /** Their time, children included. */
  uint64_t total_ns;
  /** Their self time. */
  uint64_t self_ns;
  /** Not 0 if some of its calls may be in "(other)", so that the figures are lower bounds. */
  uint64_t is_partial;
} opmeter_detail_entry;

/**
 * The runs of one variant of a model in one phase. `attributed_ns + unattributed_ns - overlap_ns` is the time
 * of those that were sampled.
 */
typedef struct opmeter_run_entry {
  /** `sizeof(opmeter_run_entry)`. */
  size_t struct_size;
  /** Empty if the host named no model. It lasts until the profile is freed. */
  struct opmeter_str model;
  /** An OPMETER_PHASE_ value. */
  uint32_t phase;
  /** The wall time of the runs. */
  struct opmeter_timing time;
  /** The self times of the spans in the runs, on the threads that made the runs. */
  uint64_t attributed_ns;
  /** The time that those threads spent in no span. */
  uint64_t unattributed_ns;
  /** By how much added durations exceeded their run, as work on another device can. */
  uint64_t overlap_ns;
  /** Empty for none. It lasts until the profile is freed. */
  struct opmeter_str variant;
  /** The time of the runs' children on other threads. It is not in `attributed_ns`. */
  uint64_t worker_ns;
  /** Over how many other threads that was spread. 0 if they had no workers. */
  uint64_t worker_threads;
  /**
   * How many of the runs had their ops measured: all, without an overhead budget. Rows hold only those
   * runs, so divide by this for a figure per run.
   */
  uint64_t sampled_count;
  /** The part of `time.total_ns` that the other runs took. */
  uint64_t unsampled_ns;
} opmeter_run_entry;

/** How often one status was reported, over all phases. Its strings last until the profile is freed. */
typedef struct opmeter_telemetry_entry {
  /** `sizeof(opmeter_telemetry_entry)`. */
  size_t struct_size;
  /** Empty if the host named no model. */
  struct opmeter_str model;
  /** The event's name. */
  struct opmeter_str name;
  /** Who reported it: the high half of the status word. */
  uint32_t source;
  /** The low half of the status word. Anything but 0 is a failure. */
  uint32_t code;
  /** The graph's index, or -1. */
  int64_t graph;
  /** The op's index, or -1. */
  int64_t index;
  /** How often it was reported. */
  uint64_t count;
} opmeter_telemetry_entry;

/** The newest value of one setting. Its strings last until the profile is freed. */
typedef struct opmeter_setting_entry {
  /** `sizeof(opmeter_setting_entry)`. */
  size_t struct_size;
  /** The name of the report that carried it. */
  struct opmeter_str name;
  /** Who reported it. */
  uint32_t source;
  /** The setting's key. */
  struct opmeter_str key;
  /** Its value. */
  struct opmeter_str value;
} opmeter_setting_entry;

/** The count of one cause of misuse or loss. */
typedef struct opmeter_loss_entry {
  /** `sizeof(opmeter_loss_entry)`. */
  size_t struct_size;
  /** Its key in `json`, such as "stray_end". It lasts until the profile is freed. */
  struct opmeter_str cause;
  /** How often it happened. */
  uint64_t count;
} opmeter_loss_entry;

/** One event of the timeline. */
typedef struct opmeter_timeline_entry {
  /** `sizeof(opmeter_timeline_entry)`. */
  size_t struct_size;
  /** The op, span, pass, run or telemetry event that it belongs to. */
  struct opmeter_identity id;
  /** An index into OPMETER_TABLE_THREADS. */
  uint32_t thread;
  /** An OPMETER_EXTENT_ value, which says which of the next four fields mean something. */
  uint32_t extent;
  /** On the clock of the context that recorded it. */
  uint64_t time_ns;
  /** How long it took. */
  uint64_t duration_ns;
  /** Who reported the status. */
  uint32_t source;
  /** The status code. Anything but 0 is a failure. */
  uint32_t code;
  /** Not 0 if the span was ended with metadata. */
  uint32_t has_metadata;
  /** The two values that it was ended with. */
  int64_t metadata[2];
  /** The variant of its run. Empty for none. */
  struct opmeter_str variant;
  /** Where it ran. Empty for the host. */
  struct opmeter_str device;
} opmeter_timeline_entry;

/** A span or a run that had not ended when the profile was made. */
typedef struct opmeter_open_span_entry {
  /** `sizeof(opmeter_open_span_entry)`. */
  size_t struct_size;
  /** Which op, span, pass or run it is. */
  struct opmeter_identity id;
  /** The variant of its run. Empty for none. */
  struct opmeter_str variant;
  /** Where it ran. Empty for the host. */
  struct opmeter_str device;
  /** An index into OPMETER_TABLE_THREADS. */
  uint32_t thread;
  /** For how long it had been open. */
  uint64_t elapsed_ns;
  /** Not 0 if that is only a lower bound, as it is in the live file of a host that has ended. */
  uint64_t is_lower_bound;
} opmeter_open_span_entry;

/** One thread or track that recorded. The three times are as in opmeter_run_entry, over its sampled runs. */
typedef struct opmeter_thread_entry {
  /** `sizeof(opmeter_thread_entry)`. */
  size_t struct_size;
  /** The operating system's id of its process. */
  uint64_t process_id;
  /**
   * The operating system's id, or 0 for the entry that sums threads which have exited. A track has a
   * number that no thread of its process has.
   */
  uint64_t thread_id;
  /** Its name, which may be empty. It lasts until the profile is freed. */
  struct opmeter_str name;
  /** The self times of the spans in its runs. */
  uint64_t attributed_ns;
  /** The time of its runs that it spent in no span. */
  uint64_t unattributed_ns;
  /** By how much added durations exceeded its runs. */
  uint64_t overlap_ns;
  /** Not 0 for a track. */
  uint64_t is_track;
  /** Where a track's work ran. Empty for the host. */
  struct opmeter_str device;
} opmeter_thread_entry;

#ifdef __cplusplus
}
#endif

#endif
