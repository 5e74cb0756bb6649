// op-summary/: TFLite's StatsCalculator and ProfileSummarizer.
#include "frame/frame.h"

namespace conformance {
namespace {

void replay_calculator(const Case& one) {
  const std::string tests = "format::upstream::replay::", input = one.path(".json");
  one.expect(".full.txt", replay_in_rust(tests + "calculator_full", input));
  one.expect(".short.txt", replay_in_rust(tests + "calculator_short", input));
}

const Suite calculator("op-summary/calculator", {".json", ".full.txt", ".short.txt"}, replay_calculator);

}  // namespace
}  // namespace conformance
