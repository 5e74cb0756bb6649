/*
 * Makes an older library's function table safe to call through this header's. Not an interface.
 * SPDX-License-Identifier: Apache-2.0
 *
 * opmeter_api only grows at its end, so an older library's table is the start of ours. Its
 * "completed copy" has that library's functions, followed by the idle ones of absent.h. The copy
 * keeps the library's struct_size.
 *
 * Each source file that includes this has its own list of copies, one for each older library that
 * it has met. A copy never changes or goes away once it is in the list. No thread waits for
 * another here, so a fork cannot leave the child stuck.
 */
#ifndef OPMETER_DETAIL_COMPLETED_H
#define OPMETER_DETAIL_COMPLETED_H

#include <opmeter/detail/absent.h>

#include <stdlib.h>

/* Every library accepts this version in opmeter_get_api, and answers with all of its table. */
#define OPMETER_FIRST_API_VERSION_ 1

typedef struct opmeter_copy_ {
    const opmeter_api *original;
    struct opmeter_copy_ *next;
    int is_on_heap;
    opmeter_api completed;
} opmeter_copy_;

#ifdef _MSC_VER
#ifdef __cplusplus
extern "C" {
#endif
long _InterlockedIncrement(long volatile *);
void *_InterlockedCompareExchangePointer(void *volatile *, void *, void *);
#ifdef __cplusplus
}
#endif
#pragma intrinsic(_InterlockedIncrement, _InterlockedCompareExchangePointer)
#endif

/* Gives the number as it was. */
static inline unsigned long opmeter_count_up_(long *number) {
#ifdef _MSC_VER
    return (_InterlockedIncrement(number) - 1) & 0x7fffffffUL;
#else
    return __atomic_fetch_add(number, 1, __ATOMIC_RELAXED) & 0x7fffffffL;
#endif
}

/* Gives what the list started with, and replaces that only if it was `expected`. */
static inline opmeter_copy_ *opmeter_swap_if_(opmeter_copy_ **list, opmeter_copy_ *expected, opmeter_copy_ *first) {
#ifdef _MSC_VER
    return OPMETER_CAST_(opmeter_copy_ *,
                         _InterlockedCompareExchangePointer(OPMETER_CAST_(void **, list), first, expected));
#else
    __atomic_compare_exchange_n(list, &expected, first, 0, __ATOMIC_ACQ_REL, __ATOMIC_ACQUIRE);
    return expected;
#endif
}

static inline opmeter_copy_ *opmeter_first_in_(opmeter_copy_ **list) {
#ifdef _MSC_VER
    return opmeter_swap_if_(list, OPMETER_NULL_, OPMETER_NULL_);
#else
    return __atomic_load_n(list, __ATOMIC_ACQUIRE);
#endif
}

/*
 * Makes a copy that is not in the list yet, or gives NULL if there is no memory. The first few are
 * static, so that a delegate that is unloaded leaves nothing behind.
 */
static inline opmeter_copy_ *opmeter_make_copy_(const opmeter_api *original) {
    static opmeter_copy_ pool[8];
    static long taken;
    size_t slot = opmeter_count_up_(&taken);
    int is_on_heap = slot >= sizeof pool / sizeof *pool;
    opmeter_copy_ *copy = is_on_heap ? OPMETER_CAST_(opmeter_copy_ *, malloc(sizeof *copy)) : &pool[slot];
    if (!copy) return copy;
    copy->original = original;
    copy->is_on_heap = is_on_heap;
    copy->completed = *opmeter_absent_api_();
    memcpy(&copy->completed, original, original->struct_size);
    return copy;
}

/* The completed copy of a table that is shorter than ours. Every call gives the same one. */
static inline const opmeter_api *opmeter_completed_copy_(const opmeter_api *original) {
    static opmeter_copy_ *list;
    opmeter_copy_ *first = opmeter_first_in_(&list);
    opmeter_copy_ *known, *mine = OPMETER_NULL_;
    /* If another thread adds to the list first, look again: it may have added this very table. */
    do {
        for (known = first; known; known = known->next) {
            if (known->original != original) continue;
            if (mine && mine->is_on_heap) free(mine);
            return &known->completed;
        }
        if (!mine) mine = opmeter_make_copy_(original);
        if (!mine) return opmeter_absent_api_();
        mine->next = first;
        known = first;
        first = opmeter_swap_if_(&list, known, mine);
    } while (first != known);
    return &mine->completed;
}

/* A table with every field of ours, from a library's table of any version. */
static inline const opmeter_api *opmeter_complete_(const opmeter_api *table) {
    return table->struct_size >= sizeof *table ? table : opmeter_completed_copy_(table);
}

#endif
