// A host that links the library and uses the C++ wrapper. It runs on either version's library.
#include <opmeter/opmeter.hpp>

#include "check.h"

int main() {
  const opmeter::Context context;
  context.add_event("FIRST", OPMETER_EVENT_OP, 700, 0, 0);
  CHECK_CONTAINS(context.snapshot().format("csv").c_str(), "FIRST");
}
