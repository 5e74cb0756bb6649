/*
 * Figures from a `json` report, for a test in C or C++.
 *
 * `path` names an array, such as "ops" or "warmup.runs". `filter` picks some of its objects, as in
 * "type=dot device=GPU:0". A string is compared as it is written in the report, without its quotes.
 */
#ifndef OPMETER_TESTS_QUERY_H
#define OPMETER_TESTS_QUERY_H

#include "check.h"

/* The comma, colon or closing bracket that follows a key or a value. */
static inline const char *json_skip(const char *at) {
    for (int depth = 0; depth || !strchr(",:]}", *at); at++) {
        CHECK(*at);
        depth += (*at == '[' || *at == '{') - (*at == ']' || *at == '}');
        if (*at == '"')
            for (at++; *at != '"'; at++) at += *at == '\\';
    }
    return at;
}

/* What follows an opening bracket, a comma or a colon. */
static inline const char *json_after(const char *at) { return at + 1 + strspn(at + 1, " \n"); }

static inline int json_is(const char *value, const char *text, size_t size) {
    int is_string = *value == '"';
    return strncmp(value + is_string, text, size) == 0 && strchr(is_string ? "\"" : ",} \n", value[is_string + size]);
}

static inline const char *json_member(const char *object, const char *key, size_t size) {
    for (const char *at = object; *at != '}' && *json_after(at) == '"';) {
        const char *name = json_after(at), *value = json_after(json_skip(name));
        if (json_is(name, key, size)) return value;
        at = json_skip(value);
    }
    FAIL("there is no key %.*s in %.400s", (int)size, key, object);
}

static inline int json_matches(const char *object, const char *filter) {
    while (*filter) {
        size_t key = strcspn(filter, "="), all = strcspn(filter, " ");
        if (!json_is(json_member(object, filter, key), filter + key + 1, all - key - 1)) return 0;
        filter += all + (filter[all] == ' ');
    }
    return 1;
}

/* The sum of one whole number over the chosen objects, where null is 0. A NULL `key` counts them. */
static inline unsigned long long json_sum(const char *json, const char *path, const char *filter, const char *key) {
    unsigned long long sum = 0;
    while (*path) {
        size_t size = strcspn(path, ".");
        json = json_member(json, path, size);
        path += size + (path[size] == '.');
    }
    for (const char *at = json; *at != ']' && *json_after(at) == '{'; at = json_skip(json_after(at))) {
        if (!json_matches(json_after(at), filter)) continue;
        sum += key ? strtoull(json_member(json_after(at), key, strlen(key)), NULL, 10) : 1;
    }
    return sum;
}

static inline unsigned long long json_count(const char *json, const char *path, const char *filter) {
    return json_sum(json, path, filter, NULL);
}

#endif
