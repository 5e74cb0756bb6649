// pass-stats/: XLA's CompilationStats.
#include "frame/context.h"

namespace conformance {
namespace {

void replay(const Case& one) {
  const std::vector<Fields> lines = parse_tsv(one.read(".tsv"));
  if (lines.empty() || lines[0].size() != 3 || lines[0][0] == "start") fail("the header is missing");

  // With every call on the timeline, the report adds up its floats in upstream's order.
  auto options = sized<opmeter_context_options>();
  options.timeline_capacity = lines.size();
  uint64_t now_ns = 0, ends = 0, finished = 0;
  const auto context = new_context(&now_ns, options);
  for (size_t number = 1; number < lines.size(); ++number) {
    const Fields& line = lines[number];
    if (line.size() != 3 || (line[0] != "start" && line[0] != "end")) {
      fail("cannot read the line " + tsv_line(line));
    }
    now_ns = to_ns(to_u64(line[2]));
    (line[0] == "start" ? opmeter_pass_start : opmeter_pass_end)(context.get(), line[1].c_str());
    ends += line[0] == "end";
  }

  one.expect(".txt", write_report(snapshot(context.get()).get(), "xla-passes"));
  check(opmeter_context_count_passes(context.get(), &finished));
  expect_equal("the count of finished passes", std::to_string(ends), std::to_string(finished));
}

const Suite suite("pass-stats", {".tsv", ".txt"}, replay);

}  // namespace
}  // namespace conformance
