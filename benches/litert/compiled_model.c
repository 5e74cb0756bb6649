#include "compiled_model.h"

#include <stdint.h>
#include <string.h>

/* From libLiteRt.so 2.4.1, whose wheel has no headers. Handles are pointers, and 0 is success. */
int LiteRtCreateEnvironment(int count, const void *options, void **environment);
int LiteRtCreateModelFromFile(void *environment, const char *path, void **model);
int LiteRtCreateOptions(void **options);
int LiteRtSetOptionsHardwareAccelerators(void *options, int accelerators);
int LiteRtCreateOpaqueOptions(const char *name, void *text, void (*release)(void *), void **opaque);
int LiteRtAddOpaqueOptions(void *options, void *opaque);
int LiteRtCreateCompiledModel(void *environment, void *model, void *options, void **compiled);
int LiteRtGetModelSignature(void *model, size_t index, void **signature);
int LiteRtGetNumSignatureInputs(void *signature, size_t *count);
int LiteRtGetSignatureInputTensorByIndex(void *signature, size_t index, void **tensor);
int LiteRtGetSignatureOutputTensorByIndex(void *signature, size_t index, void **tensor);
int LiteRtGetRankedTensorType(void *tensor, void *type);
int LiteRtGetCompiledModelInputBufferRequirements(void *, size_t signature, size_t, void **needs);
int LiteRtGetCompiledModelOutputBufferRequirements(void *, size_t signature, size_t, void **needs);
int LiteRtCreateManagedTensorBufferFromRequirements(void *environment, const void *type,
                                                    void *needs, void **buffer);
int LiteRtGetTensorBufferPackedSize(void *buffer, size_t *size);
int LiteRtLockTensorBuffer(void *buffer, void **data, int mode);
int LiteRtUnlockTensorBuffer(void *buffer);
int LiteRtRunCompiledModel(void *, size_t signature, size_t, void **inputs, size_t, void **outputs);
int LiteRtCompiledModelGetProfiler(void *compiled, void **profiler);
int LiteRtStartProfiler(void *profiler);
int LiteRtStopProfiler(void *profiler);
int LiteRtResetProfiler(void *profiler);
int LiteRtGetNumProfilerEvents(void *profiler, int *count);

enum { CPU = 1, LOCK_TO_WRITE = 1, MOST_INPUTS = 2 };

struct compiled_model {
    void *compiled, *profiler, *inputs[MOST_INPUTS], *output;
    size_t input_count;
};

static void add_options(void *options, const char *name, const char *text) {
    void *opaque;
    REQUIRE(!LiteRtCreateOpaqueOptions(name, strdup(text), free, &opaque));
    REQUIRE(!LiteRtAddOpaqueOptions(options, opaque));
}

static void *zeroed_buffer(void *environment, void *tensor, void *needs) {
    uint64_t type[64];
    void *buffer, *data;
    size_t size;
    REQUIRE(!LiteRtGetRankedTensorType(tensor, type));
    REQUIRE(!LiteRtCreateManagedTensorBufferFromRequirements(environment, type, needs, &buffer));
    REQUIRE(!LiteRtGetTensorBufferPackedSize(buffer, &size));
    REQUIRE(!LiteRtLockTensorBuffer(buffer, &data, LOCK_TO_WRITE));
    memset(data, 0, size);
    REQUIRE(!LiteRtUnlockTensorBuffer(buffer));
    return buffer;
}

compiled_model *compiled_model_new(const char *path, bool xnnpack, bool profiled) {
    static void *environment;
    compiled_model *self = calloc(1, sizeof *self);
    void *model, *options, *signature, *tensor, *needs;
    REQUIRE(self && (environment || !LiteRtCreateEnvironment(0, NULL, &environment)));
    REQUIRE(!LiteRtCreateModelFromFile(environment, path, &model));
    REQUIRE(!LiteRtCreateOptions(&options) && !LiteRtSetOptionsHardwareAccelerators(options, CPU));
    if (!xnnpack) add_options(options, "xnnpack", "kernel_mode = \"builtin\"\n");
    if (profiled) add_options(options, "runtime_options_string", "enable_profiling = true\n");
    REQUIRE(!LiteRtCreateCompiledModel(environment, model, options, &self->compiled));

    REQUIRE(!LiteRtGetModelSignature(model, 0, &signature));
    REQUIRE(!LiteRtGetNumSignatureInputs(signature, &self->input_count));
    REQUIRE(self->input_count <= MOST_INPUTS);
    for (size_t i = 0; i < self->input_count; i++) {
        REQUIRE(!LiteRtGetSignatureInputTensorByIndex(signature, i, &tensor));
        REQUIRE(!LiteRtGetCompiledModelInputBufferRequirements(self->compiled, 0, i, &needs));
        self->inputs[i] = zeroed_buffer(environment, tensor, needs);
    }
    REQUIRE(!LiteRtGetSignatureOutputTensorByIndex(signature, 0, &tensor));
    REQUIRE(!LiteRtGetCompiledModelOutputBufferRequirements(self->compiled, 0, 0, &needs));
    self->output = zeroed_buffer(environment, tensor, needs);

    if (profiled) REQUIRE(!LiteRtCompiledModelGetProfiler(self->compiled, &self->profiler));
    compiled_model_take_events(self);
    return self;
}

void compiled_model_run(compiled_model *self) {
    REQUIRE(!LiteRtRunCompiledModel(self->compiled, 0, self->input_count, self->inputs, 1,
                                    &self->output));
}

int compiled_model_take_events(compiled_model *self) {
    int count = 0;
    if (!self->profiler) return 0;
    REQUIRE(!LiteRtStopProfiler(self->profiler));
    REQUIRE(!LiteRtGetNumProfilerEvents(self->profiler, &count));
    REQUIRE(!LiteRtResetProfiler(self->profiler) && !LiteRtStartProfiler(self->profiler));
    return count;
}
