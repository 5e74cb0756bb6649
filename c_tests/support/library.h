/* Loading libraries, on each system that the tests run on. */
#ifndef OPMETER_TESTS_LIBRARY_H
#define OPMETER_TESTS_LIBRARY_H

#include "check.h"

#ifdef _WIN32
#define WIN32_LEAN_AND_MEAN
#define NOGDI
#include <windows.h>

#define SYSTEM_LIBRARY "version.dll"
#define CAN_UNLOAD 1

static inline void *load_library(const char *path) {
    void *library = LoadLibraryA(path);
    if (!library) FAIL("cannot load %s: error %lu", path, GetLastError());
    return library;
}

static inline int is_loaded(const char *path) { return GetModuleHandleA(path) != NULL; }
static inline void unload_library(void *library) { CHECK(FreeLibrary(library)); }
static inline void *symbol_in(void *library, const char *name) { return (void *)(uintptr_t)GetProcAddress(library, name); }

#else
#include <dlfcn.h>

/* musl's dlclose does nothing. */
#ifdef __GLIBC__
#define SYSTEM_LIBRARY "libm.so.6"
#define CAN_UNLOAD 1
#else
#define SYSTEM_LIBRARY "libm.so"
#define CAN_UNLOAD 0
#endif

static inline void *load_library(const char *path) {
    void *library = dlopen(path, RTLD_NOW | RTLD_LOCAL);
    if (!library) FAIL("%s", dlerror());
    return library;
}

static inline int is_loaded(const char *path) { return dlopen(path, RTLD_NOW | RTLD_NOLOAD) != NULL; }
static inline void unload_library(void *library) { CHECK_EQ(dlclose(library), 0); }
static inline void *symbol_in(void *library, const char *name) { return dlsym(library, name); }
#endif

#endif
