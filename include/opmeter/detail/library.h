/*
 * Loading a library, on each system. Nothing here is part of the interface.
 * SPDX-License-Identifier: Apache-2.0
 */
#ifndef OPMETER_DETAIL_LIBRARY_H
#define OPMETER_DETAIL_LIBRARY_H

#include <opmeter/inline.h>

#ifdef _WIN32
#define OPMETER_LIBRARY_NAME_ "opmeter.dll"

/* These agree with <windows.h>, whose macros a host may not want. */
#ifndef _WINDOWS_
#ifdef __cplusplus
extern "C" {
#endif
struct HINSTANCE__;
typedef long long(__stdcall *opmeter_function_)(void);
__declspec(dllimport) struct HINSTANCE__ *__stdcall LoadLibraryW(const wchar_t *);
__declspec(dllimport) opmeter_function_ __stdcall GetProcAddress(struct HINSTANCE__ *, const char *);
__declspec(dllimport) int __stdcall FreeLibrary(struct HINSTANCE__ *);
__declspec(dllimport) int __stdcall MultiByteToWideChar(unsigned, unsigned long, const char *, int, wchar_t *, int);
#ifdef __cplusplus
}
#endif
#endif

/* The path is UTF-8, as all of opmeter's are. */
static inline void *opmeter_open_library_(const char *path) {
    enum { utf8 = 65001, longest = 4096 };
    wchar_t wide[longest];
    int at, length = MultiByteToWideChar(utf8, 0, path, -1, wide, longest);
    for (at = 0; at < length; at++)
        if (wide[at] == L'/') wide[at] = L'\\';
    return length ? LoadLibraryW(wide) : OPMETER_NULL_;
}

static inline void opmeter_close_library_(void *library) {
    FreeLibrary(OPMETER_CAST_(struct HINSTANCE__ *, library));
}

static inline const opmeter_api *opmeter_table_in_(void *library, uint32_t version) {
    /* A cast through this type is the one that compilers do not warn of. */
    void (*symbol)(void) = OPMETER_CAST_(
        void (*)(void), GetProcAddress(OPMETER_CAST_(struct HINSTANCE__ *, library), "opmeter_get_api"));
    return symbol ? OPMETER_CAST_(const opmeter_api *(*)(uint32_t), symbol)(version) : OPMETER_NULL_;
}

#else
#include <dlfcn.h>

#if defined(__APPLE__)
#define OPMETER_LIBRARY_NAME_ "libopmeter.1.dylib"
#elif defined(__ANDROID__)
#define OPMETER_LIBRARY_NAME_ "libopmeter.so"
#else
#define OPMETER_LIBRARY_NAME_ "libopmeter.so.1"
#endif

static inline void *opmeter_open_library_(const char *path) { return dlopen(path, RTLD_NOW | RTLD_LOCAL); }

static inline void opmeter_close_library_(void *library) { dlclose(library); }

static inline const opmeter_api *opmeter_table_in_(void *library, uint32_t version) {
    const opmeter_api *(*get_api)(uint32_t);
    void *symbol = dlsym(library, "opmeter_get_api");
    memcpy(&get_api, &symbol, sizeof get_api); /* ISO C has no cast from data to code. */
    return symbol ? get_api(version) : OPMETER_NULL_;
}
#endif

#endif
