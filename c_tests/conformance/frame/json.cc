// A JSON reader, so that the harness needs no library but opmeter.
#include <algorithm>

#include "frame.h"

namespace conformance {

class Json::Parser {
 public:
  explicit Parser(const std::string& text) : text_(text) {}

  Json document() {
    Json json = value(0);
    skip_space();
    if (at_ != text_.size()) error("the end");
    return json;
  }

 private:
  static constexpr int kDeepest = 200;

  [[noreturn]] void error(const std::string& wanted) const {
    const auto line = 1 + std::count(text_.begin(), text_.begin() + at_, '\n');
    fail("JSON, line " + std::to_string(line) + ": expected " + wanted);
  }

  void skip_space() { at_ = std::min(text_.find_first_not_of(" \t\r\n", at_), text_.size()); }

  bool take(const std::string& token) {
    skip_space();
    if (text_.compare(at_, token.size(), token) != 0) return false;
    at_ += token.size();
    return true;
  }

  void require(const std::string& token) {
    if (!take(token)) error("'" + token + "'");
  }

  Json value(int depth) {
    if (depth > kDeepest) error("less nesting");
    Json json;
    if (take("{")) {
      json.type_ = Type::kObject;
      members(json, "}", depth);
    } else if (take("[")) {
      json.type_ = Type::kArray;
      members(json, "]", depth);
    } else if (take("\"")) {
      json.type_ = Type::kString;
      json.text_ = rest_of_string();
    } else {
      const size_t end = std::min(text_.find_first_of(",]} \t\r\n", at_), text_.size());
      json.text_ = text_.substr(at_, end - at_);
      if (json.text_.empty()) error("a value");
      if (json.text_ == "true" || json.text_ == "false") {
        json.type_ = Type::kBoolean;
      } else if (json.text_ != "null") {
        json.type_ = Type::kNumber;
        to_f64(json.text_);
      }
      at_ = end;
    }
    return json;
  }

  void members(Json& json, const std::string& close, int depth) {
    if (take(close)) return;
    do {
      if (json.type_ == Type::kObject) {
        require("\"");
        json.keys_.push_back(rest_of_string());
        require(":");
      }
      json.items_.push_back(value(depth + 1));
    } while (take(","));
    require(close);
  }

  char next() {
    if (at_ == text_.size()) error("the end of a string");
    return text_[at_++];
  }

  std::string rest_of_string() {
    static const std::string kEscapes = "\"\\/bfnrt", kMeanings = "\"\\/\b\f\n\r\t";
    std::string out;
    for (char byte = next(); byte != '"'; byte = next()) {
      if (byte != '\\') {
        out += byte;
      } else if (const char escape = next(); escape == 'u') {
        append_utf8(out, code_point());
      } else if (const size_t known = kEscapes.find(escape); known != std::string::npos) {
        out += kMeanings[known];
      } else {
        error("a known escape");
      }
    }
    return out;
  }

  uint32_t code_unit() { return to_u32({'0', 'x', next(), next(), next(), next()}); }

  uint32_t code_point() {
    const uint32_t high = code_unit();
    if (high < 0xD800 || high > 0xDBFF) return high;
    if (next() != '\\' || next() != 'u') error("the second half of a surrogate pair");
    return 0x10000 + ((high & 0x3FF) << 10) + (code_unit() & 0x3FF);
  }

  static void append_utf8(std::string& out, uint32_t code) {
    static constexpr unsigned kLeads[] = {0, 0xC0, 0xE0, 0xF0};
    int trailing = (code >= 0x80) + (code >= 0x800) + (code >= 0x10000);
    out += static_cast<char>(kLeads[trailing] | code >> 6 * trailing);
    while (trailing-- > 0) out += static_cast<char>(0x80 | (code >> 6 * trailing & 0x3F));
  }

  const std::string& text_;
  size_t at_ = 0;
};

Json Json::parse(const std::string& text) { return Parser(text).document(); }

const Json& Json::require(Type type, const char* name) const {
  if (type_ != type) fail(std::string("JSON: expected ") + name + (text_.empty() ? "" : ", not " + text_));
  return *this;
}

bool Json::has(const std::string& key) const {
  return std::count(keys().begin(), keys().end(), key) > 0 && !(*this)[key].is_null();
}

const Json& Json::operator[](const std::string& key) const {
  const auto found = std::find(keys().begin(), keys().end(), key);
  if (found == keys_.end()) fail("JSON: there is no key \"" + key + "\"");
  return items_[found - keys_.begin()];
}

const Fields& Json::keys() const { return require(Type::kObject, "an object").keys_; }
const std::vector<Json>& Json::items() const { return require(Type::kArray, "an array").items_; }
const std::string& Json::string() const { return require(Type::kString, "a string").text_; }
bool Json::boolean() const { return require(Type::kBoolean, "true or false").text_ == "true"; }
int64_t Json::i64() const { return to_i64(require(Type::kNumber, "a number").text_); }
uint64_t Json::u64() const { return to_u64(require(Type::kNumber, "a number").text_); }
double Json::f64() const { return to_f64(require(Type::kNumber, "a number").text_); }

}  // namespace conformance
