/*
 * The function table, for callers that do not link the library.
 * The rules at the top of <opmeter.h> hold for every function here.
 * SPDX-License-Identifier: Apache-2.0
 * Generated from src/ffi: change the source, then run `make header`.
 */
#ifndef OPMETER_API_H
#define OPMETER_API_H

#include "describe.h"
#include "tflite.h"
#include "profile.h"

#ifdef __cplusplus
extern "C" {
#endif

/* Named here, and defined further down or in another header. */
struct opmeter_api;

/**
 * The library's table, which is static, or NULL if the library is older than `version`. Pass
 * OPMETER_API_VERSION to insist on every field of this header's table. To work with older libraries
 * too, use <opmeter/loader.h>, which looks up this one symbol.
 */
const struct opmeter_api *opmeter_get_api(uint32_t version);

/** The version of opmeter_api that this header describes. A later version only adds fields at the end. */
#define OPMETER_API_VERSION 2

/**
 * The functions that a host or a delegate needs to record and report, each without its prefix.
 * None is NULL. Use an object only with the table that made it; a context starts with its own, which
 * opmeter_api_of in <opmeter/loader.h> gives.
 */
typedef struct opmeter_api {
  /** The size of this struct in the library's version. */
  size_t struct_size;
  /** opmeter_version. */
  const char *(*version)(void);
  /** opmeter_last_error. */
  const char *(*last_error)(void);
  /** opmeter_context_new. */
  opmeter_status (*context_new)(const struct opmeter_context_options*, struct opmeter_context**);
  /** opmeter_context_free. */
  void (*context_free)(struct opmeter_context*);
  /** opmeter_context_start. */
  void (*context_start)(struct opmeter_context*);
  /** opmeter_context_stop. */
  void (*context_stop)(struct opmeter_context*);
  /** opmeter_context_reset. */
  void (*context_reset)(struct opmeter_context*);
  /** opmeter_context_snapshot. */
  opmeter_status (*context_snapshot)(struct opmeter_context*, struct opmeter_profile**);
  /** opmeter_context_set_output. */
  opmeter_status (*context_set_output)(struct opmeter_context*, const char*, const char*);
  /** opmeter_context_set_checkpoint. */
  opmeter_status (*context_set_checkpoint)(struct opmeter_context*,
                                           const char*,
                                           const char*,
                                           uint64_t);
  /** opmeter_context_set_label. */
  opmeter_status (*context_set_label)(struct opmeter_context*, const char*, const char*);
  /** opmeter_context_describe_graph. */
  opmeter_status (*context_describe_graph)(struct opmeter_context*, const struct opmeter_graph_info*);
  /** opmeter_context_describe_op. */
  opmeter_status (*context_describe_op)(struct opmeter_context*, const struct opmeter_op_info*);
  /** opmeter_context_add_listener. */
  opmeter_status (*context_add_listener)(struct opmeter_context*,
                                         const struct opmeter_listener*,
                                         opmeter_listener_id*);
  /** opmeter_context_add_tflite_receiver. */
  opmeter_status (*context_add_tflite_receiver)(struct opmeter_context*,
                                                struct TfLiteTelemetryProfilerStruct*,
                                                opmeter_listener_id*);
  /** opmeter_context_remove_listener. */
  opmeter_status (*context_remove_listener)(struct opmeter_context*, opmeter_listener_id);
  /** opmeter_context_thread. */
  struct opmeter_thread *(*context_thread)(struct opmeter_context*);
  /** opmeter_event_begin. */
  opmeter_span (*event_begin)(struct opmeter_context*, const char*, uint32_t, int64_t, int64_t);
  /** opmeter_event_begin_n. */
  opmeter_span (*event_begin_n)(struct opmeter_context*,
                                const char*,
                                size_t,
                                uint32_t,
                                int64_t,
                                int64_t);
  /** opmeter_event_begin_child. */
  opmeter_span (*event_begin_child)(struct opmeter_context*,
                                    opmeter_span,
                                    const char*,
                                    uint32_t,
                                    int64_t,
                                    int64_t);
  /** opmeter_event_begin_child_n. */
  opmeter_span (*event_begin_child_n)(struct opmeter_context*,
                                      opmeter_span,
                                      const char*,
                                      size_t,
                                      uint32_t,
                                      int64_t,
                                      int64_t);
  /** opmeter_event_begin_id. */
  opmeter_span (*event_begin_id)(struct opmeter_context*, opmeter_event_id);
  /** opmeter_event_end. */
  void (*event_end)(struct opmeter_context*, opmeter_span);
  /** opmeter_event_end_with_metadata. */
  void (*event_end_with_metadata)(struct opmeter_context*, opmeter_span, int64_t, int64_t);
  /** opmeter_event_end_with. */
  void (*event_end_with)(struct opmeter_context*, opmeter_span, const struct opmeter_event_details*);
  /** opmeter_event_add. */
  void (*event_add)(struct opmeter_context*, const char*, uint32_t, uint64_t, int64_t, int64_t);
  /** opmeter_event_add_n. */
  void (*event_add_n)(struct opmeter_context*,
                      const char*,
                      size_t,
                      uint32_t,
                      uint64_t,
                      int64_t,
                      int64_t);
  /** opmeter_event_add_with. */
  void (*event_add_with)(struct opmeter_context*,
                         const char*,
                         uint32_t,
                         uint64_t,
                         int64_t,
                         int64_t,
                         const struct opmeter_event_details*);
  /** opmeter_event_add_with_n. */
  void (*event_add_with_n)(struct opmeter_context*,
                           const char*,
                           size_t,
                           uint32_t,
                           uint64_t,
                           int64_t,
                           int64_t,
                           const struct opmeter_event_details*);
  /** opmeter_event_register. */
  opmeter_status (*event_register)(struct opmeter_context*,
                                   const char*,
                                   uint32_t,
                                   int64_t,
                                   int64_t,
                                   opmeter_event_id*);
  /** opmeter_event_register_n. */
  opmeter_status (*event_register_n)(struct opmeter_context*,
                                     const char*,
                                     size_t,
                                     uint32_t,
                                     int64_t,
                                     int64_t,
                                     opmeter_event_id*);
  /** opmeter_thread_begin. */
  opmeter_span (*thread_begin)(struct opmeter_thread*, opmeter_event_id);
  /** opmeter_thread_end. */
  void (*thread_end)(struct opmeter_thread*, opmeter_span);
  /** opmeter_thread_next. */
  opmeter_span (*thread_next)(struct opmeter_thread*, opmeter_span, opmeter_event_id);
  /** opmeter_run_begin. */
  opmeter_span (*run_begin)(struct opmeter_context*, const char*, uint32_t);
  /** opmeter_run_begin_n. */
  opmeter_span (*run_begin_n)(struct opmeter_context*, const char*, size_t, uint32_t);
  /** opmeter_run_end. */
  void (*run_end)(struct opmeter_context*, opmeter_span);
  /** opmeter_pass_start. */
  void (*pass_start)(struct opmeter_context*, const char*);
  /** opmeter_pass_start_n. */
  void (*pass_start_n)(struct opmeter_context*, const char*, size_t);
  /** opmeter_pass_end. */
  void (*pass_end)(struct opmeter_context*, const char*);
  /** opmeter_pass_end_n. */
  void (*pass_end_n)(struct opmeter_context*, const char*, size_t);
  /** opmeter_pass_fail. */
  void (*pass_fail)(struct opmeter_context*, const char*, const char*);
  /** opmeter_pass_fail_n. */
  void (*pass_fail_n)(struct opmeter_context*, const char*, size_t, const char*, size_t);
  /** opmeter_pass_add_sizes. */
  void (*pass_add_sizes)(struct opmeter_context*, const char*, uint64_t, uint64_t);
  /** opmeter_pass_add_sizes_n. */
  void (*pass_add_sizes_n)(struct opmeter_context*, const char*, size_t, uint64_t, uint64_t);
  /** opmeter_telemetry_report_event. */
  void (*telemetry_report_event)(struct opmeter_context*, const char*, uint32_t);
  /** opmeter_telemetry_report_op_event. */
  void (*telemetry_report_op_event)(struct opmeter_context*, const char*, int64_t, int64_t, uint32_t);
  /** opmeter_telemetry_report_delegate_event. */
  void (*telemetry_report_delegate_event)(struct opmeter_context*, const char*, uint32_t, uint32_t);
  /** opmeter_telemetry_report_delegate_op_event. */
  void (*telemetry_report_delegate_op_event)(struct opmeter_context*,
                                             const char*,
                                             int64_t,
                                             int64_t,
                                             uint32_t,
                                             uint32_t);
  /** opmeter_telemetry_report_settings. */
  void (*telemetry_report_settings)(struct opmeter_context*, const char*, const void*);
  /** opmeter_telemetry_report_delegate_settings. */
  void (*telemetry_report_delegate_settings)(struct opmeter_context*,
                                             const char*,
                                             uint32_t,
                                             const void*);
  /** opmeter_telemetry_report_setting_pairs. */
  void (*telemetry_report_setting_pairs)(struct opmeter_context*,
                                         const char*,
                                         uint32_t,
                                         const struct opmeter_pair*,
                                         size_t);
  /** opmeter_tflite_profiler. */
  struct TfLiteTelemetryProfilerStruct *(*tflite_profiler)(struct opmeter_context*);
  /** opmeter_profile_write. */
  opmeter_status (*profile_write)(const struct opmeter_profile*,
                                  const char*,
                                  const struct opmeter_format_options*,
                                  const char*);
  /** opmeter_profile_write_callback. */
  opmeter_status (*profile_write_callback)(const struct opmeter_profile*,
                                           const char*,
                                           const struct opmeter_format_options*,
                                           opmeter_write_fn,
                                           void*);
  /** opmeter_profile_free. */
  void (*profile_free)(struct opmeter_profile*);
  /** opmeter_run_begin_variant. Version 2 starts here. */
  opmeter_span (*run_begin_variant)(struct opmeter_context*, const char*, const char*, uint32_t);
  /** opmeter_run_begin_variant_n. */
  opmeter_span (*run_begin_variant_n)(struct opmeter_context*,
                                      const char*,
                                      size_t,
                                      const char*,
                                      size_t,
                                      uint32_t);
  /** opmeter_track_begin. */
  opmeter_track (*track_begin)(struct opmeter_context*, const char*, const char*);
  /** opmeter_track_end. */
  void (*track_end)(struct opmeter_context*, opmeter_track);
  /** opmeter_track_switch. */
  opmeter_track (*track_switch)(struct opmeter_context*, opmeter_track);
  /** opmeter_track_add. */
  void (*track_add)(struct opmeter_context*, opmeter_track, const struct opmeter_track_event*);
  /** opmeter_run_is_sampled. */
  uint32_t (*run_is_sampled)(struct opmeter_context*, opmeter_span);
} opmeter_api;

/** How every context starts, in every version. <opmeter/inline.h> and <opmeter/loader.h> read it. */
typedef struct opmeter_context_prefix {
  /** Not 0 while the context is recording. Read it with a relaxed atomic load. */
  uint32_t enabled;
  /** Always 0. */
  uint32_t reserved;
  /** The functions of the copy of the library that made the context. */
  const struct opmeter_api *api;
} opmeter_context_prefix;

#ifdef __cplusplus
}
#endif

#endif
