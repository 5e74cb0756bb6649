/* A delegate that brings a copy of the library, of its own version, and calls its exports. */
#include <dlfcn.h>

#include "check.h"

/* Both copies have one soname, so the only way to have the second is to open it by its path. */
static void *find(const char *name) {
    void *library = dlopen(OWN_LIBRARY, RTLD_NOW | RTLD_LOCAL);
    void *function = library ? dlsym(library, name) : NULL;
    if (!function) FAIL("%s", dlerror());
    return function;
}

#define OWN(function) (__extension__(__typeof__(&function)) find(#function))

void delegate_invoke(opmeter_context *context) {
    opmeter_span span = OWN(opmeter_event_begin)(context, "FIRST", OPMETER_EVENT_OP, 0, 0);
    OWN(opmeter_event_end)(context, span);
    OWN(opmeter_event_add)(context, "SECOND", OPMETER_EVENT_OP, 700, 1, 0);
#ifdef IS_GROWN
    OWN(opmeter_event_end)(context, OWN(opmeter_appended)(context));
#endif
}
