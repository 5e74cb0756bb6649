/* Made-up inputs for any model. */
#ifndef EXAMPLE_INPUTS_H
#define EXAMPLE_INPUTS_H

#include <string.h>

#include "tflite.h"

/* A string tensor holds its count, then count + 1 offsets, then the text. These are all empty. */
static inline void fill_with_empty_strings(TfLiteTensor *tensor) {
    int32_t count = 1;
    for (int32_t i = 0; i < TfLiteTensorNumDims(tensor); i++) count *= TfLiteTensorDim(tensor, i);
    size_t size = ((size_t)count + 2) * sizeof(int32_t);
    if (TfLiteTensorRealloc(size, tensor) != kTfLiteOk) return;
    int32_t *words = TfLiteTensorData(tensor);
    if (!words) return;
    words[0] = count;
    for (int32_t i = 0; i <= count; i++) words[i + 1] = (int32_t)size;
}

/* Floats get values from 0 to 1. Other types get zeros, which are safe as indices. */
static inline void fill_inputs(TfLiteInterpreter *interpreter) {
    for (int32_t input = 0; input < TfLiteInterpreterGetInputTensorCount(interpreter); input++) {
        TfLiteTensor *tensor = TfLiteInterpreterGetInputTensor(interpreter, input);
        void *data = TfLiteTensorData(tensor);
        size_t size = TfLiteTensorByteSize(tensor);
        if (TfLiteTensorType(tensor) == kTfLiteString) {
            fill_with_empty_strings(tensor);
        } else if (data && TfLiteTensorType(tensor) == kTfLiteFloat32) {
            for (size_t i = 0; i < size / sizeof(float); i++)
                ((float *)data)[i] = (float)(i * 37 % 101 + 1) / 101;
        } else if (data) {
            memset(data, 0, size);
        }
    }
}

#endif
