/* What a budget of 1% costs, and how near its shares are to those of measuring every run. */
#ifndef BENCH_BUDGET_H
#define BENCH_BUDGET_H

#include <stdbool.h>

void race_under_budget(const char *what, const char *path, bool xnnpack, int invokes);

#endif
