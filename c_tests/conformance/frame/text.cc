// TSV, hex, numbers and diffs.
#include <algorithm>
#include <cctype>
#include <charconv>
#include <cstdio>
#include <cstdlib>

#include "frame.h"

namespace conformance {
namespace {

template <class Integer>
Integer to_integer(const std::string& text, const char* kind, int base = 10) {
  Integer value = 0;
  const char* const end = text.data() + text.size();
  const auto [stop, error] = std::from_chars(text.data(), end, value, base);
  if (error != std::errc() || stop != end) fail("\"" + text + "\" is not " + kind);
  return value;
}

// Shows what the eye would miss: TABs, other control bytes, and spaces before the final `$`.
std::string diff_line(char sign, size_t number, const std::string& line) {
  char piece[32];
  std::snprintf(piece, sizeof piece, "\n%c%4zu ", sign, number + 1);
  std::string out = piece;
  for (const unsigned char byte : line) {
    std::snprintf(piece, sizeof piece, byte == '\t' ? "\\t" : byte < ' ' ? "\\x%02x" : "%c", byte);
    out += piece;
  }
  return out + "$";
}

// Lines that only one side has. After a difference it goes on from the nearest pair that agrees.
std::string diff(const Fields& expected, const Fields& actual) {
  constexpr size_t kMostLines = 60;
  std::string out;
  size_t left = 0, right = 0, shown = 0;
  while (left < expected.size() || right < actual.size()) {
    size_t left_end = expected.size(), right_end = actual.size();
    for (size_t l = left; l < expected.size() && l + right < left_end + right_end; ++l) {
      for (size_t r = right; r < actual.size() && l + r < left_end + right_end; ++r) {
        if (expected[l] == actual[r]) left_end = l, right_end = r;
      }
    }
    for (; left < left_end; ++left) {
      if (++shown <= kMostLines) out += diff_line('-', left, expected[left]);
    }
    for (; right < right_end; ++right) {
      if (++shown <= kMostLines) out += diff_line('+', right, actual[right]);
    }
    ++left, ++right;
  }
  if (shown > kMostLines) out += "\n... and " + std::to_string(shown - kMostLines) + " more lines";
  return out;
}

}  // namespace

void expect_equal(const std::string& what, const std::string& expected, const std::string& actual) {
  if (expected == actual) return;
  fail(what + " differs\n--- expected\n+++ actual" + diff(split(expected, '\n'), split(actual, '\n')));
}

Fields split(const std::string& text, char separator) {
  Fields fields(1);
  for (const char byte : text) {
    if (byte == separator) {
      fields.emplace_back();
    } else {
      fields.back() += byte;
    }
  }
  return fields;
}

std::vector<Fields> parse_tsv(const std::string& text) {
  std::vector<Fields> rows;
  for (const std::string& line : split(text, '\n')) {
    if (!line.empty()) rows.push_back(split(line, '\t'));
  }
  return rows;
}

std::string tsv_line(const Fields& fields) {
  std::string line;
  for (const std::string& field : fields) line += (&field == &fields[0] ? "" : "\t") + field;
  return line + "\n";
}

std::string from_hex(const std::string& text) {
  std::string bytes, digits;
  for (const char digit : text) {
    if (std::isspace(static_cast<unsigned char>(digit))) continue;
    digits += digit;
    if (digits.size() == 2) {
      bytes += static_cast<char>(to_integer<uint8_t>(digits, "a byte in hex", 16));
      digits.clear();
    }
  }
  if (!digits.empty()) fail("the hex has an odd number of digits");
  return bytes;
}

int64_t to_i64(const std::string& text) { return to_integer<int64_t>(text, "a 64-bit integer"); }

uint64_t to_u64(const std::string& text) {
  if (text.rfind("0x", 0) == 0) return to_integer<uint64_t>(text.substr(2), "64 bits in hex", 16);
  return to_integer<uint64_t>(text, "an unsigned 64-bit integer");
}

uint32_t to_u32(const std::string& text) {
  const uint64_t value = to_u64(text);
  if (value > UINT32_MAX) fail(text + " does not fit in 32 bits");
  return static_cast<uint32_t>(value);
}

double to_f64(const std::string& text) {
  char* stop = nullptr;
  const double value = std::strtod(text.c_str(), &stop);
  if (text.empty() || stop != text.c_str() + text.size()) fail("\"" + text + "\" is not a number");
  return value;
}

}  // namespace conformance
