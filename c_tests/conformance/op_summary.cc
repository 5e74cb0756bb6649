// op-summary/: TFLite's StatsCalculator and ProfileSummarizer.
#include "frame/context.h"
#include "frame/profiling_info.h"

namespace conformance {
namespace {

void replay_calculator(const Case& one) {
  const std::string tests = "format::tflite::replay::", input = one.path(".json");
  one.expect(".full.txt", replay_in_rust(tests + "calculator_full", input));
  one.expect(".short.txt", replay_in_rust(tests + "calculator_short", input));
}

void describe(opmeter_context* context, int64_t index, const Json& subgraph) {
  auto graph = sized<opmeter_graph_info>();
  graph.graph_index = index;
  if (subgraph.has("name")) graph.name = str(subgraph["name"].string());
  check(opmeter_context_describe_graph(context, &graph));

  for (const std::string& key : subgraph["nodes"].keys()) {
    const Json& node = subgraph["nodes"][key];
    std::vector<opmeter_str> outputs;
    for (const Json& name : node["outputs"].items()) {
      outputs.push_back(name.is_null() ? opmeter_str{} : str(name.string()));
    }
    auto op = sized<opmeter_op_info>();
    op.graph_index = index;
    op.op_index = to_i64(key);
    op.output_names = outputs.data();
    op.output_name_count = outputs.size();
    if (node.has("description")) op.description = str(node["description"].string());
    check(opmeter_context_describe_op(context, &op));
  }
}

void add(opmeter_context* context, const Json& event) {
  // To upstream's summarizer all other types are alike, and only those have a footprint.
  const uint64_t type = event["type"].u64();
  const bool is_op = type == OPMETER_EVENT_OP || type == OPMETER_EVENT_DELEGATE_OP ||
                     type == OPMETER_EVENT_DELEGATE_PROFILED_OP;
  auto details = sized<opmeter_event_details>();
  if (!is_op && event.has("footprint_delta_kb")) {
    details.given = OPMETER_GIVEN_MEMORY;
    if (__builtin_mul_overflow(event["footprint_delta_kb"].i64(), 1000, &details.memory_bytes)) {
      fail("a footprint is too large");
    }
  }
  opmeter_event_add_with(context, event["tag"].string().c_str(),
                         is_op ? static_cast<uint32_t>(type) : OPMETER_EVENT_DEFAULT,
                         to_ns(event["elapsed_us"].u64()), event["index"].i64(),
                         event["subgraph"].i64(), &details);
}

// Upstream's rows are not always in run order; ours have to be.
void expect_proto(const Case& one, const std::string& bytes) {
  using namespace profiling_info;
  const std::string text = decode(bytes), sorted = in_run_order(text, true);
  expect_equal("the order of the protobuf's rows", in_run_order(text, false), text);
  const std::string expected = from_hex(one.read(".proto.hex"));
  expect_equal(one.name + ".proto.hex", in_run_order(decode(expected), true), sorted);
  expect_equal("the protobuf's size", std::to_string(expected.size()), std::to_string(bytes.size()));
  expect_equal(one.name + ".proto.txt", in_run_order(respell(one.read(".proto.txt")), true), sorted);
}

void replay_summarizer(const Case& one) {
  const Json input = Json::parse(one.read(".json"));
  uint64_t now_ns = 0;
  const auto context = new_context(&now_ns);
  int64_t index = 0;
  for (const Json& subgraph : input["subgraphs"].items()) describe(context.get(), index++, subgraph);
  for (const Json& events : input["runs"].items()) {
    const opmeter_span run = opmeter_run_begin(context.get(), nullptr, OPMETER_PHASE_STEADY);
    for (const Json& event : events.items()) add(context.get(), event);
    opmeter_run_end(context.get(), run);
  }

  const auto profile = snapshot(context.get());
  one.expect(".full.txt", write_report(profile.get(), "tflite"));
  one.expect(".full.csv", write_report(profile.get(), "tflite-csv"));
  one.expect(".short.txt", write_report(profile.get(), "tflite-short"));
  expect_proto(one, write_report(profile.get(), "tflite-proto"));
}

const Suite calculator("op-summary/calculator", {".json", ".full.txt", ".short.txt"},
                       replay_calculator);
const Suite summarizer("op-summary/summarizer",
                       {".json", ".full.txt", ".full.csv", ".short.txt", ".proto.hex", ".proto.txt"},
                       replay_summarizer);

}  // namespace
}  // namespace conformance
