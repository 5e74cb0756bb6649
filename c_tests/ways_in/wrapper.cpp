// <opmeter/opmeter.hpp>, on a clock that the test moves.
#include <opmeter/opmeter.hpp>

#include <atomic>
#include <cstdio>
#include <fstream>
#include <iterator>
#include <stdexcept>
#include <thread>

#include "query.h"
#include "rows.h"

using namespace std::literals;
using opmeter::Context, opmeter::OnTrack, opmeter::Pass, opmeter::Profile, opmeter::Run, opmeter::Span,
    opmeter::Track;

namespace {

std::atomic<uint64_t> now_ns{1};

Context make_context() {
  auto options = opmeter::sized<opmeter_context_options>();
  options.now_ns = [](void*) { return now_ns.load(); };
  Context context(options);
  CHECK(context.status().ok());
  return context;
}

Profile snapshot_without_losses(const Context& context) {
  Profile profile = context.snapshot();
  CHECK_EQ(table_size(profile.get(), OPMETER_TABLE_LOSSES), 0);
  return profile;
}

void scopes_nest_and_take_any_string() {
  const Context context = make_context();
  opmeter_event_id id = 0;
  CHECK(context.register_event("BY_ID", OPMETER_EVENT_OP, 2, 0, &id).ok());
  {
    Run run(context, "model"s, OPMETER_PHASE_WARMUP);
    Span outer(context, "WHILE and more"sv.substr(0, 5), OPMETER_EVENT_OP, 0, 0);
    now_ns += 10;
    {
      Span inner(context, "ADD", OPMETER_EVENT_OP, 1, 0);
      now_ns += 30;
    }
    Span by_id(context, id);
    now_ns += 5;
  }
  { Run steady(context, OPMETER_PHASE_STEADY); }
  const Profile profile = snapshot_without_losses(context);
  const opmeter_row loop = row_of_type(profile.get(), "WHILE");
  CHECK_EQ(loop.time.total_ns, 45);
  CHECK_EQ(loop.self_ns, 10);
  CHECK_EQ(loop.id.phase, OPMETER_PHASE_WARMUP);
  CHECK(str_is(loop.id.model, "model"));
  CHECK_EQ(row_of_type(profile.get(), "BY_ID").time.total_ns, 5);
  CHECK_EQ(table_size(profile.get(), OPMETER_TABLE_RUNS), 2);
}

void a_span_ends_once_however_it_is_moved() {
  const Context context = make_context();
  Span first(context, "first");
  now_ns += 7;
  first = Span(context, "second");
  std::thread([&first] {
    Span child = first.child("child");
    now_ns += 2;
  }).join();
  std::thread([moved = std::move(first)]() mutable { moved.end(1, 2); }).join();
  first.end();
  try {
    Span unwound(context, "unwound");
    throw std::runtime_error("");
  } catch (const std::runtime_error&) {
  }
  auto details = opmeter::sized<opmeter_event_details>();
  details.given = OPMETER_GIVEN_MEMORY;
  details.memory_bytes = 64;
  Span(context, "detailed").end(details);

  const Profile profile = snapshot_without_losses(context);
  for (const char* type : {"first", "second", "child", "unwound", "detailed"})
    CHECK_EQ(row_of_type(profile.get(), type).time.count, 1);
  CHECK_EQ(row_of_type(profile.get(), "first").time.total_ns, 7);
  CHECK_EQ(row_of_type(profile.get(), "child").time.total_ns, 2);
  CHECK_EQ(row_of_type(profile.get(), "detailed").memory_max_bytes, 64);
}

void passes_outlive_their_names_and_a_stop() {
  const Context context = make_context();
  const std::string long_name(60, 'p');
  {
    Pass pipeline(context, std::string(long_name));
    Pass(context, "verify").fail("INTERNAL");
    Pass(context, "dce").add_sizes(90, 40);
    context.stop();
    Pass unseen(context, "unseen");
    context.start();
  }
  const Profile profile = snapshot_without_losses(context);
  CHECK_EQ(table_size(profile.get(), OPMETER_TABLE_ROWS), 3);
  CHECK_EQ(row_of_type(profile.get(), long_name.c_str()).time.count, 1);
  CHECK(str_is(row_of_type(profile.get(), "verify").failure, "INTERNAL"));
  CHECK_EQ(row_of_type(profile.get(), "dce").size_after, 40);
}

void runs_take_a_variant_and_spans_a_detail() {
  const Context context = make_context();
  for (const auto variant : {"prefill and more"sv.substr(0, 7), "decode"sv, "decode"sv}) {
    Run run(context, "llm", variant);
    Span op(context, "dot", OPMETER_EVENT_OP, 0, 0);
    now_ns += variant.size();
    op.end_with_detail("8x8"s);
    op.end_with_detail("too late");
  }
  { Run run(context, nullptr, "decode", OPMETER_PHASE_WARMUP); }
  // A phase of 0 must not be taken for a null variant.
  { Run run(context, "plain", 0); }
  const std::string json = snapshot_without_losses(context).format("json");
  CHECK_EQ(json_sum(json.c_str(), "runs", "model=llm variant=prefill", "total_ns"), 7);
  CHECK_EQ(json_sum(json.c_str(), "runs", "model=plain variant=", "count"), 1);
  CHECK_EQ(json_sum(json.c_str(), "warmup.runs", "model= variant=decode", "count"), 1);
  CHECK_EQ(json_sum(json.c_str(), "details", "variant=decode detail=8x8", "total_ns"), 12);
  CHECK_EQ(json_count(json.c_str(), "details", ""), 2);
}

void a_pass_has_workers_and_a_detail() {
  const Context context = make_context();
  Pass pass(context, "lower");
  std::thread([&pass] {
    Span worker = pass.child("function");
    now_ns += 40;
  }).join();
  CHECK(pass.get() != 0);
  pass.end_with_detail("main"sv);
  CHECK_EQ(pass.get(), 0);
  pass.add_sizes(9, 4);
  const std::string json = snapshot_without_losses(context).format("json");
  CHECK_EQ(json_sum(json.c_str(), "passes", "type=lower count=1 size_after=4", "worker_ns"), 40);
  CHECK_EQ(json_sum(json.c_str(), "details", "type=lower detail=main", "total_ns"), 40);
}

void a_thread_goes_back_to_the_track_that_it_was_on() {
  const Context context = make_context();
  {
    Track first(context, "replaced"), second(context, "second and more"sv.substr(0, 6));
    const opmeter_track replaced = first.get();
    first = Track(context, "first"s);
    CHECK(first.get() != 0 && first.get() != replaced);
    Span request;
    {
      OnTrack outer(first);
      request = Span(context, "request");
      try {
        OnTrack inner(second);
        Span other(context, "other");
        now_ns += 3;
        throw std::runtime_error("");
      } catch (const std::runtime_error&) {
      }
      Span parse(context, "parse");
      now_ns += 4;
    }
    CHECK_EQ(opmeter_track_switch(context, 0), 0);
    std::thread([&request, moved = std::move(first)] {
      OnTrack resumed(moved);
      request.end();
    }).join();
    CHECK_EQ(first.get(), 0);
    OnTrack nowhere(first);

    auto kernel = opmeter::sized<opmeter_track_event>();
    kernel.op_type = opmeter::Text("gemm");
    kernel.kind = OPMETER_EVENT_OP;
    kernel.duration_ns = 50;
    Track(context, "stream", "GPU:0"sv).add(kernel);
  }
  const std::string json = snapshot_without_losses(context).format("json");
  CHECK_EQ(json_sum(json.c_str(), "spans", "type=request total_ns=7", "self_ns"), 3);
  CHECK_EQ(json_sum(json.c_str(), "ops", "type=gemm device=GPU:0", "total_ns"), 50);
  CHECK_EQ(json_count(json.c_str(), "threads", "is_track=true name=second device="), 1);
}

void a_track_ends_with_its_scope() {
  const Context context = make_context();
  const opmeter_track ended = Track(context, "brief").get();
  opmeter_track_switch(context, ended);
  CHECK_CONTAINS(context.snapshot().format("json").c_str(), "unusable_track");
}

struct Logger : opmeter::Listener {
  explicit Logger(std::string& into) : log(into) {}
  ~Logger() override { log += "deleted"; }
  uint64_t on_begin(const opmeter_event& event) noexcept override {
    note(event, 0);
    return 41;
  }
  void on_end(uint64_t handle, const int64_t* metadata) noexcept override {
    log += "end " + std::to_string(handle + (metadata ? metadata[1] : 0)) + ";";
  }
  void on_add(const opmeter_event& event, uint64_t ns) noexcept override { note(event, ns); }
  void on_status(const opmeter_event& event, uint32_t code) noexcept override { note(event, code); }
  void on_settings(const opmeter_event& event, const opmeter_settings& settings) noexcept override {
    note(event, settings.data ? *static_cast<const size_t*>(settings.data) : settings.pair_count);
  }
  void note(const opmeter_event& event, uint64_t value) {
    log += opmeter::Text(event.name).str();
    for (int64_t number : {int64_t{event.kind}, int64_t{event.source}, event.op_index, event.graph_index})
      log += " " + std::to_string(number);
    log += " " + std::to_string(value) + ";";
  }
  std::string& log;
};

void telemetry_reaches_a_listener_as_from_c() {
  std::string wrapped, plain;
  const size_t settings = 12;
  {
    const Context context = make_context();
    CHECK(context.add_listener(std::make_unique<Logger>(wrapped)).ok());
    context.report_event("a"sv, 1);
    context.report_op_event("b"s, 3, 4, 2);
    context.report_delegate_event("c", OPMETER_SOURCE_GPU, 5);
    context.report_delegate_op_event("d", 6, 7, OPMETER_SOURCE_GPU, 8);
    context.report_settings("e"sv, &settings);
    context.report_delegate_settings("f", OPMETER_SOURCE_NNAPI, &settings);
    context.add_event("g", OPMETER_EVENT_OP, 9, 1, 2);
    Span(context, "h").end(0, 1);
  }
  const Context context = make_context();
  opmeter_listener_id id = 0;
  CHECK(context.add_listener(std::make_unique<Logger>(plain), 0, &id).ok());
  opmeter_telemetry_report_event(context, "a", 1);
  opmeter_telemetry_report_op_event(context, "b", 3, 4, 2);
  opmeter_telemetry_report_delegate_event(context, "c", OPMETER_SOURCE_GPU, 5);
  opmeter_telemetry_report_delegate_op_event(context, "d", 6, 7, OPMETER_SOURCE_GPU, 8);
  opmeter_telemetry_report_settings(context, "e", &settings);
  opmeter_telemetry_report_delegate_settings(context, "f", OPMETER_SOURCE_NNAPI, &settings);
  opmeter_event_add(context, "g", OPMETER_EVENT_OP, 9, 1, 2);
  opmeter_event_end_with_metadata(context, opmeter_event_begin(context, "h", 1, -1, -1), 0, 1);
  CHECK(context.remove_listener(id).ok());
  CHECK(!context.remove_listener(id).ok());

  CHECK_STREQ(wrapped.c_str(), plain.c_str());
  CHECK_CONTAINS(wrapped.c_str(), "d 128 3 6 7 8;");
  CHECK_CONTAINS(wrapped.c_str(), "end 42;deleted");
}

void reports_are_strings_or_files() {
  Context context;
  context = make_context();
  auto op = opmeter::sized<opmeter_op_info>();
  op.name = opmeter::Text("stem/conv"sv);
  CHECK(context.describe(op).ok());
  CHECK(context.set_label("commit", "abc123"sv).ok());
  context.add_event("CONV_2D", OPMETER_EVENT_OP, 1000, 0, 0);

  const Profile profile = context.snapshot();
  CHECK_CONTAINS(profile.format().c_str(), "stem/conv");
  CHECK_CONTAINS(profile.format("json").c_str(), "abc123");
  CHECK(profile.write("report.csv").ok());
  std::ifstream file("report.csv", std::ios::binary);
  CHECK(std::string(std::istreambuf_iterator<char>(file), {}) == profile.format("csv"));

  opmeter::Status status;
  CHECK(profile.format("xml", nullptr, &status).empty());
  CHECK_EQ(status.code(), OPMETER_ERROR_INVALID_ARGUMENT);
  CHECK_CONTAINS(status.message().c_str(), "xml");

  CHECK(context.set_label("commit", nullptr).ok());
  CHECK(context.snapshot().format("json").find("commit") == std::string::npos);
  CHECK_EQ(context.set_label(nullptr, "value").code(), OPMETER_ERROR_INVALID_ARGUMENT);

  context.reset();
  CHECK_EQ(table_size(context.snapshot().get(), OPMETER_TABLE_ROWS), 0);
}

void outputs_take_a_path_and_then_a_format() {
  std::remove("output");
  std::remove("checkpoint");
  {
    const Context context = make_context();
    CHECK(context.set_output("output", "csv").ok());
    CHECK(context.set_checkpoint("checkpoint", 0, "json").ok());
    Run run(context);
  }
  std::string word;
  CHECK(std::getline(std::ifstream("output"), word, ',') && word == "phase");
  CHECK_EQ(std::ifstream("checkpoint").get(), '{');
}

void a_budget_and_a_live_file_are_options() {
  auto options = opmeter::sized<opmeter_context_options>();
  options.overhead_percent = 0.001;
  options.live_path = "wrapper.live";
  std::remove(options.live_path);
#if defined(_WIN32) || defined(__APPLE__)
  CHECK_CONTAINS(Context(options).status().message().c_str(), "not supported here");
  options.live_path = nullptr;
#endif
  const Context context(options);
  CHECK(context.status().ok() && (!options.live_path || std::ifstream(options.live_path).good()));
  uint64_t sampled = 0;
  for (int i = 0; i < 300; i++) {
    const Run run(context);
    sampled += run.is_sampled();
    Span(context, "ADD", OPMETER_EVENT_OP, 0, 0);
  }
  CHECK(sampled >= 5 && sampled < 100);
  CHECK_EQ(row_of_type(context.snapshot().get(), "ADD").time.count, sampled);
  CHECK(!Run(nullptr).is_sampled());
  std::remove("wrapper.live");
}

void a_context_that_failed_does_nothing(const Context& context, const char* cause) {
  CHECK(!context.get() && !context.is_enabled());
  CHECK_CONTAINS(context.status().message().c_str(), cause);
  Run run(context);
  CHECK_EQ(run.child("child").get(), 0);
  Pass(context, "dce").add_sizes(1, 2);
  Pass(context, "dce").end_with_detail("main");
  CHECK_EQ(Pass(context, "dce").child("child").get(), 0);
  CHECK_EQ(Run(context, "model", "variant").get(), 0);
  const Track track(context, "track");
  const OnTrack on(track);
  track.add(opmeter::sized<opmeter_track_event>());
  context.report_setting_pairs("settings", 0, {{"key", "value"}});
  std::string log;
  CHECK(!context.add_listener(std::make_unique<Logger>(log)).ok());
  CHECK_STREQ(log.c_str(), "deleted");
  CHECK_CONTAINS(context.snapshot().write("-").message().c_str(), "no context");
}

}  // namespace

int main() {
  scopes_nest_and_take_any_string();
  a_span_ends_once_however_it_is_moved();
  passes_outlive_their_names_and_a_stop();
  runs_take_a_variant_and_spans_a_detail();
  a_pass_has_workers_and_a_detail();
  a_thread_goes_back_to_the_track_that_it_was_on();
  a_track_ends_with_its_scope();
  telemetry_reaches_a_listener_as_from_c();
  reports_are_strings_or_files();
  outputs_take_a_path_and_then_a_format();
  a_budget_and_a_live_file_are_options();

  auto options = opmeter::sized<opmeter_context_options>();
  options.clock = 99;
  a_context_that_failed_does_nothing(Context(options), "99");
  a_context_that_failed_does_nothing(Context(opmeter_load("./no-such-library.so")), "not loaded");
}
