// A context under a clock that the case sets.
#ifndef OPMETER_CONFORMANCE_CONTEXT_H
#define OPMETER_CONFORMANCE_CONTEXT_H

#include "frame.h"

namespace conformance {

inline uint64_t to_ns(uint64_t microseconds) {
  if (microseconds > UINT64_MAX / 1000) fail(std::to_string(microseconds) + " us is too long");
  return microseconds * 1000;
}

// `now_ns` must outlive the context.
inline Owned<opmeter_context> new_context(
    uint64_t* now_ns, opmeter_context_options options = sized<opmeter_context_options>()) {
  options.now_ns = [](void* data) { return *static_cast<uint64_t*>(data); };
  options.clock_data = now_ns;
  opmeter_context* context = nullptr;
  check(opmeter_context_new(&options, &context));
  return {context, opmeter_context_free};
}

inline Owned<opmeter_profile> snapshot(opmeter_context* context) {
  opmeter_profile* profile = nullptr;
  check(opmeter_context_snapshot(context, &profile));
  return {profile, opmeter_profile_free};
}

}  // namespace conformance

#endif
