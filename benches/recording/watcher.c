#include "watcher.h"

#include <pty.h>
#include <signal.h>
#include <stdio.h>
#include <sys/wait.h>
#include <unistd.h>

#include "measure.h"

watcher choose_live_path(void) {
    static int count;
    watcher top = {0};
    snprintf(top.path, sizeof top.path, "/dev/shm/opmeter-bench-%d-%d.live", (int)getpid(), count++);
    return top;
}

static void *take_output(void *data) {
    watcher *top = data;
    char bytes[4096];
    for (ssize_t size; (size = read(top->terminal, bytes, sizeof bytes)) > 0;) top->bytes_drawn += (size_t)size;
    return NULL;
}

void start_watching(watcher *top) {
    top->process = forkpty(&top->terminal, NULL, NULL, &(struct winsize){.ws_row = 40, .ws_col = 120});
    if (top->process < 0) fail("cannot open a terminal");
    if (top->process == 0) {
        execlp("opmeter", "opmeter", "top", top->path, (char *)NULL);
        _exit(1);
    }
    pthread_create(&top->screen, NULL, take_output, top);
}

void stop_watching(watcher *top) {
    int has_ended = waitpid(top->process, NULL, WNOHANG) != 0;
    if (!has_ended) {
        kill(top->process, SIGKILL);
        waitpid(top->process, NULL, 0);
    }
    pthread_join(top->screen, NULL);
    close(top->terminal);
    unlink(top->path);
    if (has_ended || top->bytes_drawn == 0) fail("opmeter top did not keep watching %s", top->path);
}
