/* `opmeter top`, watching a live file from a terminal of its own. The command must be on the PATH. */
#ifndef OPMETER_BENCH_WATCHER_H
#define OPMETER_BENCH_WATCHER_H

#include <pthread.h>
#include <stddef.h>
#include <sys/types.h>

typedef struct watcher {
    char path[64];
    pid_t process;
    int terminal;
    pthread_t screen;
    size_t bytes_drawn;
} watcher;

watcher choose_live_path(void);
void start_watching(watcher *top);
/* Fails if `top` did not keep going. Removes the file. */
void stop_watching(watcher *top);

#endif
