// Scopes that the first release lacks, on either library. On that one, only what it has no word for is lost.
#include <opmeter/opmeter.hpp>

#include "query.h"

int main() {
  const opmeter::Context context(opmeter_load(LIBRARY));
  CHECK(context.status().ok());
  {
    const opmeter::Track track(context, "request");
    const opmeter::OnTrack on(track);
    opmeter::Run run(context, "llm", "decode", OPMETER_PHASE_WARMUP);
    CHECK(run.is_sampled());
    opmeter::Span(context, "dot", OPMETER_EVENT_OP, 0, 0).end_with_detail("8x8");
    opmeter::Pass pass(context, "lower");
    pass.child("function");
    pass.end_with_detail("main");

    auto kernel = opmeter::sized<opmeter_track_event>();
    kernel.op_type = opmeter::Text("gemm");
    kernel.kind = OPMETER_EVENT_OP;
    opmeter::Track(context, "stream", "GPU:0").add(kernel);
  }
  const std::string report = context.snapshot().format("json");
  const char* json = report.c_str();
  CHECK_CONTAINS(json, "\"losses\":{}");
  CHECK_EQ(json_count(json, "warmup.runs", "model=llm count=1"), 1);
  CHECK_EQ(json_count(json, "warmup.ops", "model=llm type=dot count=1"), 1);
  CHECK_EQ(json_count(json, "warmup.passes", "model=llm type=lower count=1"), 1);
  CHECK_EQ(json_count(json, "warmup.spans", "model=llm type=function count=1"), 1);
  CHECK_EQ(json_count(json, "warmup.ops", "type=gemm"), LIBRARY_IS_GROWN);
  if (LIBRARY_IS_GROWN) CHECK_EQ(json_count(json, "warmup.details", "variant=decode"), 2);
}
