/* A vendor's delegate has the same two entry points as opmeter's, and links the static library. */
#include "check.h"

static int vendor_delegate, destroyed;

void *tflite_plugin_create_delegate(void) { return &vendor_delegate; }
void tflite_plugin_destroy_delegate(void *delegate) { destroyed = delegate == &vendor_delegate; }

int main(void) {
    /* This pulls in the part of the archive that has opmeter's pair. */
    opmeter_context *context;
    struct TfLiteDelegate *delegate;
    CHECK_OK(opmeter_context_new(NULL, &context));
#ifdef _WIN32
    CHECK_EQ(opmeter_tflite_delegate_new(context, NULL, &delegate), OPMETER_ERROR_UNSUPPORTED);
#else
    CHECK_OK(opmeter_tflite_delegate_new(context, NULL, &delegate));
    opmeter_tflite_delegate_free(delegate);
#endif
    opmeter_context_free(context);
    CHECK(!destroyed);
    tflite_plugin_destroy_delegate(tflite_plugin_create_delegate());
    CHECK(destroyed);
}
