/* Reading a profile in a test. */
#ifndef OPMETER_TESTS_ROWS_H
#define OPMETER_TESTS_ROWS_H

#include "check.h"

static inline int str_is(opmeter_str text, const char *expected) {
    return text.data && text.size == strlen(expected) && memcmp(text.data, expected, text.size) == 0;
}

static inline size_t table_size(const opmeter_profile *profile, uint32_t table) {
    size_t count = 0;
    CHECK_OK(opmeter_profile_count(profile, table, &count));
    return count;
}

static inline opmeter_row row_at(const opmeter_profile *profile, size_t index) {
    opmeter_row row;
    row.struct_size = sizeof row;
    CHECK_OK(opmeter_profile_get_row(profile, index, &row));
    return row;
}

/* The first row of a type, steady state first. The test fails if there is none. */
static inline opmeter_row row_of_type(const opmeter_profile *profile, const char *type) {
    for (size_t i = 0; i < table_size(profile, OPMETER_TABLE_ROWS); i++) {
        opmeter_row row = row_at(profile, i);
        if (str_is(row.id.op_type, type)) return row;
    }
    FAIL("there is no row of type %s", type);
}

#endif
