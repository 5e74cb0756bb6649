// Cost functions as C++17 lambdas, on top of opmeter_analysis.
// SPDX-License-Identifier: Apache-2.0
//
//   static const opmeter::CostRegistration gather("my.Gather", [](const opmeter_module_op& op, uint64_t) {
//     return 4 * op.results[0].dims[0];
//   });
//
//   opmeter::Analysis analysis;
//   analysis.register_analytic("my_kernel", [](const opmeter_module_op&, opmeter_estimate& estimate) {
//     estimate.flops = 1000;
//   });
//   const opmeter::Status status = analysis.run(module);
//   if (!status.ok()) puts(status.message().c_str());
//
// It reports no error by exception, and works without them. It needs the library to be linked.
#ifndef OPMETER_COST_HPP
#define OPMETER_COST_HPP

#include <opmeter.h>

#include <functional>
#include <list>
#include <memory>
#include <mutex>
#include <opmeter/detail/values.hpp>
#include <optional>
#include <string>
#include <utility>

namespace opmeter {

/// Is given an op and its graph's default size. No value leaves the op to the built-in rules.
using HeuristicFunction = std::function<std::optional<uint64_t>(const opmeter_module_op&, uint64_t)>;
/// Changes an estimate that starts with no work and the bytes of all operands and results.
using AnalyticFunction = std::function<void(const opmeter_module_op&, opmeter_estimate&)>;

/// While one lives, every new Analysis gets its function. Define it at namespace scope, beside the op.
/// The list lives in the host's binary; the library keeps no such list.
class CostRegistration {
 public:
  CostRegistration(std::string op_type, HeuristicFunction function)
      : op_type_(std::move(op_type)), heuristic_(std::move(function)) {
    enlist();
  }
  CostRegistration(std::string op_type, AnalyticFunction function)
      : op_type_(std::move(op_type)), analytic_(std::move(function)) {
    enlist();
  }
  CostRegistration(const CostRegistration&) = delete;
  CostRegistration& operator=(const CostRegistration&) = delete;
  ~CostRegistration() {
    const std::lock_guard<std::mutex> lock(registry().mutex);
    registry().all.remove(this);
  }

 private:
  friend class Analysis;

  struct Registry {
    std::mutex mutex;
    std::list<const CostRegistration*> all;
  };

  static Registry& registry() {
    static Registry registry;
    return registry;
  }

  void enlist() {
    const std::lock_guard<std::mutex> lock(registry().mutex);
    registry().all.push_back(this);
  }

  std::string op_type_;
  HeuristicFunction heuristic_;
  AnalyticFunction analytic_;
};

/// Owns an opmeter_analysis and its functions. Register them from one thread at a time. A function
/// that throws fails the run with OPMETER_ERROR_CALLBACK.
class Analysis {
 public:
  explicit Analysis(const opmeter_analysis_options* options = nullptr) {
    opmeter_analysis* analysis = nullptr;
    status_ = check(opmeter_analysis_new(options, &analysis));
    analysis_.reset(analysis);
    const std::lock_guard<std::mutex> lock(CostRegistration::registry().mutex);
    for (const CostRegistration* one : CostRegistration::registry().all) {
      if (!status_) break;
      status_ = one->heuristic_ ? register_heuristic(one->op_type_, one->heuristic_)
                                : register_analytic(one->op_type_, one->analytic_);
    }
  }

  /// How construction went: it fails for bad options, and for two registrations of one type. `run`
  /// then fails in the same way.
  const Status& status() const { return status_; }

  /// For the opmeter_analysis_ functions.
  opmeter_analysis* get() const { return analysis_.get(); }

  Status register_heuristic(const std::string& op_type, HeuristicFunction function) {
    HeuristicFunction& kept = heuristics_.emplace_back(std::move(function));
    return check(opmeter_analysis_register_heuristic(get(), op_type.c_str(), kept ? call_heuristic : nullptr, &kept));
  }

  Status register_analytic(const std::string& op_type, AnalyticFunction function) {
    AnalyticFunction& kept = analytics_.emplace_back(std::move(function));
    return check(opmeter_analysis_register_analytic(get(), op_type.c_str(), kept ? call_analytic : nullptr, &kept));
  }

  Status run(const opmeter_module* module, const opmeter_cost_map* measured = nullptr) {
    return status_ ? check(opmeter_analysis_run(get(), module, measured)) : status_;
  }

  /// No value if there is no such result; opmeter_last_error() says why.
  std::optional<opmeter_op_cost> cost(int64_t op_index, int64_t graph_index = -1) const {
    return result(opmeter_analysis_get_cost, op_index, graph_index);
  }

  /// By default, of the whole module.
  std::optional<opmeter_estimate> estimate(int64_t op_index = -1, int64_t graph_index = -1) const {
    return result(opmeter_analysis_get_estimate, op_index, graph_index);
  }

 private:
  struct Free {
    void operator()(opmeter_analysis* analysis) const { opmeter_analysis_free(analysis); }
  };

  static Status check(opmeter_status code) { return Status(code, code == OPMETER_OK ? "" : opmeter_last_error()); }

  template <class Result>
  std::optional<Result> result(opmeter_status (*fetch)(const opmeter_analysis*, int64_t, int64_t, Result*),
                               int64_t op_index, int64_t graph_index) const {
    Result value = sized<Result>();
    if (fetch(get(), op_index, graph_index, &value) != OPMETER_OK) return std::nullopt;
    return value;
  }

  // An exception must not unwind through the library.
  template <class Body>
  static opmeter_status contained(Body body) noexcept {
#ifdef __cpp_exceptions
    try {
      return body();
    } catch (...) {
      return OPMETER_ERROR_CALLBACK;
    }
#else
    return body();
#endif
  }

  static opmeter_status call_heuristic(void* data, const opmeter_module_op* op, uint64_t default_size,
                                       uint64_t* cost) {
    return contained([&]() -> opmeter_status {
      const std::optional<uint64_t> given = (*static_cast<HeuristicFunction*>(data))(*op, default_size);
      *cost = given.value_or(0);
      return given ? OPMETER_OK : OPMETER_ERROR_NOT_FOUND;
    });
  }

  static opmeter_status call_analytic(void* data, const opmeter_module_op* op, opmeter_estimate* estimate) {
    return contained([&]() -> opmeter_status {
      (*static_cast<AnalyticFunction*>(data))(*op, *estimate);
      return OPMETER_OK;
    });
  }

  // Lists, because the library holds the functions' addresses.
  std::list<HeuristicFunction> heuristics_;
  std::list<AnalyticFunction> analytics_;
  std::unique_ptr<opmeter_analysis, Free> analysis_;
  Status status_;
};

}  // namespace opmeter

#endif
