/*
 * Comparing two sets of profiles.
 * The rules at the top of <opmeter.h> hold for every function here.
 * SPDX-License-Identifier: Apache-2.0
 * Generated from src/ffi: change the source, then run `make header`.
 */
#ifndef OPMETER_DIFF_H
#define OPMETER_DIFF_H

#include "tables.h"

#ifdef __cplusplus
extern "C" {
#endif

/* Named here, and defined further down or in another header. */
struct opmeter_change;
struct opmeter_diff_options;
struct opmeter_diff_summary;

/** What changed between two sets of profiles. It is immutable, and outlives the profiles. */
typedef struct opmeter_diff opmeter_diff;

/**
 * Compares the profiles from before a change with those from after it, as `opmeter diff` does. The
 * caller releases the result with opmeter_diff_free. `options` may be NULL.
 *
 * Each side needs at least one profile. Noise is measured between the profiles of a side, so do not
 * merge them first, and give three or more, each from its own process.
 *
 * A side that recorded nothing in the phase, or has nothing in common with the other, gives
 * OPMETER_ERROR_INVALID_ARGUMENT. Too many different rows, or too little free memory, gives
 * OPMETER_ERROR_LIMIT.
 */
opmeter_status opmeter_diff_new(const struct opmeter_profile *const *base_profiles,
                                size_t base_count,
                                const struct opmeter_profile *const *new_profiles,
                                size_t new_count,
                                const struct opmeter_diff_options *options,
                                struct opmeter_diff **out);

/** Releases a diff, and with it every string that was read from it. */
void opmeter_diff_free(struct opmeter_diff *diff);

/**
 * Writes a diff to `path`, where "-" is standard output. A file is replaced whole or not at all.
 *
 * `format` is "text" or "json". If it is NULL the path's extension decides, and failing that it is
 * "text". Of `options`, which may be NULL, `limit` and `color` apply.
 */
opmeter_status opmeter_diff_write(const struct opmeter_diff *diff,
                                  const char *format,
                                  const struct opmeter_format_options *options,
                                  const char *path);

/**
 * As opmeter_diff_write, into a new buffer that the caller releases with opmeter_buffer_free.
 * A NULL `format` is "text".
 */
opmeter_status opmeter_diff_write_buffer(const struct opmeter_diff *diff,
                                         const char *format,
                                         const struct opmeter_format_options *options,
                                         struct opmeter_buffer **out);

/** Gives the overall verdict, and the sizes of the diff's tables. */
opmeter_status opmeter_diff_get_summary(const struct opmeter_diff *diff,
                                        struct opmeter_diff_summary *out);

/**
 * Gives one row. The largest change beyond drift comes first, whatever its sign, but changes that noise
 * explains come after all others. An index past the end gives OPMETER_ERROR_NOT_FOUND.
 */
opmeter_status opmeter_diff_get_change(const struct opmeter_diff *diff,
                                       size_t index,
                                       struct opmeter_change *out);

/**
 * Gives the total of one model and variant: the time of its runs, or the sum of its rows if it has no
 * runs. Each device has a total of its own, which is the sum of its rows. An index past the
 * end gives OPMETER_ERROR_NOT_FOUND.
 */
opmeter_status opmeter_diff_get_total(const struct opmeter_diff *diff,
                                      size_t index,
                                      struct opmeter_change *out);

/** The change is within the threshold, as measured or with drift taken out. */
#define OPMETER_VERDICT_UNCHANGED 1

/** Slower, by more than the threshold and more than noise. For a whole diff, also a new failure. */
#define OPMETER_VERDICT_REGRESSION 2

/** Faster, by more than the threshold and more than noise. */
#define OPMETER_VERDICT_IMPROVEMENT 3

/** Noise or drift could explain the change, or there is too little data to judge. */
#define OPMETER_VERDICT_INCONCLUSIVE 4

/** Only the new profiles have the row. */
#define OPMETER_VERDICT_ADDED 5

/** Only the base profiles have the row. */
#define OPMETER_VERDICT_REMOVED 6

/** The outcome of a comparison. The "json" format also lists its new failures and its notes. */
typedef struct opmeter_diff_summary {
  /** `sizeof(opmeter_diff_summary)`. */
  size_t struct_size;
  /** An OPMETER_VERDICT_ value, other than added and removed. */
  uint32_t verdict;
  /** Not 0 if the sides share enough rows for `drift` to be known. */
  uint32_t has_drift;
  /** The change that the host's rows have in common, as a fraction: 0.1 is 10% slower. */
  double drift;
  /** The number of rows for opmeter_diff_get_change. */
  size_t change_count;
  /** The number of totals for opmeter_diff_get_total. */
  size_t total_count;
  /** How many distinct failures the new profiles have that none of the base's has. */
  size_t new_failure_count;
} opmeter_diff_summary;

/**
 * How one row's self time, or one model's total time, changed. Its strings last until the diff is
 * freed.
 */
typedef struct opmeter_change {
  /** `sizeof(opmeter_change)`. */
  size_t struct_size;
  /**
   * Which row it is in the new profiles, if they have it. Of a total's,
   * only the phase and the model have a meaning.
   */
  struct opmeter_identity id;
  /** An OPMETER_VERDICT_ value. */
  uint32_t verdict;
  /** Not 0 if the times are per run. Otherwise they are for a profile as long as the base's. */
  uint32_t is_per_run;
  /** Not 0 if the times leave out stalls, and 0 if they are means. It is the same throughout a diff. */
  uint32_t is_typical;
  /** Not 0 if `noise` is known, which takes three profiles in all. */
  uint32_t has_noise;
  /** The median over the base profiles, or 0 if they lack the row. */
  double base_ns;
  /** The median over the new profiles, or 0 if they lack the row. */
  double new_ns;
  /** The time lost, or gained if negative. For a row, drift has been taken out. */
  double change_ns;
  /** The same as a fraction of `base_ns`. Means nothing if `base_ns` is 0, or one side lacks the row. */
  double change;
  /** The size of the largest `change` in that direction that noise could explain. */
  double noise;
  /** The variant of its runs. Empty for none. */
  struct opmeter_str variant;
  /** Where it ran. Empty for the host. */
  struct opmeter_str device;
} opmeter_change;

/** How profiles are compared. */
typedef struct opmeter_diff_options {
  /** `sizeof(opmeter_diff_options)`. */
  size_t struct_size;
  /** The smallest change that counts, as a fraction. 0 is the default, 0.05. */
  double threshold;
  /**
   * The largest change common to all rows that is put down to the machine, as a fraction. 0 is
   * the default, 0.25. It is never less than `threshold`.
   */
  double max_drift;
  /** The OPMETER_PHASE_ value to compare. */
  uint32_t phase;
  /** Must be 0. */
  uint32_t reserved;
} opmeter_diff_options;

#ifdef __cplusplus
}
#endif

#endif
