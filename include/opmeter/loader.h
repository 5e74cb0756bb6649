/*
 * opmeter for code that does not link it. Both ways in give a table that is always safe to call:
 * without a library, recording calls do nothing and the others return OPMETER_ERROR_NOT_FOUND.
 * With a library older than this header, the calls that it has work, and only the rest are idle.
 * SPDX-License-Identifier: Apache-2.0
 *
 * A host loads the library if it is there:
 *
 *     const opmeter_api *api = opmeter_load(NULL);
 *     opmeter_context *context = NULL;
 *     api->context_new(NULL, &context);
 *
 * A delegate or plugin is handed its host's context, which may be NULL, and loads nothing:
 *
 *     opmeter_api_of(context)->telemetry_report_delegate_event(context, "MyDelegate.Init", source, 0);
 */
#ifndef OPMETER_LOADER_H
#define OPMETER_LOADER_H

#include <opmeter/detail/absent.h>
#include <opmeter/detail/completed.h>
#include <opmeter/detail/library.h>
#include <opmeter/inline.h>

/**
 * Loads the library at `path`, or for NULL finds it by its name as the system does, and gives its table.
 * The name is libopmeter.so.1, libopmeter.1.dylib, opmeter.dll or, on Android, libopmeter.so.
 * Never NULL. The library stays loaded, and calling this again gives the same table.
 */
static inline const opmeter_api *opmeter_load(const char *path) {
    void *library = opmeter_open_library_(path ? path : OPMETER_LIBRARY_NAME_);
    const opmeter_api *api = library ? opmeter_table_in_(library, OPMETER_FIRST_API_VERSION_) : OPMETER_NULL_;
    if (api) return opmeter_complete_(api);
    if (library) opmeter_close_library_(library);
    return opmeter_absent_api_();
}

/**
 * The table of the copy of the library that made `context`, whether the host linked or loaded it.
 * Never NULL: a NULL context gives the idle table.
 *
 * For a library older than this header, both calls give a copy of its table with idle functions
 * added. The copy has that library's `struct_size`, and lasts until the calling code is unloaded.
 */
static inline const opmeter_api *opmeter_api_of(const opmeter_context *context) {
    return context ? opmeter_complete_(opmeter_prefix_(context)->api) : opmeter_absent_api_();
}

/** Whether there is a library, of any version, behind a table from one of the two calls above. */
static inline int opmeter_api_is_loaded(const opmeter_api *api) { return api->struct_size != 0; }

#endif
