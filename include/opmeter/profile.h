/*
 * Writing a profile as a report, and loading and merging profiles.
 * The rules at the top of <opmeter.h> hold for every function here.
 * SPDX-License-Identifier: Apache-2.0
 * Generated from src/ffi: change the source, then run `make header`.
 */
#ifndef OPMETER_PROFILE_H
#define OPMETER_PROFILE_H

#include "record.h"

#ifdef __cplusplus
extern "C" {
#endif

/* Named here, and defined further down or in another header. */
struct opmeter_format_options;
struct opmeter_formatter;
struct opmeter_summary_options;

/**
 * An immutable snapshot of a context, or the contents of a capture. Any number of threads may read
 * it at once, and it outlives the context that it came from.
 */
typedef struct opmeter_profile opmeter_profile;

/**
 * Takes the next `size` bytes of a report, which last only for the call. It takes all of them or
 * fails, so it returns a status and not a count: OPMETER_OK to go on.
 */
typedef opmeter_status (*opmeter_write_fn)(void *user_data, const char *bytes, size_t size);

/**
 * Writes a report to `path`, where "-" is standard output. A file is replaced whole or not at all.
 *
 * `format` is a report ("text", "short", "csv", "json", "html"), "capture", an export ("chrome",
 * "pprof", "folded", "prometheus") or one of upstream's layouts ("tflite", "tflite-short",
 * "tflite-csv", "tflite-proto", "tflite-benchmark-proto", "xla-passes", "xla-profile"). If it is NULL
 * the path's extension decides, and failing that it is "text". `options` may be NULL.
 */
opmeter_status opmeter_profile_write(const struct opmeter_profile *profile,
                                     const char *format,
                                     const struct opmeter_format_options *options,
                                     const char *path);

/**
 * As opmeter_profile_write, into a new buffer that the caller releases with opmeter_buffer_free.
 * A NULL `format` is "text".
 */
opmeter_status opmeter_profile_write_buffer(const struct opmeter_profile *profile,
                                            const char *format,
                                            const struct opmeter_format_options *options,
                                            struct opmeter_buffer **out);

/**
 * As opmeter_profile_write, in pieces to `write`, on the calling thread and before this returns.
 * A NULL `format` is "text". After a failure `write` is not called again.
 */
opmeter_status opmeter_profile_write_callback(const struct opmeter_profile *profile,
                                              const char *format,
                                              const struct opmeter_format_options *options,
                                              opmeter_write_fn write,
                                              void *user_data);

/**
 * Loads the capture at `path`: a file written in the "capture" format. The caller releases the
 * profile with opmeter_profile_free.
 *
 * A cut or damaged file gives OPMETER_ERROR_INVALID_DATA, one in a newer format version
 * OPMETER_ERROR_UNSUPPORTED, and one past the limits of size OPMETER_ERROR_LIMIT. Other tools'
 * traces are read by the `opmeter` command, which can turn them into captures.
 */
opmeter_status opmeter_profile_load(const char *path, struct opmeter_profile **out);

/** As opmeter_profile_load, from `size` bytes in memory. They are not needed after the call. */
opmeter_status opmeter_profile_load_bytes(const void *bytes,
                                          size_t size,
                                          struct opmeter_profile **out);

/**
 * Adds up `count` profiles, at least one, into a new one that the caller releases with
 * opmeter_profile_free. The inputs are unchanged and stay the caller's.
 *
 * Counts, sums and histograms are exact, and the order of the inputs makes no difference. The
 * timeline keeps a million events, from the newest processes, and counts the rest as lost.
 *
 * A sum that would take more than 640 MiB, or more memory than is free, gives OPMETER_ERROR_LIMIT.
 */
opmeter_status opmeter_profile_merge(const struct opmeter_profile *const *profiles,
                                     size_t count,
                                     struct opmeter_profile **out);

/** Releases a profile, and with it every string that was read from it. */
void opmeter_profile_free(struct opmeter_profile *profile);

/** Sort by self time over all calls, largest first. The default. */
#define OPMETER_SORT_SELF 0

/** Sort by time over all calls, children included, largest first. */
#define OPMETER_SORT_TOTAL 1

/** Sort by the mean time of a call, largest first. */
#define OPMETER_SORT_MEAN 2

/** Sort by the 99th percentile, largest first. */
#define OPMETER_SORT_P99 3

/** Sort by the slowest call, largest first. */
#define OPMETER_SORT_MAX 4

/** Sort by the number of calls, largest first. */
#define OPMETER_SORT_COUNT 5

/** Sort by name, in byte order. */
#define OPMETER_SORT_NAME 6

/** Sort in the order in which the rows first ran. */
#define OPMETER_SORT_ORDER 7

/** Sort by FLOPs over all calls, largest first. */
#define OPMETER_SORT_FLOPS 8

/** Sort by bytes accessed over all calls, largest first. */
#define OPMETER_SORT_BYTES 9

/** Sort by the mean memory figure, largest first. */
#define OPMETER_SORT_MEMORY 10

/** Sort by time above the roofline's optimum, largest first. */
#define OPMETER_SORT_EXCESS 11

/**
 * Sort by the median time of a call, largest first, which stalls hardly move. Groups are sorted by the
 * time that their rows' medians add up to.
 */
#define OPMETER_SORT_P50 12

/** One row for each op. The default. */
#define OPMETER_GROUP_OP 0

/** One row for each type of op, span or pass. */
#define OPMETER_GROUP_TYPE 1

/** One row for the ops of each graph. */
#define OPMETER_GROUP_GRAPH 2

/** One row for the ops of each layer. */
#define OPMETER_GROUP_LAYER 3

/**
 * What a report shows. Filters apply before grouping and leave shares and totals as they are.
 * "text", "short", "csv", "json" and "html" sort, group and limit their rows. The exports take the
 * filters. Upstream's layouts take `model`, and "xla-profile" `graph` too. "capture" keeps everything.
 */
typedef struct opmeter_format_options {
  /** `sizeof(opmeter_format_options)`. */
  size_t struct_size;
  /** An OPMETER_SORT_ value. */
  uint32_t sort;
  /** An OPMETER_GROUP_ value. */
  uint32_t group;
  /** The most rows in each table. 0 is the format's default, and SIZE_MAX is all. */
  size_t limit;
  /** The OPMETER_PHASE_ value to show, in a format that shows one phase at a time. */
  uint32_t phase;
  /** Keeps the rows whose OPMETER_EVENT_ kind is in this mask. 0 keeps all. */
  uint32_t kinds;
  /** If given, keeps the rows whose name, type or layer contains it, in either ASCII case. */
  struct opmeter_str filter;
  /** If given, keeps this model alone. An empty string is the unnamed model. */
  struct opmeter_str model;
  /** Not 0 to let `text` and `short` use terminal colours. */
  uint32_t color;
  /** Not 0 to keep `graph` alone. */
  uint32_t has_graph;
  /** The index of the graph to keep, if `has_graph` is set. */
  int64_t graph;
  /** The options of the `tflite` formats. May be NULL. */
  const struct opmeter_summary_options *summary;
  /**
   * The host's own formatter for the `tflite` formats. May be NULL. With one, a call that names
   * no format writes "tflite", whatever the path.
   */
  const struct opmeter_formatter *formatter;
} opmeter_format_options;

#ifdef __cplusplus
}
#endif

#endif
