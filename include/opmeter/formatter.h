/*
 * The options of TFLite's layouts, and formatters of the host's own.
 * The rules at the top of <opmeter.h> hold for every function here.
 * SPDX-License-Identifier: Apache-2.0
 * Generated from src/ffi: change the source, then run `make header`.
 */
#ifndef OPMETER_FORMATTER_H
#define OPMETER_FORMATTER_H

#include "profile.h"

#ifdef __cplusplus
extern "C" {
#endif

/* Named here, and defined further down or in another header. */
struct opmeter_summary_node;
struct opmeter_summary_section;
struct opmeter_summary_stat;

/**
 * The input and the output of one call of a formatter's callback: the sections of one phase, and
 * the report so far. It and every string read from it last until the callback returns, and are
 * for one thread at a time.
 */
typedef struct opmeter_summary opmeter_summary;

/**
 * Reads back the defaults of one of the `tflite` formats; only `as_benchmark` is left 0. A NULL
 * `format` gives those of a plain StatSummarizerOptions, where the memory table and the summary
 * are on. Set `out->struct_size` first.
 */
opmeter_status opmeter_summary_options_get_defaults(const char *format,
                                                    struct opmeter_summary_options *out);

/** The number of sections, which is at least 1; 0 for NULL. */
size_t opmeter_summary_section_count(const struct opmeter_summary *summary);

/**
 * Reads the section at `index`, counted from 0. For each model, variant and device come its
 * subgraphs in order, then its delegate internals if it has any. Set `out->struct_size` first.
 */
opmeter_status opmeter_summary_get_section(const struct opmeter_summary *summary,
                                           size_t index,
                                           struct opmeter_summary_section *out);

/** Reads the node at `index` in the run order of a section. Set `out->struct_size` first. */
opmeter_status opmeter_summary_get_node(const struct opmeter_summary *summary,
                                        size_t section,
                                        size_t index,
                                        struct opmeter_summary_node *out);

/** Appends `size` bytes to the report. If this fails, so does the report. */
opmeter_status opmeter_summary_append(struct opmeter_summary *summary,
                                      const char *data,
                                      size_t size);

/** Gives the report that the format would write without a formatter, as a subclass calls its base. */
opmeter_status opmeter_summary_get_default_report(const struct opmeter_summary *summary,
                                                  struct opmeter_str *out);

/** Makes the report fail, whatever the callback returns, with `message` in opmeter_last_error(). */
opmeter_status opmeter_summary_fail(struct opmeter_summary *summary, const char *message);

/** Leaves a summary option at its default. */
#define OPMETER_SUMMARY_DEFAULT 0

/** Turns a summary option on. */
#define OPMETER_SUMMARY_ON 1

/** Turns a summary option off. */
#define OPMETER_SUMMARY_OFF 2

/** The limit of a table that shows every row, as does any other negative number. */
#define OPMETER_SUMMARY_ALL_ROWS -1

/**
 * What the `tflite` formats show: TFLite's StatSummarizerOptions. A field left 0 has the format's
 * default, so a switch is OPMETER_SUMMARY_ON or OPMETER_SUMMARY_OFF, and "no limit" is
 * OPMETER_SUMMARY_ALL_ROWS. The protobuf formats always hold every node.
 */
typedef struct opmeter_summary_options {
  /** `sizeof(opmeter_summary_options)`. */
  size_t struct_size;
  /** The table "Run Order". On by default. */
  uint32_t show_run_order;
  /** Its number of rows. All by default. */
  int32_t run_order_limit;
  /** The table "Top by Computation Time". On by default. */
  uint32_t show_time;
  /** Its number of rows. 10 by default. */
  int32_t time_limit;
  /** The table "Top by Memory Use". Off by default. */
  uint32_t show_memory;
  /** Its number of rows. 10 by default. */
  int32_t memory_limit;
  /** The table "Summary by node type". On by default. */
  uint32_t show_type;
  /** A copy of the short summary after the tables. Off by default, since each section ends with one. */
  uint32_t show_summary;
  /** Tables as CSV. On by default for `tflite-csv` only. */
  uint32_t format_as_csv;
  /**
   * On: a benchmark's file, with a report for the initialization and one for the regular runs, each
   * under its heading. Off: the phase of the format options alone, with no heading. By default, on
   * if that is the steady state and the initialization phase has events.
   * The protobuf formats ignore it.
   */
  uint32_t as_benchmark;
} opmeter_summary_options;

/**
 * A formatter of the host's own, like a subclass of TFLite's ProfileSummaryFormatter. Passed in the
 * format options, it stands in for the built-in one of the `tflite` formats; others ignore it.
 *
 * The callbacks run on the calling thread before that call returns, and may call the library. One
 * that is NULL keeps the built-in behaviour. If one fails, nothing is written.
 */
typedef struct opmeter_formatter {
  /** `sizeof(opmeter_formatter)`. */
  size_t struct_size;
  /** The first argument of each callback. The host owns it. */
  void *user_data;
  /**
   * Appends the full report to `summary`, like GetOutputString. A benchmark's file takes one call
   * for each of its reports, and leaves out the heading of an empty one.
   */
  opmeter_status (*write_output)(void *user_data, struct opmeter_summary *summary);
  /** The same for the format `tflite-short`, like GetShortSummary. */
  opmeter_status (*write_short_summary)(void *user_data, struct opmeter_summary *summary);
  /**
   * Changes `options`, which come filled with the format's defaults, like GetStatSummarizerOptions.
   * Summary options in the format options win over these.
   */
  opmeter_status (*get_options)(void *user_data, struct opmeter_summary_options *options);
} opmeter_formatter;

/** Samples of nanoseconds or of bytes: TFLite's Stat. The rest has no meaning while `count` is 0. */
typedef struct opmeter_summary_stat {
  /** The number of samples. */
  uint64_t count;
  /** The earliest sample. */
  int64_t first;
  /** The newest sample. */
  int64_t last;
  /** The smallest sample. */
  int64_t min;
  /** The largest sample. */
  int64_t max;
  /** Their sum, which saturates. */
  int64_t sum;
  /** Their mean. */
  double mean;
  /** Their population standard deviation. */
  double stddev;
} opmeter_summary_stat;

/** A subgraph, or a model's delegate internals: what TFLite keeps in one StatsCalculator. */
typedef struct opmeter_summary_section {
  /** `sizeof(opmeter_summary_section)`. */
  size_t struct_size;
  /** Empty if the host named no model. */
  struct opmeter_str model;
  /** An OPMETER_PHASE_ value, the same for every section of a summary. */
  uint32_t phase;
  /** 1 for delegate internals, 0 for a subgraph. */
  uint32_t is_delegate;
  /** The subgraph's index; negative for delegate internals and for events that named no graph. */
  int64_t graph_index;
  /** The subgraph's name, or empty. */
  struct opmeter_str graph_name;
  /** The number of nodes. */
  size_t node_count;
  /** One sample per run. */
  struct opmeter_summary_stat run_total_ns;
  /** One sample per run that the host gave a memory figure for. */
  struct opmeter_summary_stat run_memory_bytes;
  /** The tables that the options ask for: StatsCalculator's GetOutputString. */
  struct opmeter_str output;
  /** StatsCalculator's GetShortSummary. */
  struct opmeter_str short_summary;
  /** The variant of the runs, or empty. Each variant of a model has its own sections. */
  struct opmeter_str variant;
  /** Empty for the host. A device has its own sections, in which all its events are one run. */
  struct opmeter_str device;
} opmeter_summary_section;

/** One node of a section: TFLite's StatsCalculator::Detail. */
typedef struct opmeter_summary_node {
  /** `sizeof(opmeter_summary_node)`. */
  size_t struct_size;
  /** The name in TFLite's tables, such as "[logits]:7". */
  struct opmeter_str name;
  /** The type in TFLite's tables. */
  struct opmeter_str node_type;
  /** How many samples, of any section, came before its first in that run. */
  uint64_t run_order;
  /** One sample per call. */
  struct opmeter_summary_stat time_ns;
  /** One sample per call; 0 for a call that had no memory figure, as in TFLite. */
  struct opmeter_summary_stat memory_bytes;
} opmeter_summary_node;

#ifdef __cplusplus
}
#endif

#endif
