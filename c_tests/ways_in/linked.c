/* The smallest linked client. */
#include "check.h"

int main(void) {
    opmeter_profile_free(NULL);
    CHECK_STREQ(opmeter_last_error(), "");
    return 0;
}
