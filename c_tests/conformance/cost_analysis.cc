// The cost-analysis topic: HLO modules, OpCostMapProto files and TFRT functions.
#include <cmath>
#include <deque>
#include <map>

#include "frame/frame.h"

namespace conformance {
namespace {

Owned<opmeter_analysis> analyze(const opmeter_module* module, uint32_t cost_model) {
  auto options = sized<opmeter_analysis_options>();
  options.convention = OPMETER_CONVENTION_XLA;
  options.cost_models = cost_model;
  options.flops_per_second = 1e12;
  options.transcendentals_per_second = 1e11;
  options.bytes_per_second = 1e11;
  opmeter_analysis* analysis = nullptr;
  check(opmeter_analysis_new(&options, &analysis));
  Owned<opmeter_analysis> owned(analysis, opmeter_analysis_free);
  check(opmeter_analysis_run(analysis, module, nullptr));
  return owned;
}

void expect_estimate(const std::string& what, const opmeter_analysis* analysis, int64_t graph, int64_t op,
                     const double (&expected)[4]) {
  auto actual = sized<opmeter_estimate>();
  check(opmeter_analysis_get_estimate(analysis, op, graph, &actual));
  const uint64_t all =
      OPMETER_GIVEN_FLOPS | OPMETER_GIVEN_TRANSCENDENTALS | OPMETER_GIVEN_BYTES | OPMETER_GIVEN_OPTIMAL_SECONDS;
  if (actual.given != all) fail(what + " has an unknown figure");
  // The expectations are f32 values, and one of ten digits or more is printed rounded.
  const char* names[] = {"flops", "transcendentals", "bytes"};
  const int64_t counts[] = {actual.flops, actual.transcendentals, actual.bytes};
  for (int i = 0; i < 3; ++i) {
    const auto count = static_cast<int64_t>(static_cast<float>(expected[i]));
    expect_equal(std::string(names[i]) + " of " + what, std::to_string(count), std::to_string(counts[i]));
  }
  if (!(std::abs(actual.optimal_seconds - expected[3]) <= 1e-5 * std::abs(expected[3]))) {
    fail("the optimal time of " + what + " is " + std::to_string(actual.optimal_seconds * 1e12) + " ps, not " +
         std::to_string(expected[3] * 1e12));
  }
}

struct Instruction {
  int64_t graph, index;
  Fields opcode_and_category;
};
using Instructions = std::map<Fields, Instruction>;

opmeter_status collect(void* data, int64_t index, int64_t graph_index, const opmeter_module_op* op,
                       const opmeter_module_graph* graph) {
  const auto text = [](opmeter_str string) { return std::string(string.data, string.size); };
  auto& instructions = *static_cast<Instructions*>(data);
  instructions[{text(graph->name), text(op->name)}] = {graph_index, index, {text(op->op_type), text(op->category)}};
  return OPMETER_OK;
}

void replay_hlo(const Case& one) {
  opmeter_module* module = nullptr;
  check(opmeter_module_read_hlo(one.path(".hlo").c_str(), &module));
  const Owned<opmeter_module> owned(module, opmeter_module_free);
  const auto analysis = analyze(module, OPMETER_ANALYSIS_ANALYTIC);
  Instructions instructions;
  check(opmeter_module_visit(module, collect, &instructions));

  const auto rows = parse_tsv(one.read(".tsv"));
  for (size_t i = 1; i < rows.size(); ++i) {
    const Fields& row = rows[i];
    const std::string what = row.at(1) + " in " + row.at(0);
    const auto found = instructions.find({row[0], row[1]});
    if (found == instructions.end()) fail("the module has no " + what);
    const Instruction& instruction = found->second;
    expect_equal(what, tsv_line({row.at(2), row.at(3)}), tsv_line(instruction.opcode_and_category));
    expect_estimate(what, analysis.get(), instruction.graph, instruction.index,
                    {to_f64(row.at(4)), to_f64(row.at(5)), to_f64(row.at(6)), to_f64(row.at(7))});
  }
  expect_equal("the number of instructions", std::to_string(rows.size() - 1), std::to_string(instructions.size()));

  const Json total = Json::parse(one.read(".json"));
  expect_estimate("the module", analysis.get(), -1, -1,
                  {total["flops"].f64(), total["transcendentals"].f64(), total["bytes_accessed"].f64(),
                   total["optimal_seconds"].f64()});
}

std::string encode(const opmeter_cost_map* map, uint32_t encoding) {
  opmeter_buffer* buffer = nullptr;
  check(opmeter_cost_map_write_buffer(map, encoding, &buffer));
  const Owned<opmeter_buffer> owned(buffer, opmeter_buffer_free);
  return {opmeter_buffer_data(buffer), opmeter_buffer_size(buffer)};
}

void replay_cost_map(const Case& one) {
  opmeter_cost_map* map = nullptr;
  check(opmeter_cost_map_new(0, &map));
  const Owned<opmeter_cost_map> owned(map, opmeter_cost_map_free);
  std::map<int64_t, uint64_t> pairs;
  const auto rows = parse_tsv(one.read(".tsv"));
  for (size_t i = 1; i < rows.size(); ++i) {
    const int64_t key = to_i64(rows[i].at(0));
    pairs[key] = to_u64(rows[i].at(1));
    check(opmeter_cost_map_set(map, key, pairs[key]));
  }
  const std::string wire = from_hex(one.read(".hex"));
  one.expect(".pbtxt", encode(map, OPMETER_COST_MAP_TEXT));
  expect_equal("the wire format", wire, encode(map, OPMETER_COST_MAP_BINARY));

  for (const std::string& bytes : {one.read(".pbtxt"), wire}) {
    opmeter_cost_map* read = nullptr;
    check(opmeter_cost_map_parse(bytes.data(), bytes.size(), 0, &read));
    const Owned<opmeter_cost_map> owned_read(read, opmeter_cost_map_free);
    const size_t count = opmeter_cost_map_keys(read, nullptr, 0);
    expect_equal("the number of keys read", std::to_string(pairs.size()), std::to_string(count));
    for (const auto& [key, expected] : pairs) {
      uint64_t cost = 0;
      check(opmeter_cost_map_get(read, key, &cost));
      expect_equal("the cost read for " + std::to_string(key), std::to_string(expected), std::to_string(cost));
    }
  }
}

// Owns what a list of shapes points to, but for the strings of the JSON.
struct Shapes {
  explicit Shapes(const Json& tensors) {
    for (const Json& tensor : tensors.items()) {
      opmeter_shape shape{};
      shape.element_type = str(tensor["dtype"].string());
      shape.rank = OPMETER_UNRANKED;
      if (tensor.has("dims")) {
        auto& extents = dims.emplace_back();
        for (const Json& extent : tensor["dims"].items()) extents.push_back(extent.i64());
        shape.dims = extents.data();
        shape.rank = static_cast<int64_t>(extents.size());
      }
      list.push_back(shape);
    }
  }

  std::deque<std::vector<int64_t>> dims;
  std::vector<opmeter_shape> list;
};

void replay_tfrt(const Case& one) {
  const Json function = Json::parse(one.read(".json"));
  opmeter_module* module = nullptr;
  check(opmeter_module_new(&module));
  const Owned<opmeter_module> owned(module, opmeter_module_free);
  const Shapes arguments(function["arguments"]);
  auto graph = sized<opmeter_module_graph>();
  graph.arguments = arguments.list.data();
  graph.argument_count = arguments.list.size();
  check(opmeter_module_add_graph(module, &graph, nullptr));
  for (const Json& given : function["ops"].items()) {
    const Shapes inputs(given["inputs"]), outputs(given["outputs"]);
    auto op = sized<opmeter_module_op>();
    op.op_type = str(given["op"].string());
    op.operands = inputs.list.data();
    op.operand_count = inputs.list.size();
    op.results = outputs.list.data();
    op.result_count = outputs.list.size();
    check(opmeter_module_add_op(module, 0, &op, nullptr));
  }

  const auto analysis = analyze(module, OPMETER_ANALYSIS_HEURISTIC);
  int64_t index = 0;
  for (const Json& given : function["ops"].items()) {
    auto cost = sized<opmeter_op_cost>();
    check(opmeter_analysis_get_cost(analysis.get(), index, 0, &cost));
    expect_equal("the cost of op " + std::to_string(index++) + ", " + given["op"].string(),
                 std::to_string(given["expected_cost"].u64()), std::to_string(cost.cost));
  }
}

const Suite hlo("cost-analysis/hlo", {".hlo", ".json", ".tsv"}, replay_hlo);
const Suite cost_maps("cost-analysis/op-cost-map", {".tsv", ".pbtxt", ".hex"}, replay_cost_map);
const Suite tfrt("cost-analysis/tfrt", {".json"}, replay_tfrt);

}  // namespace
}  // namespace conformance
