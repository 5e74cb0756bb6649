/*
 * The idle table, whose functions do nothing. <opmeter/loader.h> gives it when there is no library,
 * and takes from it the functions that an older library lacks. Not an interface.
 * SPDX-License-Identifier: Apache-2.0
 */
#ifndef OPMETER_DETAIL_ABSENT_H
#define OPMETER_DETAIL_ABSENT_H

#include <opmeter/inline.h>

/* The fields of opmeter_api, in order. The header tests do not compile if one is missing. */
#define OPMETER_FUNCTIONS_(X, VOID, SPAN, STATUS) \
    X(version, const char *, return "", (void)) \
    X(last_error, const char *, return "the opmeter library is not loaded", (void)) \
    STATUS(context_new, (const opmeter_context_options *a, opmeter_context **b)) \
    VOID(context_free, (opmeter_context *a)) \
    VOID(context_start, (opmeter_context *a)) \
    VOID(context_stop, (opmeter_context *a)) \
    VOID(context_reset, (opmeter_context *a)) \
    STATUS(context_snapshot, (opmeter_context *a, opmeter_profile **b)) \
    STATUS(context_set_output, (opmeter_context *a, const char *b, const char *c)) \
    STATUS(context_set_checkpoint, (opmeter_context *a, const char *b, const char *c, uint64_t \
        d)) \
    STATUS(context_set_label, (opmeter_context *a, const char *b, const char *c)) \
    STATUS(context_describe_graph, (opmeter_context *a, const opmeter_graph_info *b)) \
    STATUS(context_describe_op, (opmeter_context *a, const opmeter_op_info *b)) \
    STATUS(context_add_listener, (opmeter_context *a, const opmeter_listener *b, \
        opmeter_listener_id *c)) \
    STATUS(context_add_tflite_receiver, (opmeter_context *a, struct \
        TfLiteTelemetryProfilerStruct *b, opmeter_listener_id *c)) \
    STATUS(context_remove_listener, (opmeter_context *a, opmeter_listener_id b)) \
    X(context_thread, opmeter_thread *, return OPMETER_NULL_, (opmeter_context *a)) \
    SPAN(event_begin, (opmeter_context *a, const char *b, uint32_t c, int64_t d, int64_t e)) \
    SPAN(event_begin_n, (opmeter_context *a, const char *b, size_t c, uint32_t d, int64_t e, \
        int64_t f)) \
    SPAN(event_begin_child, (opmeter_context *a, opmeter_span b, const char *c, uint32_t d, \
        int64_t e, int64_t f)) \
    SPAN(event_begin_child_n, (opmeter_context *a, opmeter_span b, const char *c, size_t d, \
        uint32_t e, int64_t f, int64_t g)) \
    SPAN(event_begin_id, (opmeter_context *a, opmeter_event_id b)) \
    VOID(event_end, (opmeter_context *a, opmeter_span b)) \
    VOID(event_end_with_metadata, (opmeter_context *a, opmeter_span b, int64_t c, int64_t d)) \
    VOID(event_end_with, (opmeter_context *a, opmeter_span b, const opmeter_event_details *c)) \
    VOID(event_add, (opmeter_context *a, const char *b, uint32_t c, uint64_t d, int64_t e, \
        int64_t f)) \
    VOID(event_add_n, (opmeter_context *a, const char *b, size_t c, uint32_t d, uint64_t e, \
        int64_t f, int64_t g)) \
    VOID(event_add_with, (opmeter_context *a, const char *b, uint32_t c, uint64_t d, int64_t e, \
        int64_t f, const opmeter_event_details *g)) \
    VOID(event_add_with_n, (opmeter_context *a, const char *b, size_t c, uint32_t d, uint64_t e, \
        int64_t f, int64_t g, const opmeter_event_details *h)) \
    STATUS(event_register, (opmeter_context *a, const char *b, uint32_t c, int64_t d, int64_t e, \
        opmeter_event_id *f)) \
    STATUS(event_register_n, (opmeter_context *a, const char *b, size_t c, uint32_t d, int64_t \
        e, int64_t f, opmeter_event_id *g)) \
    SPAN(thread_begin, (opmeter_thread *a, opmeter_event_id b)) \
    VOID(thread_end, (opmeter_thread *a, opmeter_span b)) \
    SPAN(thread_next, (opmeter_thread *a, opmeter_span b, opmeter_event_id c)) \
    SPAN(run_begin, (opmeter_context *a, const char *b, uint32_t c)) \
    SPAN(run_begin_n, (opmeter_context *a, const char *b, size_t c, uint32_t d)) \
    VOID(run_end, (opmeter_context *a, opmeter_span b)) \
    VOID(pass_start, (opmeter_context *a, const char *b)) \
    VOID(pass_start_n, (opmeter_context *a, const char *b, size_t c)) \
    VOID(pass_end, (opmeter_context *a, const char *b)) \
    VOID(pass_end_n, (opmeter_context *a, const char *b, size_t c)) \
    VOID(pass_fail, (opmeter_context *a, const char *b, const char *c)) \
    VOID(pass_fail_n, (opmeter_context *a, const char *b, size_t c, const char *d, size_t e)) \
    VOID(pass_add_sizes, (opmeter_context *a, const char *b, uint64_t c, uint64_t d)) \
    VOID(pass_add_sizes_n, (opmeter_context *a, const char *b, size_t c, uint64_t d, uint64_t \
        e)) \
    VOID(telemetry_report_event, (opmeter_context *a, const char *b, uint32_t c)) \
    VOID(telemetry_report_op_event, (opmeter_context *a, const char *b, int64_t c, int64_t d, \
        uint32_t e)) \
    VOID(telemetry_report_delegate_event, (opmeter_context *a, const char *b, uint32_t c, \
        uint32_t d)) \
    VOID(telemetry_report_delegate_op_event, (opmeter_context *a, const char *b, int64_t c, \
        int64_t d, uint32_t e, uint32_t f)) \
    VOID(telemetry_report_settings, (opmeter_context *a, const char *b, const void *c)) \
    VOID(telemetry_report_delegate_settings, (opmeter_context *a, const char *b, uint32_t c, \
        const void *d)) \
    VOID(telemetry_report_setting_pairs, (opmeter_context *a, const char *b, uint32_t c, const \
        opmeter_pair *d, size_t e)) \
    X(tflite_profiler, struct TfLiteTelemetryProfilerStruct *, return OPMETER_NULL_, \
        (opmeter_context *a)) \
    STATUS(profile_write, (const opmeter_profile *a, const char *b, const \
        opmeter_format_options *c, const char *d)) \
    STATUS(profile_write_callback, (const opmeter_profile *a, const char *b, const \
        opmeter_format_options *c, opmeter_write_fn d, void *e)) \
    VOID(profile_free, (opmeter_profile *a)) \
    SPAN(run_begin_variant, (opmeter_context *a, const char *b, const char *c, uint32_t d)) \
    SPAN(run_begin_variant_n, (opmeter_context *a, const char *b, size_t c, const char *d, \
        size_t e, uint32_t f)) \
    X(track_begin, opmeter_track, return 0, (opmeter_context *a, const char *b, const char *c)) \
    VOID(track_end, (opmeter_context *a, opmeter_track b)) \
    X(track_switch, opmeter_track, return 0, (opmeter_context *a, opmeter_track b)) \
    VOID(track_add, (opmeter_context *a, opmeter_track b, const opmeter_track_event *c)) \
    X(run_is_sampled, uint32_t, return 0, (opmeter_context *a, opmeter_span b))

#define OPMETER_STUB_(name, type, body, parameters) \
    static inline type opmeter_absent_##name##_ parameters { body; }
#define OPMETER_VOID_STUB_(name, parameters) OPMETER_STUB_(name, void, return, parameters)
#define OPMETER_SPAN_STUB_(name, parameters) OPMETER_STUB_(name, opmeter_span, return 0, parameters)
#define OPMETER_STATUS_STUB_(name, parameters) \
    OPMETER_STUB_(name, opmeter_status, return OPMETER_ERROR_NOT_FOUND, parameters)
#define OPMETER_ENTRY_(name, ...) opmeter_absent_##name##_,

#pragma GCC diagnostic push
#pragma GCC diagnostic ignored "-Wunused-parameter"
#pragma GCC diagnostic ignored "-Wshadow"
OPMETER_FUNCTIONS_(OPMETER_STUB_, OPMETER_VOID_STUB_, OPMETER_SPAN_STUB_, OPMETER_STATUS_STUB_)
#pragma GCC diagnostic pop

/* Static in C++ too: an inline function's table would be a symbol that makes dlclose do nothing. */
static inline const opmeter_api *opmeter_absent_api_(void) {
    static const opmeter_api api = {
        0, OPMETER_FUNCTIONS_(OPMETER_ENTRY_, OPMETER_ENTRY_, OPMETER_ENTRY_, OPMETER_ENTRY_)};
    return &api;
}

#endif
