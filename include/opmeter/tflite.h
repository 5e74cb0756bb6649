/*
 * Attaching to TFLite and LiteRT, by their telemetry table or as a delegate.
 * The rules at the top of <opmeter.h> hold for every function here.
 * SPDX-License-Identifier: Apache-2.0
 * Generated from src/ffi: change the source, then run `make header`.
 */
#ifndef OPMETER_TFLITE_H
#define OPMETER_TFLITE_H

#include "listener.h"

#ifdef __cplusplus
extern "C" {
#endif

/* Named here, and defined further down or in another header. */
struct TfLiteDelegate;
struct TfLiteTelemetryProfilerStruct;
struct opmeter_tflite_delegate_options;

/**
 * The table to pass to TfLiteInterpreterOptionsSetTelemetryProfiler. The context owns it and must
 * outlive the interpreters; any number of them may share it. NULL for a NULL context.
 *
 * Bracket each invoke with opmeter_run_begin and opmeter_run_end. TFLite gives XNNPACK's partitions
 * no span here, so they are named "partition 0" and up within their graph, and have no wall time.
 * It names no op for a failure, which is put down to the last node that ran.
 */
struct TfLiteTelemetryProfilerStruct *opmeter_tflite_profiler(struct opmeter_context *context);

/**
 * Adds an existing TFLite telemetry receiver as a listener. It gets what TFLite would pass it, with
 * durations in whole microseconds. The caller keeps the table, which must last until it is removed
 * with opmeter_context_remove_listener or the context is freed. NULL callbacks are skipped, and
 * `out` may be NULL.
 */
opmeter_status opmeter_context_add_tflite_receiver(struct opmeter_context *context,
                                                   struct TfLiteTelemetryProfilerStruct *receiver,
                                                   opmeter_listener_id *out);

/**
 * Makes a delegate for TFLite 2.14 or later that takes over no node, but records each of them in
 * `context` with its name, shapes and cost. Each invoke becomes a run. Add it to an interpreter
 * before XNNPACK, or XNNPACK's operators are not timed one by one. Any number of interpreters, on
 * any threads, may share it. If it has to leave something out, the labels of the profile say so
 * under `litert_warning_N`. `options` may be NULL.
 *
 * The caller releases it with opmeter_tflite_delegate_free. Until then, using one of its interpreters
 * uses the context; deleting one does not.
 */
opmeter_status opmeter_tflite_delegate_new(struct opmeter_context *context,
                                           const struct opmeter_tflite_delegate_options *options,
                                           struct TfLiteDelegate **out);

/**
 * Releases a delegate from opmeter_tflite_delegate_new. Its interpreters may be deleted before or
 * after; those that are left run unprofiled. None of them may be in use during the call.
 */
void opmeter_tflite_delegate_free(struct TfLiteDelegate *delegate);

/** Options for opmeter_tflite_delegate_new. */
typedef struct opmeter_tflite_delegate_options {
  /** `sizeof(opmeter_tflite_delegate_options)`. */
  size_t struct_size;
  /**
   * The model's name in reports. The default is that of its `.tflite` file, or else a checksum
   * of its nodes. An interpreter continues the rows of a deleted one of the same model. Any
   * other of that name in the context becomes NAME#2, NAME#3 and so on.
   */
  struct opmeter_str model;
  /**
   * How many of each interpreter's first invokes of a signature and input shape are warm-up. The
   * default is 1; negative is none.
   */
  int32_t warmup_runs;
  /**
   * 1 to time other delegates' partitions only as a whole, which costs less. The default, 0, also
   * records the operators that they report.
   */
  uint32_t no_inner_events;
} opmeter_tflite_delegate_options;

#ifdef __cplusplus
}
#endif

#endif
