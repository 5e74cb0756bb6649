// The summary options, formatters of the host's own, and the count of passes.
#include <opmeter/formatter.hpp>

#include <filesystem>
#include <fstream>
#include <iterator>
#include <stdexcept>

#include "check.h"

namespace {

using std::to_string;

template <class Struct>
Struct sized() {
  Struct value{};
  value.struct_size = sizeof value;
  return value;
}

// An initialization, then two runs with the host's totals: three ops, and one inside a delegate.
opmeter_profile* record() {
  opmeter_context* context = nullptr;
  CHECK_OK(opmeter_context_new(nullptr, &context));
  auto graph = sized<opmeter_graph_info>();
  graph.name = {"main", 4};
  CHECK_OK(opmeter_context_describe_graph(context, &graph));

  opmeter_span run = opmeter_run_begin(context, nullptr, OPMETER_PHASE_INIT);
  opmeter_event_add(context, "AllocateTensors", OPMETER_EVENT_DEFAULT, 9000, 0, 0);
  opmeter_run_end(context, run);
  for (uint64_t scale : {1000, 3000}) {
    run = opmeter_run_begin(context, nullptr, OPMETER_PHASE_STEADY);
    auto details = sized<opmeter_event_details>();
    details.given = OPMETER_GIVEN_MEMORY;
    details.memory_bytes = 5000;
    opmeter_event_add_with(context, "ADD", OPMETER_EVENT_OP, 1 * scale, 0, 0, &details);
    opmeter_event_add(context, "MUL", OPMETER_EVENT_OP, 3 * scale, 1, 0);
    opmeter_event_add(context, "SUB", OPMETER_EVENT_OP, 2 * scale, 2, 0);
    opmeter_event_add(context, "conv", OPMETER_EVENT_DELEGATE_OP, scale, 0, 0);
    details.given |= OPMETER_GIVEN_TOTAL;
    details.total_ns = 10 * scale;
    opmeter_event_end_with(context, run, &details);
  }
  opmeter_profile* profile = nullptr;
  CHECK_OK(opmeter_context_snapshot(context, &profile));
  opmeter_context_free(context);
  return profile;
}

opmeter_profile* profile;

opmeter_summary_options steady_only() {
  auto summary = sized<opmeter_summary_options>();
  summary.as_benchmark = OPMETER_SUMMARY_OFF;
  return summary;
}

std::string report(const char* format, const opmeter_summary_options& summary,
                   const opmeter_formatter* formatter = nullptr, const opmeter_profile* of = profile) {
  auto options = sized<opmeter_format_options>();
  options.summary = &summary;
  options.formatter = formatter;
  opmeter_buffer* buffer = nullptr;
  CHECK_OK(opmeter_profile_write_buffer(of, format, &options, &buffer));
  std::string text(opmeter_buffer_data(buffer), opmeter_buffer_size(buffer));
  opmeter_buffer_free(buffer);
  return text;
}

int occurrences(const std::string& text, const char* part) {
  int count = 0;
  for (size_t at = 0; (at = text.find(part, at)) != std::string::npos; ++at) ++count;
  return count;
}

void test_defaults_read_back() {
  const auto spell = [](const char* format) {
    auto o = sized<opmeter_summary_options>();
    CHECK_OK(opmeter_summary_options_get_defaults(format, &o));
    const auto on = [](uint32_t value) -> std::string {
      return value == OPMETER_SUMMARY_ON ? "on " : value == OPMETER_SUMMARY_OFF ? "off " : "? ";
    };
    return on(o.show_run_order) + to_string(o.run_order_limit) + " " + on(o.show_time) +
           to_string(o.time_limit) + " " + on(o.show_memory) + to_string(o.memory_limit) + " " +
           on(o.show_type) + on(o.show_summary) + on(o.format_as_csv);
  };
  CHECK(spell(nullptr) == "on -1 on 10 on 10 on on off ");
  CHECK(spell("tflite-csv") == "on -1 on 10 off 10 on off on ");
  for (const char* format : {"tflite", "tflite-short", "tflite-proto"}) {
    CHECK(spell(format) == "on -1 on 10 off 10 on off off ");
    auto defaults = sized<opmeter_summary_options>();
    CHECK_OK(opmeter_summary_options_get_defaults(format, &defaults));
    CHECK(report(format, defaults) == report(format, sized<opmeter_summary_options>()));
  }
  auto untouched = sized<opmeter_summary_options>();
  CHECK_EQ(opmeter_summary_options_get_defaults("json", &untouched), OPMETER_ERROR_INVALID_ARGUMENT);
  CHECK_CONTAINS(opmeter_last_error(), "tflite-csv");
  CHECK_EQ(untouched.time_limit, 0);
}

void test_each_option_has_its_effect() {
  using Options = opmeter_summary_options;
  struct Switch {
    uint32_t Options::*field;
    const char* text;
    int when_off, when_on;
  };
  for (const Switch& option : {Switch{&Options::show_run_order, "= Run Order =", 0, 2},
                               Switch{&Options::show_time, "= Top by Computation Time =", 0, 2},
                               Switch{&Options::show_memory, "= Top by Memory Use =", 0, 2},
                               Switch{&Options::show_type, "= Summary by node type =", 0, 2},
                               Switch{&Options::show_summary, "3 nodes observed", 1, 2},
                               Switch{&Options::format_as_csv, "node type, count", 0, 2},
                               Switch{&Options::as_benchmark, "Profiling Info for", 0, 2}}) {
    for (const char* format : {"tflite", "tflite-csv"}) {
      Options options = steady_only();
      options.*option.field = OPMETER_SUMMARY_OFF;
      CHECK_EQ(occurrences(report(format, options), option.text), option.when_off);
      options.*option.field = OPMETER_SUMMARY_ON;
      CHECK_EQ(occurrences(report(format, options), option.text), option.when_on);
    }
  }
  for (const auto limit : {&Options::run_order_limit, &Options::time_limit, &Options::memory_limit}) {
    Options options = steady_only();
    options.show_memory = OPMETER_SUMMARY_ON;
    options.*limit = 1;
    CHECK_EQ(occurrences(report("tflite", options), "[Unknown]"), 7);
    options.*limit = OPMETER_SUMMARY_ALL_ROWS;
    CHECK_EQ(occurrences(report("tflite", options), "[Unknown]"), 9);
  }

  Options wrong = steady_only();
  wrong.show_type = 3;
  auto options = sized<opmeter_format_options>();
  options.summary = &wrong;
  CHECK_EQ(opmeter_profile_write(profile, "tflite", &options, "-"), OPMETER_ERROR_INVALID_ARGUMENT);
  CHECK_CONTAINS(opmeter_last_error(), "show_type");
}

void test_the_hosts_totals_and_memory() {
  opmeter_summary_options options = steady_only();
  options.show_memory = OPMETER_SUMMARY_ON;
  const std::string text = report("tflite-csv", options);
  CHECK_CONTAINS(text.c_str(),
                 "Memory Use ==============================\n"
                 "node type, first, avg_ms, %, cdf%, mem KB, times called, name\n"
                 "ADD, 0.001, 0.002, 10%, 10%, 5, 1, [Unknown]:0\n");
  CHECK_CONTAINS(text.c_str(),
                 "Timings (microseconds): count=2 first=10 curr=30 min=10 max=30 avg=20 std=10\n"
                 "Memory (bytes): count=2 curr=5000(all same)\n");
}

struct Listing : opmeter::Formatter {
  std::string output(const opmeter::Summary& summary) const override {
    std::string text;
    for (const auto& section : summary.sections()) {
      text += section.is_delegate ? "delegate" : section.name_view();
      text += " " + to_string(section.phase) + " " + to_string(section.run_total_ns.sum) + "\n";
      for (const auto& node : section.nodes) {
        text += std::string(node.type_view()) + " " + std::string(node.name_view()) + " " +
                to_string(node.run_order) + " " + to_string(node.time_ns.max) + " " +
                to_string(node.memory_bytes.sum) + "\n";
      }
    }
    return text;
  }

  std::string short_summary(const opmeter::Summary& summary) const override {
    return "<" + summary.default_report() + ">";
  }
};

void test_a_formatter_replaces_the_report() {
  const std::string steady =
      "main 0 40000\nADD [Unknown]:0 0 3000 10000\nMUL [Unknown]:1 1 9000 0\n"
      "SUB [Unknown]:2 2 6000 0\ndelegate 0 4000\nDelegateOpInvoke Delegate/conv:0 3 3000 0\n";
  auto original = new Listing;
  const Listing listing = *original;
  delete original;
  for (const char* format : {"tflite", "tflite-proto", static_cast<const char*>(nullptr)}) {
    CHECK(report(format, steady_only(), listing.get()) == steady);
  }
  CHECK(report("tflite-short", steady_only(), listing.get()) ==
        "<" + report("tflite-short", steady_only()) + ">");
  CHECK(report("tflite", sized<opmeter_summary_options>(), listing.get()) ==
        "Profiling Info for Benchmark Initialization:\n"
        "main 2 9000\nAllocateTensors AllocateTensors/0 0 9000 0\n\n"
        "Operator-wise Profiling Info for Regular Benchmark Runs:\n" + steady + "\n");
}

void test_a_formatter_has_options() {
  // All that upstream's CSV formatter does.
  struct Csv : opmeter::Formatter {
    void adjust_options(opmeter_summary_options& options) const override {
      CHECK_EQ(options.time_limit, 10);
      options.format_as_csv = OPMETER_SUMMARY_ON;
    }
  } csv;
  opmeter_summary_options options = steady_only();
  CHECK(report("tflite", options, csv.get()) == report("tflite-csv", options));

  struct Joined : Csv {
    std::string output(const opmeter::Summary& summary) const override {
      const auto& section = summary.sections().front();
      return std::string(section.output_view()) + std::string(section.short_summary_view());
    }
  } joined;
  const std::string whole = report("tflite-csv", options);
  CHECK(report("tflite", options, joined.get()) == whole.substr(0, whole.find("\nDelegate internal")));

  options.format_as_csv = OPMETER_SUMMARY_OFF;
  CHECK(report("tflite", options, csv.get()) == report("tflite", options));
  const auto no_callbacks = sized<opmeter_formatter>();
  CHECK(report("tflite", options, &no_callbacks) == report("tflite", options));
}

void expect_failure(const opmeter_formatter* formatter, const char* message) {
  std::filesystem::remove_all("out");
  std::filesystem::create_directory("out");
  std::ofstream("out/old") << "old";
  auto options = sized<opmeter_format_options>();
  options.formatter = formatter;
  for (const char* path : {"out/old", "out/new"}) {
    CHECK_EQ(opmeter_profile_write(profile, "tflite", &options, path), OPMETER_ERROR_CALLBACK);
    CHECK_CONTAINS(opmeter_last_error(), message);
  }
  std::ifstream old("out/old");
  CHECK(std::string(std::istreambuf_iterator<char>(old), {}) == "old");
  CHECK_EQ(std::distance(std::filesystem::directory_iterator("out"), {}), 1);

  const auto never = [](void*, const char*, size_t) -> opmeter_status { FAIL("%s", "a part was written"); };
  CHECK_EQ(opmeter_profile_write_callback(profile, "tflite", &options, never, nullptr),
           OPMETER_ERROR_CALLBACK);
}

void test_a_failing_formatter_writes_nothing() {
  auto formatter = sized<opmeter_formatter>();
  formatter.write_output = [](void*, opmeter_summary* summary) -> opmeter_status {
    auto section = sized<opmeter_summary_section>();
    auto node = sized<opmeter_summary_node>();
    const size_t count = opmeter_summary_section_count(summary);
    CHECK_EQ(opmeter_summary_get_section(summary, count, &section), OPMETER_ERROR_NOT_FOUND);
    CHECK_OK(opmeter_summary_get_section(summary, 0, &section));
    CHECK_EQ(opmeter_summary_get_node(summary, 0, section.node_count, &node), OPMETER_ERROR_NOT_FOUND);
    const std::string large(100000, 'x');
    CHECK_OK(opmeter_summary_append(summary, large.data(), large.size()));
    return section.phase == OPMETER_PHASE_INIT ? OPMETER_OK : 42;
  };
  expect_failure(&formatter, "write_output failed with status 42");

  formatter.write_output = [](void*, opmeter_summary* summary) -> opmeter_status {
    opmeter_summary_append(summary, nullptr, 1);
    return OPMETER_OK;
  };
  expect_failure(&formatter, "data is null");

  formatter.get_options = [](void*, opmeter_summary_options*) -> opmeter_status { return 1; };
  expect_failure(&formatter, "get_options failed");

  struct Failing : opmeter::Formatter {
    std::string output([[maybe_unused]] const opmeter::Summary& summary) const override {
#ifdef __cpp_exceptions
      throw std::runtime_error("out of ink");
#else
      summary.fail("out of ink");
      return "half";
#endif
    }
  } failing;
  expect_failure(failing.get(), "out of ink");
}

void test_a_partition_with_operators_counts_once() {
  opmeter_context* context = nullptr;
  CHECK_OK(opmeter_context_new(nullptr, &context));
  for (int i = 0; i < 2; ++i) {
    const opmeter_span run = opmeter_run_begin(context, nullptr, OPMETER_PHASE_STEADY);
    const opmeter_span partition = opmeter_event_begin(context, "XNNPack", OPMETER_EVENT_OP, 9, 0);
    opmeter_event_add(context, "GEMM", OPMETER_EVENT_DELEGATE_PROFILED_OP, 7000, 0, 0);
    opmeter_event_end(context, partition);
    opmeter_run_end(context, run);
  }
  opmeter_profile* delegated = nullptr;
  CHECK_OK(opmeter_context_snapshot(context, &delegated));
  CHECK(report("tflite-short", steady_only(), nullptr, delegated) ==
        "Timings (microseconds): count=2 curr=7(all same)\nMemory (bytes): count=0\n"
        "1 nodes observed\n\n");
  opmeter_profile_free(delegated);
  opmeter_context_free(context);
}

void test_variants_and_devices_have_their_own_sections() {
  struct Totals : opmeter::Formatter {
    std::string output(const opmeter::Summary& summary) const override {
      std::string text;
      for (const auto& section : summary.sections()) {
        for (auto part : {section.model_view(), section.variant_view(), section.device_view()}) {
          text += std::string(part) + "/";
        }
        text += to_string(section.run_total_ns.count) + "/" + to_string(section.run_total_ns.sum) + " ";
      }
      return text;
    }
  } totals;
  opmeter_context* context = nullptr;
  CHECK_OK(opmeter_context_new(nullptr, &context));
  for (const char* variant : {"long", "short", "short"}) {
    opmeter_span run = opmeter_run_begin_variant(context, "net", variant, OPMETER_PHASE_STEADY);
    opmeter_event_add(context, "ADD", OPMETER_EVENT_OP, variant[0] == 'l' ? 9000 : 1000, 0, 0);
    opmeter_run_end(context, run);
  }
  auto kernel = sized<opmeter_track_event>();
  kernel.op_type = {"ADD", 3};
  kernel.kind = OPMETER_EVENT_OP;
  kernel.duration_ns = 70000;
  kernel.model = {"net", 3};
  kernel.variant = {"long", 4};
  opmeter_track_add(context, opmeter_track_begin(context, "stream", "GPU:0"), &kernel);
  opmeter_profile* mixed = nullptr;
  CHECK_OK(opmeter_context_snapshot(context, &mixed));
  CHECK(report("tflite", steady_only(), totals.get(), mixed) ==
        "net/long//1/9000 net/long/GPU:0/1/70000 net/short//2/2000 ");
  opmeter_profile_free(mixed);
  opmeter_context_free(context);
}

void test_the_count_of_passes() {
  opmeter_context* recording = nullptr;
  CHECK_OK(opmeter_context_new(nullptr, &recording));
  for (opmeter_context* context : {recording, static_cast<opmeter_context*>(nullptr)}) {
    opmeter_pass_end(context, "never started");
    opmeter_pass_start(context, "still open");
    opmeter_pass_start(context, "dce");
    opmeter_pass_end(context, "dce");
    opmeter_pass_start(context, "dce");
    opmeter_pass_fail(context, "dce", "INTERNAL");
    uint64_t count = 99;
    CHECK_OK(opmeter_context_count_passes(context, &count));
    CHECK_EQ(count, context ? 2 : 0);
  }
  opmeter_context_free(recording);
}

void test_an_unknown_format_lists_the_known_ones() {
  CHECK_EQ(opmeter_profile_write(profile, "tflight", nullptr, "-"), OPMETER_ERROR_INVALID_ARGUMENT);
  CHECK_CONTAINS(opmeter_last_error(), "tflite-proto");
  CHECK_CONTAINS(opmeter_last_error(), "xla-passes");
}

}  // namespace

int main() {
  profile = record();
  test_defaults_read_back();
  test_each_option_has_its_effect();
  test_the_hosts_totals_and_memory();
  test_a_formatter_replaces_the_report();
  test_a_formatter_has_options();
  test_a_failing_formatter_writes_nothing();
  test_a_partition_with_operators_counts_once();
  test_variants_and_devices_have_their_own_sections();
  test_the_count_of_passes();
  test_an_unknown_format_lists_the_known_ones();
  opmeter_profile_free(profile);
}
