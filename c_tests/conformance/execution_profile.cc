// Execution profiles. Computations and modules go through the C ABI; the metric table and the number
// formats, which are parts of a format, are replayed against the Rust code.
#include <algorithm>
#include <cstddef>

#include "frame/frame.h"

namespace conformance {
namespace {

using Computations = std::vector<const Json*>;

// A case marks an unknown cost with a negative number.
void describe_op(opmeter_context* context, const Json& op, int64_t op_index, int64_t graph_index) {
  auto info = sized<opmeter_op_info>();
  info.graph_index = graph_index;
  info.op_index = op_index;
  info.long_name = str(op["name"].string());
  info.short_name = str(op["short_name"].string());
  info.category = str(op["category"].string());
  const auto count = [&](const char* key, uint64_t bit) -> uint64_t {
    if (op[key].f64() < 0) return 0;
    info.given |= bit;
    return op[key].f64() < 0x1p53 ? static_cast<uint64_t>(op[key].f64()) : op[key].u64();
  };
  info.flops = count("flops", OPMETER_GIVEN_FLOPS);
  info.transcendentals = count("transcendentals", OPMETER_GIVEN_TRANSCENDENTALS);
  info.bytes = count("bytes_accessed", OPMETER_GIVEN_BYTES);
  info.optimal_seconds = static_cast<float>(op["optimal_seconds"].f64());
  if (info.optimal_seconds >= 0) info.given |= OPMETER_GIVEN_OPTIMAL_SECONDS;
  check(opmeter_context_describe_op(context, &info));
}

Owned<opmeter_counter_layout> make_layout(const Json& root, const Computations& computations, const Fields& metrics) {
  std::vector<size_t> op_counts;
  for (const Json* computation : computations) op_counts.push_back((*computation)["ops"].items().size());
  std::vector<opmeter_str> names;
  for (const std::string& name : metrics) names.push_back(str(name));
  auto info = sized<opmeter_counter_layout_info>();
  info.clock_ghz = root["clock_ghz"].f64();
  info.op_counts = op_counts.data();
  info.graph_count = op_counts.size();
  info.metric_names = names.data();
  info.metric_count = names.size();
  opmeter_counter_layout* layout = nullptr;
  check(opmeter_counter_layout_new(&info, &layout));
  return {layout, opmeter_counter_layout_free};
}

std::string report(const Json& root, const Computations& computations, const opmeter_format_options* options) {
  opmeter_context* made = nullptr;
  check(opmeter_context_new(nullptr, &made));
  const Owned<opmeter_context> context(made, opmeter_context_free);
  const Fields metrics = root.has("extra_metrics") ? root["extra_metrics"].keys() : Fields{};
  const auto layout = make_layout(root, computations, metrics);
  size_t slot_count = 0, slot = 0;
  check(opmeter_counter_layout_slot_count(layout.get(), &slot_count));
  std::vector<int64_t> counters(slot_count);
  const auto set = [&](const Json& owner, const char* key, int64_t op_index, int64_t graph_index) {
    check(opmeter_counter_layout_slot(layout.get(), op_index, graph_index, &slot));
    if (owner.has("index")) expect_equal("slot", std::to_string(owner["index"].u64()), std::to_string(slot));
    counters[slot] = owner[key].i64();
  };

  auto graph = sized<opmeter_graph_info>();
  for (const Json* computation : computations) {
    graph.name = str((*computation)["name"].string());
    graph.is_entry = (*computation)["is_entry"].boolean();
    check(opmeter_context_describe_graph(context.get(), &graph));
    set(*computation, "total_cycles", -1, graph.graph_index);
    int64_t op_index = 0;
    for (const Json& op : (*computation)["ops"].items()) {
      describe_op(context.get(), op, op_index, graph.graph_index);
      set(op, "cycles", op_index++, graph.graph_index);
    }
    graph.graph_index++;
  }
  for (const std::string& name : metrics) {
    check(opmeter_counter_layout_metric_slot(layout.get(), name.c_str(), &slot));
    counters[slot] = root["extra_metrics"][name].i64();
  }
  check(opmeter_context_add_counters(context.get(), layout.get(), counters.data(), nullptr, counters.size()));

  opmeter_profile* snapshot = nullptr;
  check(opmeter_context_snapshot(context.get(), &snapshot));
  const Owned<opmeter_profile> profile(snapshot, opmeter_profile_free);
  return write_report(profile.get(), "xla-profile", options);
}

const Suite builder("execution-profile/builder", {".json", ".txt"}, [](const Case& one) {
  const Json root = Json::parse(one.read(".json"));
  auto alone = sized<opmeter_format_options>();
  alone.has_graph = 1;
  one.expect(".txt", report(root, {&root}, &alone));
});

const Suite module("execution-profile/module", {".json", ".txt", ".hlo"}, [](const Case& one) {
  const Json root = Json::parse(one.read(".json"));
  Computations computations;
  for (const Json& computation : root["computations"].items()) computations.push_back(&computation);
  std::sort(computations.begin(), computations.end(),
            [](const Json* left, const Json* right) { return (*left)["index"].u64() < (*right)["index"].u64(); });
  one.expect(".txt", report(root, computations, nullptr));
});

const Suite metric_table("execution-profile/metric-table", {".json", ".txt"}, [](const Case& one) {
  one.expect(".txt", replay_in_rust("format::xla::replay::metric_table", one.path(".json")));
});

const Suite numbers("execution-profile", {".tsv"}, [](const Case& one) {
  one.expect(".tsv", replay_in_rust("format::xla::replay::number_formats", one.path(".tsv")));
});

}  // namespace
}  // namespace conformance
