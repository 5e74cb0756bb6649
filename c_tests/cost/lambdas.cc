// The C++ header's lambdas and static registrations.
#include <opmeter/cost.hpp>
#include <stdexcept>
#include <string_view>

#include "check.h"

static const opmeter::CostRegistration heuristic("kernel", [](const opmeter_module_op& op, uint64_t size) {
  return op.results[0].dims[0] * 100 + size;
});
static const opmeter::CostRegistration analytic("kernel", [](const opmeter_module_op&, opmeter_estimate& estimate) {
  estimate.flops = 1000;
});

int main() {
  const std::string_view text =
      R"(main { p = f32[4] parameter(0) k = f32[7] custom-call(p), custom_call_target="kernel" n = f32[7] negate(k) })";
  opmeter_module* module = nullptr;
  CHECK_OK(opmeter_module_parse_hlo(text.data(), text.size(), &module));

  int calls = 0;
  opmeter::Analysis first;
  CHECK(first.register_heuristic("negate", [&calls](const opmeter_module_op&, uint64_t) {
    ++calls;
    return std::nullopt;
  }));
  opmeter::Analysis analysis = std::move(first);
  CHECK(analysis.run(module).ok());
  CHECK_EQ(calls, 1);
  CHECK_EQ(analysis.cost(1, 0)->cost, 704);
  CHECK_EQ(analysis.cost(2)->source, OPMETER_COST_BUILT_IN);
  CHECK_EQ(analysis.estimate()->flops, 1007);
  CHECK(!analysis.cost(3, 0));

  CHECK(analysis.register_analytic("negate", [](auto&, auto&) { throw std::runtime_error("no"); }));
  CHECK_EQ(analysis.run(module).code(), OPMETER_ERROR_CALLBACK);
  {
    const opmeter::CostRegistration again("kernel", [](const opmeter_module_op&, uint64_t) { return 1; });
    opmeter::Analysis broken;
    CHECK(!analysis.cost(3, 0));  // Replaces the thread's last error.
    const opmeter::Status status = broken.run(module);
    CHECK_EQ(status.code(), OPMETER_ERROR_INVALID_ARGUMENT);
    CHECK_CONTAINS(status.message().c_str(), "kernel");
  }
  CHECK(opmeter::Analysis().status().ok());
  opmeter_module_free(module);
}
