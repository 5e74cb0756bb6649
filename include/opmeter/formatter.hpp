// A base class for formatters of the host's own, shaped like TFLite's ProfileSummaryFormatter.
// SPDX-License-Identifier: Apache-2.0
//
//     struct Totals : opmeter::Formatter {
//       std::string output(const opmeter::Summary& summary) const override {
//         std::string text;
//         for (const auto& section : summary.sections()) text += section.short_summary_view();
//         return text;
//       }
//     } totals;
//     options.formatter = totals.get();
//
// Needs C++17, and works with or without exceptions.
#ifndef OPMETER_FORMATTER_HPP
#define OPMETER_FORMATTER_HPP

#include <opmeter.h>

#include <cstddef>
#include <exception>
#include <string>
#include <string_view>
#include <vector>

namespace opmeter {

/// What a formatter is given. It and every string read from it last until the formatter returns.
class Summary {
 public:
  /// One node: TFLite's StatsCalculator::Detail.
  struct Node : opmeter_summary_node {
    std::string_view name_view() const { return view(name); }
    std::string_view type_view() const { return view(node_type); }
  };

  /// A subgraph, or a model's delegate internals: one StatsCalculator.
  struct Section : opmeter_summary_section {
    std::string_view model_view() const { return view(model); }
    std::string_view variant_view() const { return view(variant); }
    std::string_view device_view() const { return view(device); }
    std::string_view name_view() const { return view(graph_name); }
    std::string_view output_view() const { return view(output); }
    std::string_view short_summary_view() const { return view(short_summary); }

    /// In run order.
    std::vector<Node> nodes;
  };

  explicit Summary(opmeter_summary* summary) : summary_(summary) {
    opmeter_summary_section section{};
    section.struct_size = sizeof section;
    for (std::size_t position = 0; has_section(position, section); ++position) {
      sections_.push_back({section, std::vector<Node>(section.node_count)});
      std::size_t index = 0;
      for (Node& node : sections_.back().nodes) {
        node.struct_size = sizeof(opmeter_summary_node);
        opmeter_summary_get_node(summary, position, index++, &node);
      }
    }
  }

  /// For each model, variant and device, its subgraphs in order and then its delegate internals. Never empty.
  const std::vector<Section>& sections() const { return sections_; }

  /// What the format would write without a formatter.
  std::string default_report() const {
    opmeter_str report{};
    if (opmeter_summary_get_default_report(summary_, &report) != OPMETER_OK) fail(opmeter_last_error());
    return std::string(view(report));
  }

  /// Makes the report fail with this message, as throwing an exception does.
  void fail(const char* message) const { opmeter_summary_fail(summary_, message); }

 private:
  static std::string_view view(opmeter_str text) { return {text.data, text.size}; }

  bool has_section(std::size_t position, opmeter_summary_section& out) const {
    return position < opmeter_summary_section_count(summary_) &&
           opmeter_summary_get_section(summary_, position, &out) == OPMETER_OK;
  }

  opmeter_summary* summary_;
  std::vector<Section> sections_;
};

/// Override what should differ from the format that the formatter is passed with. An exception
/// fails the call that writes the report, with OPMETER_ERROR_CALLBACK, and nothing is written.
class Formatter {
 public:
  Formatter() = default;
  Formatter(const Formatter&) noexcept {}
  Formatter& operator=(const Formatter&) noexcept { return *this; }
  virtual ~Formatter() = default;

  /// The full report: GetOutputString.
  virtual std::string output(const Summary& summary) const { return summary.default_report(); }

  /// The report of the format `tflite-short`: GetShortSummary.
  virtual std::string short_summary(const Summary& summary) const { return summary.default_report(); }

  /// Changes options that come filled with the format's defaults: GetStatSummarizerOptions.
  virtual void adjust_options(opmeter_summary_options&) const {}

  /// For opmeter_format_options::formatter. It lasts as long as this object.
  const opmeter_formatter* get() const { return &table_; }

 private:
  template <class Body>
  static opmeter_status guard([[maybe_unused]] opmeter_summary* summary, Body body) noexcept {
#ifdef __cpp_exceptions
    try {
      return body();
    } catch (const std::exception& error) {
      if (summary) opmeter_summary_fail(summary, error.what());
    } catch (...) {
    }
    return OPMETER_ERROR_CALLBACK;
#else
    return body();
#endif
  }

  template <std::string (Formatter::*method)(const Summary&) const>
  static opmeter_status write(void* self, opmeter_summary* summary) noexcept {
    return guard(summary, [&] {
      const std::string report = (static_cast<const Formatter*>(self)->*method)(Summary(summary));
      return opmeter_summary_append(summary, report.data(), report.size());
    });
  }

  static opmeter_formatter table_for(Formatter* self) noexcept {
    opmeter_formatter table{};
    table.struct_size = sizeof table;
    table.user_data = self;
    table.write_output = write<&Formatter::output>;
    table.write_short_summary = write<&Formatter::short_summary>;
    table.get_options = [](void* data, opmeter_summary_options* options) {
      return guard(nullptr, [&] {
        static_cast<const Formatter*>(data)->adjust_options(*options);
        return opmeter_status{OPMETER_OK};
      });
    };
    return table;
  }

  // A copy gets a table of its own, which points to the copy.
  const opmeter_formatter table_ = table_for(this);
};

}  // namespace opmeter

#endif
