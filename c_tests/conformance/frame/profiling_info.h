// TFLite's ModelProfilingData as text, for comparing.
#ifndef OPMETER_CONFORMANCE_PROFILING_INFO_H
#define OPMETER_CONFORMANCE_PROFILING_INFO_H

#include <string>

namespace conformance::profiling_info {

// One line for each field on the wire, in the wire's order.
std::string decode(const std::string& bytes);

// Protobuf's text format with its strings and floats spelled as `decode` spells them.
std::string respell(const std::string& text);

// Either kind of text with each list of ops sorted by run order. Upstream leaves the order of ties
// to chance; `break_ties` sorts those by their text.
std::string in_run_order(const std::string& text, bool break_ties);

}  // namespace conformance::profiling_info

#endif
