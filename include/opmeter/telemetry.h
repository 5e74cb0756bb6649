/*
 * Recording statuses and settings.
 * The rules at the top of <opmeter.h> hold for every function here.
 * SPDX-License-Identifier: Apache-2.0
 * Generated from src/ffi: change the source, then run `make header`.
 */
#ifndef OPMETER_TELEMETRY_H
#define OPMETER_TELEMETRY_H

#include "record.h"

#ifdef __cplusplus
extern "C" {
#endif

/**
 * Counts a status of the interpreter: an OPMETER_CODE_ value, not an opmeter_status. For a name with
 * a length, this call and the next three are opmeter_event_add_n with a telemetry kind and a status word.
 */
void opmeter_telemetry_report_event(struct opmeter_context *context,
                                    const char *name,
                                    uint32_t status);

/** Counts a status of the interpreter about one op. A failure also shows in that op's row. */
void opmeter_telemetry_report_op_event(struct opmeter_context *context,
                                       const char *name,
                                       int64_t op_index,
                                       int64_t graph_index,
                                       uint32_t status);

/** Counts a status of a delegate. `source` is an OPMETER_SOURCE_ value, and `code` the delegate's own. */
void opmeter_telemetry_report_delegate_event(struct opmeter_context *context,
                                             const char *name,
                                             uint32_t source,
                                             uint32_t code);

/** Counts a status of a delegate about one op. A failure also shows in that op's row. */
void opmeter_telemetry_report_delegate_op_event(struct opmeter_context *context,
                                                const char *name,
                                                int64_t op_index,
                                                int64_t graph_index,
                                                uint32_t source,
                                                uint32_t code);

/**
 * Passes the interpreter's `settings` pointer, which may be NULL, to the listeners. The library
 * never reads it, and the profile keeps nothing of it.
 */
void opmeter_telemetry_report_settings(struct opmeter_context *context,
                                       const char *name,
                                       const void *settings);

/** opmeter_telemetry_report_settings, for a delegate. */
void opmeter_telemetry_report_delegate_settings(struct opmeter_context *context,
                                                const char *name,
                                                uint32_t source,
                                                const void *settings);

/**
 * Reports settings as keys and values. Listeners get them, and the profile keeps the newest value
 * for each name, source and key.
 */
void opmeter_telemetry_report_setting_pairs(struct opmeter_context *context,
                                            const char *name,
                                            uint32_t source,
                                            const struct opmeter_pair *pairs,
                                            size_t pair_count);

/**
 * Nobody in particular. The sources have TFLite's values, and others pass through unchecked.
 * A status word is `(uint64_t)source << 32 | code`, and any code but 0 is a failure.
 */
#define OPMETER_SOURCE_UNKNOWN 0

/** The interpreter, whose codes are the OPMETER_CODE_ values. */
#define OPMETER_SOURCE_INTERPRETER 1

/** A third party's delegate, which by convention starts its event names with its own. */
#define OPMETER_SOURCE_CUSTOM_DELEGATE 2

/** The GPU delegate. */
#define OPMETER_SOURCE_GPU 3

/** The NNAPI delegate. */
#define OPMETER_SOURCE_NNAPI 4

/** The Hexagon delegate. */
#define OPMETER_SOURCE_HEXAGON 5

/** The XNNPACK delegate. */
#define OPMETER_SOURCE_XNNPACK 6

/** The Core ML delegate. */
#define OPMETER_SOURCE_COREML 7

/** Success. The interpreter's codes have the values of TfLiteStatus. */
#define OPMETER_CODE_OK 0

/** A failure in the runtime. */
#define OPMETER_CODE_ERROR 1

/** A failure in a delegate. */
#define OPMETER_CODE_DELEGATE_ERROR 2

/** A delegate does not suit the runtime or the model. */
#define OPMETER_CODE_APPLICATION_ERROR 3

/** A delegate's stored data is missing. */
#define OPMETER_CODE_DELEGATE_DATA_NOT_FOUND 4

/** A delegate's data could not be stored. */
#define OPMETER_CODE_DELEGATE_DATA_WRITE_ERROR 5

/** A delegate's stored data could not be read. */
#define OPMETER_CODE_DELEGATE_DATA_READ_ERROR 6

/** The model has ops that the runtime lacks. */
#define OPMETER_CODE_UNRESOLVED_OPS 7

/** The user stopped the run. */
#define OPMETER_CODE_CANCELLED 8

/** An output's shape is not known before the run. */
#define OPMETER_CODE_OUTPUT_SHAPE_NOT_KNOWN 9

#ifdef __cplusplus
}
#endif

#endif
