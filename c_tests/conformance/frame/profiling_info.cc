#include "profiling_info.h"

#include <algorithm>
#include <cstdio>
#include <cstring>
#include <string_view>

#include "frame.h"

namespace conformance::profiling_info {
namespace {

// A message's fields, by their number from 1.
struct Field {
  const char* name;
  const std::vector<Field>* message = nullptr;
};
using Message = std::vector<Field>;

const Message kStat = {{"first"}, {"last"}, {"avg"}, {"stddev"}, {"variance"},
                       {"min"},   {"max"},  {"sum"}, {"count"}};
const Message kOp = {{"node_type"}, {"inference_microseconds", &kStat},
                     {"mem_kb", &kStat}, {"times_called"}, {"name"}, {"run_order"}};
const Message kSubgraph = {{"subgraph_name"}, {"subgraph_index"}, {"per_op_profiles", &kOp}};
const Message kDelegate = {{"delegate_name"}, {"per_op_profiles", &kOp}};
const Message kModel = {{"subgraph_profiles", &kSubgraph}, {"delegate_profiles", &kDelegate}};

std::string_view take(std::string_view& bytes, uint64_t size) {
  if (size > bytes.size()) fail("the protobuf is cut short");
  const std::string_view front = bytes.substr(0, size);
  bytes.remove_prefix(size);
  return front;
}

uint64_t take_varint(std::string_view& bytes) {
  uint64_t value = 0;
  for (int shift = 0; shift < 64; shift += 7) {
    const unsigned char byte = take(bytes, 1)[0];
    value |= uint64_t{byte & 0x7Fu} << shift;
    if (byte < 0x80) return value;
  }
  fail("the protobuf has a varint that does not end");
}

std::string spell(float value) {
  char text[32];
  std::snprintf(text, sizeof text, "%.9g", value);
  return text;
}

std::string spell(std::string_view bytes) {
  std::string text = "\"";
  for (const unsigned char byte : bytes) {
    char piece[8];
    std::snprintf(piece, sizeof piece, byte < ' ' || byte == '\\' ? "\\%03o" : "%c", byte);
    text += piece;
  }
  return text + "\"";
}

std::string unescape(const std::string& text) {
  std::string bytes;
  for (size_t at = 0; at < text.size(); ++at) {
    if (text[at] != '\\') {
      bytes += text[at];
    } else if (const char escape = text.at(++at); escape >= '0' && escape <= '7') {
      bytes += static_cast<char>(std::stoi(text.substr(at, 3), nullptr, 8));
      at += 2;
    } else {
      bytes += escape == 'n' ? '\n' : escape == 'r' ? '\r' : escape == 't' ? '\t' : escape;
    }
  }
  return bytes;
}

std::string decode(std::string_view bytes, const Message& message, const std::string& indent) {
  enum WireType { kVarint = 0, kDelimited = 2, kFixed32 = 5 };
  std::string text;
  while (!bytes.empty()) {
    const uint64_t tag = take_varint(bytes), number = tag >> 3, type = tag & 7;
    if (number == 0 || number > message.size()) fail("the protobuf has an unknown field");
    const Field& field = message[number - 1];
    text += indent + field.name;
    if (type == kVarint) {
      text += ": " + std::to_string(static_cast<int64_t>(take_varint(bytes)));
    } else if (type == kFixed32) {
      float value;
      std::memcpy(&value, take(bytes, sizeof value).data(), sizeof value);
      text += ": " + spell(value);
    } else if (type == kDelimited) {
      const uint64_t size = take_varint(bytes);
      const std::string_view inner = take(bytes, size);
      text += field.message ? " {\n" + decode(inner, *field.message, indent + "  ") + indent + "}"
                            : ": " + spell(inner);
    } else {
      fail("the protobuf has an unknown wire type");
    }
    text += "\n";
  }
  return text;
}

}  // namespace

std::string decode(const std::string& bytes) { return decode(bytes, kModel, ""); }

std::string respell(const std::string& text) {
  std::string out;
  for (const std::string& line : split(text, '\n')) {
    if (line.empty()) continue;
    const size_t colon = line.find(": ");
    const size_t start = colon == std::string::npos ? line.size() : colon + 2;
    const std::string key = line.substr(0, start), value = line.substr(start);
    if (value.size() >= 2 && value.front() == '"' && value.back() == '"') {
      out += key + spell(unescape(value.substr(1, value.size() - 2)));
    } else if (key.find("stddev:") != std::string::npos || key.find("variance:") != std::string::npos) {
      out += key + spell(static_cast<float>(to_f64(value)));
    } else {
      out += line;
    }
    out += "\n";
  }
  return out;
}

std::string in_run_order(const std::string& text, bool break_ties) {
  const std::string order_key = "    run_order: ";
  using Op = std::pair<int64_t, std::string>;
  std::vector<Op> ops;
  std::string out;
  for (const std::string& line : split(text, '\n')) {
    if (line == "  per_op_profiles {") ops.emplace_back();
    if (!ops.empty() && line.rfind("  ", 0) == 0) {
      if (line.rfind(order_key, 0) == 0) ops.back().first = to_i64(line.substr(order_key.size()));
      ops.back().second += line + "\n";
      continue;
    }
    std::stable_sort(ops.begin(), ops.end(), [&](const Op& a, const Op& b) {
      return break_ties ? a < b : a.first < b.first;
    });
    for (const Op& op : ops) out += op.second;
    ops.clear();
    if (!line.empty()) out += line + "\n";
  }
  return out;
}

}  // namespace conformance::profiling_info
