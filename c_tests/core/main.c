#include "probe.h"

static struct {
    const char *name;
    void (*run)(opmeter_context *);
} cases[128];
static size_t case_count;

void add_case(const char *name, void (*run)(opmeter_context *)) {
    CHECK(case_count < sizeof cases / sizeof *cases);
    cases[case_count].name = name;
    cases[case_count++].run = run;
}

int main(void) {
    CHECK(case_count > 0);
    for (size_t i = 0; i < case_count; i++) {
        puts(cases[i].name);
        now = 0;
        opmeter_context *context = scripted_context((opmeter_context_options){0});
        cases[i].run(context);
        look_at(NULL);
        opmeter_context_free(context);
    }
    return 0;
}
