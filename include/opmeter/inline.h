/*
 * Recording that costs a load and a branch while a context is stopped or NULL, and nothing at all
 * when OPMETER_DISABLE is defined.
 * SPDX-License-Identifier: Apache-2.0
 *
 * Everything here calls the copy of the library that made the context, so it needs no linking.
 * A macro may evaluate `context` more than once, and its other arguments not at all.
 * Names that end in an underscore are not part of the interface.
 */
#ifndef OPMETER_INLINE_H
#define OPMETER_INLINE_H

#include <opmeter.h>

#include <string.h>

#ifdef __cplusplus
#define OPMETER_CAST_(type, value) reinterpret_cast<type>(value)
#define OPMETER_NULL_ nullptr
#define OPMETER_NOTHING_ void()
#else
#define OPMETER_CAST_(type, value) ((type)(value))
#define OPMETER_NULL_ NULL
#define OPMETER_NOTHING_ ((void)0)
#endif

#ifdef OPMETER_DISABLE
#define OPMETER_COMPILED_IN_ 0
#else
#define OPMETER_COMPILED_IN_ 1
#endif

/*
 * Call through the prefix's table directly only what the first release's table has. A context may
 * come from an older library than this header, so any later field needs opmeter_api_of.
 */
static inline const opmeter_context_prefix *opmeter_prefix_(const opmeter_context *context) {
    return OPMETER_CAST_(const opmeter_context_prefix *, context);
}

static inline int opmeter_is_present_(const opmeter_context *context) {
    return OPMETER_COMPILED_IN_ && context;
}

/** Whether `context` is recording. 0 for NULL, and under OPMETER_DISABLE. */
static inline int opmeter_is_enabled(const opmeter_context *context) {
#ifdef _MSC_VER
    const volatile uint32_t *enabled = opmeter_is_present_(context) ? &opmeter_prefix_(context)->enabled : OPMETER_NULL_;
    return enabled && *enabled;
#else
    return opmeter_is_present_(context) &&
           __atomic_load_n(&opmeter_prefix_(context)->enabled, __ATOMIC_RELAXED);
#endif
}

/** A C string as an opmeter_str, which borrows it. NULL gives "not given". */
static inline opmeter_str opmeter_str_of(const char *text) {
    opmeter_str str = {text, text ? strlen(text) : 0};
    return str;
}

/** A string literal as an opmeter_str, for assignments and initializers inside functions. */
#ifdef __cplusplus
#define OPMETER_STR(literal) (opmeter_str{"" literal, sizeof(literal) - 1})
#else
#define OPMETER_STR(literal) ((opmeter_str){"" literal, sizeof(literal) - 1})
#endif

/* With a constant 0 first, even an unoptimized build drops the call, yet checks its types. */
#define OPMETER_CALL_IF_(condition, otherwise, function, context, ...)                           \
    (OPMETER_COMPILED_IN_ && (condition)                                                         \
         ? opmeter_prefix_(context)->api->function(context, __VA_ARGS__)                         \
         : otherwise)

/** opmeter_event_begin if the context is recording; otherwise span 0. */
#define OPMETER_BEGIN(context, type, kind, op_index, graph_index)                                \
    OPMETER_CALL_IF_(opmeter_is_enabled(context), 0, event_begin, context, type, kind, op_index, \
                     graph_index)

/** opmeter_event_begin_id if the context is recording; otherwise span 0. */
#define OPMETER_BEGIN_ID(context, id)                                                            \
    OPMETER_CALL_IF_(opmeter_is_enabled(context), 0, event_begin_id, context, id)

/** Ends a span or a run, unless `span` is 0. It may evaluate `span` twice. */
#define OPMETER_END(context, span)                                                               \
    OPMETER_CALL_IF_((span) && opmeter_is_present_(context), OPMETER_NOTHING_, event_end,        \
                     context, span)

/** opmeter_event_add if the context is recording. */
#define OPMETER_ADD(context, type, kind, duration_ns, op_index, graph_index)                     \
    OPMETER_CALL_IF_(opmeter_is_enabled(context), OPMETER_NOTHING_, event_add, context, type,    \
                     kind, duration_ns, op_index, graph_index)

/*
 * The next three also reach a stopped context, which has to know what it is inside of when it is
 * started.
 */

/** opmeter_run_begin, or span 0 for a NULL context. End the run with OPMETER_END. */
#define OPMETER_RUN_BEGIN(context, model, phase)                                                 \
    OPMETER_CALL_IF_(opmeter_is_present_(context), 0, run_begin, context, model, phase)

/** opmeter_pass_start, unless the context is NULL. */
#define OPMETER_PASS_START(context, name)                                                        \
    OPMETER_CALL_IF_(opmeter_is_present_(context), OPMETER_NOTHING_, pass_start, context, name)

/** opmeter_pass_end, unless the context is NULL. */
#define OPMETER_PASS_END(context, name)                                                          \
    OPMETER_CALL_IF_(opmeter_is_present_(context), OPMETER_NOTHING_, pass_end, context, name)

#endif
