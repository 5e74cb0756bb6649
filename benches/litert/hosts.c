#include "hosts.h"

TfLiteDelegate *profiler_new(opmeter_context **context, bool inner_events, double budget_percent) {
    opmeter_context_options budget = {.struct_size = sizeof budget,
                                      .overhead_percent = budget_percent};
    opmeter_tflite_delegate_options options = {
        .struct_size = sizeof options, .warmup_runs = -1, .no_inner_events = !inner_events};
    TfLiteDelegate *delegate;
    REQUIRE(!opmeter_context_new(&budget, context));
    REQUIRE(!opmeter_tflite_delegate_new(*context, &options, &delegate));
    return delegate;
}

TfLiteInterpreter *interpreter_new(const char *path, TfLiteDelegate *delegate, bool xnnpack) {
    TfLiteModel *model = TfLiteModelCreateFromFile(path);
    TfLiteInterpreterOptions *options = TfLiteInterpreterOptionsCreate();
    if (delegate) TfLiteInterpreterOptionsAddDelegate(options, delegate);
    if (xnnpack) TfLiteInterpreterOptionsAddDelegate(options, TfLiteXNNPackDelegateCreate(NULL));
    TfLiteInterpreter *interpreter = model ? TfLiteInterpreterCreate(model, options) : NULL;
    REQUIRE(interpreter && !TfLiteInterpreterAllocateTensors(interpreter));
    return interpreter;
}

static opmeter_status append(void *stream, const char *bytes, size_t size) {
    REQUIRE(fwrite(bytes, 1, size, stream) == size);
    return OPMETER_OK;
}

double estimated_overhead_ns(opmeter_context *context) {
    static const char key[] = "\"overhead_ns\":";
    char *json;
    size_t size;
    opmeter_profile *profile;
    FILE *stream = open_memstream(&json, &size);
    REQUIRE(stream && !opmeter_context_snapshot(context, &profile));
    REQUIRE(!opmeter_profile_write_callback(profile, "json", NULL, append, stream));
    REQUIRE(!fclose(stream) && strstr(json, key));
    double ns = atof(strstr(json, key) + strlen(key));
    free(json);
    opmeter_profile_free(profile);
    return ns;
}

double now_ns(clockid_t clock) {
    struct timespec time;
    clock_gettime(clock, &time);
    return time.tv_sec * 1e9 + time.tv_nsec;
}
