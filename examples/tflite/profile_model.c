/* Profiles a .tflite model in the real runtime, first on its own kernels and then with XNNPACK. */
#include <errno.h>
#include <stdio.h>
#include <stdlib.h>
#include <time.h>

#include <opmeter.h>

#include "inputs.h"

/* A slow model stops early, so that the example never keeps anyone waiting. */
enum { WARMUP_RUNS = 1, MAX_RUNS = 200, MAX_SECONDS = 3 };

static void check(opmeter_status status) {
    if (status == OPMETER_OK) return;
    fprintf(stderr, "opmeter: %s\n", opmeter_last_error());
    exit(1);
}

/* Returns NULL, or what went wrong. */
static const char *run_model(const TfLiteModel *model, const TfLiteInterpreterOptions *options) {
    TfLiteInterpreter *interpreter = TfLiteInterpreterCreate(model, options);
    bool ready = interpreter && TfLiteInterpreterAllocateTensors(interpreter) == kTfLiteOk;
    const char *error = ready ? NULL : "TFLite could not prepare the model";
    time_t deadline = time(NULL) + MAX_SECONDS;
    for (int i = 0; !error && i < WARMUP_RUNS + MAX_RUNS; i++) {
        if (i > WARMUP_RUNS && time(NULL) > deadline) break;
        fill_inputs(interpreter);
        if (TfLiteInterpreterInvoke(interpreter) != kTfLiteOk) error = "a run failed";
    }
    TfLiteInterpreterDelete(interpreter);
    return error;
}

static bool profile_model(const char *path, const TfLiteModel *model, TfLiteDelegate *xnnpack) {
    opmeter_context *context;
    TfLiteDelegate *profiler;
    opmeter_tflite_delegate_options settings = {.struct_size = sizeof settings,
                                                .warmup_runs = WARMUP_RUNS};
    opmeter_context_options statistics_only = {.struct_size = sizeof statistics_only,
                                               .timeline_mode = OPMETER_TIMELINE_OFF};
    check(opmeter_context_new(&statistics_only, &context));
    check(opmeter_tflite_delegate_new(context, &settings, &profiler));

    /* opmeter's delegate takes over no op. It goes first, to see inside the ones that follow. */
    TfLiteInterpreterOptions *options = TfLiteInterpreterOptionsCreate();
    TfLiteInterpreterOptionsAddDelegate(options, profiler);
    if (xnnpack) TfLiteInterpreterOptionsAddDelegate(options, xnnpack);
    const char *error = run_model(model, options);
    TfLiteInterpreterOptionsDelete(options);
    opmeter_tflite_delegate_free(profiler);

    opmeter_profile *profile;
    opmeter_format_options view = {.struct_size = sizeof view, .limit = 10};
    check(opmeter_context_snapshot(context, &profile));
    printf("\n=== %s, %s XNNPACK ===\n\n", path, xnnpack ? "with" : "without");
    check(opmeter_profile_write(profile, "text", &view, "-"));
    if (error) fprintf(stderr, "%s: %s\n", path, error);

    opmeter_profile_free(profile);
    opmeter_context_free(context);
    return !error;
}

int main(int argc, char **argv) {
    if (argc != 2) {
        fprintf(stderr, "usage: profile_model MODEL.tflite\n");
        return 2;
    }
    const char *path = argv[1];
    FILE *file = fopen(path, "rb");
    if (!file) {
        fprintf(stderr, "%s: %s\n", path, strerror(errno));
        return 1;
    }
    fclose(file);
    TfLiteModel *model = TfLiteModelCreateFromFile(path);
    if (!model) {
        fprintf(stderr, "%s: not a valid TFLite model\n", path);
        return 1;
    }

    TfLiteDelegate *xnnpack = TfLiteXNNPackDelegateCreate(NULL);
    bool succeeded = profile_model(path, model, NULL) && profile_model(path, model, xnnpack);
    TfLiteXNNPackDelegateDelete(xnnpack);
    TfLiteModelDelete(model);
    return succeeded ? 0 : 1;
}
