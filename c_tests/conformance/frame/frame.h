// What the topics of the conformance harness share. A case fails by throwing, or by crashing: each
// one runs in a process of its own.
#ifndef OPMETER_CONFORMANCE_FRAME_H
#define OPMETER_CONFORMANCE_FRAME_H

#include <opmeter.h>

#include <cstdint>
#include <memory>
#include <string>
#include <vector>

namespace conformance {

// The files of one folder that share a stem.
struct Case {
  std::string stem;  // With the folder.
  std::string name;  // Without it.

  std::string path(const std::string& suffix) const { return stem + suffix; }
  bool has(const std::string& suffix) const;
  // Fails if the file is missing.
  std::string read(const std::string& suffix) const;
  // Fails with a diff unless the file holds exactly `actual`.
  void expect(const std::string& suffix, const std::string& actual) const;
};

// Define one at namespace scope for each folder of cases, such as "op-summary/calculator".
// `suffixes` are those of a case's inputs and expectations: any one of them makes a case.
struct Suite {
  Suite(std::string folder, std::vector<std::string> suffixes, void (*replay)(const Case&));

  std::string folder;
  std::vector<std::string> suffixes;
  void (*replay)(const Case&);
};

[[noreturn]] void fail(const std::string& why);
// Fails with a diff unless the two are equal.
void expect_equal(const std::string& what, const std::string& expected, const std::string& actual);

// Runs the crate's ignored test of this full name on the file `input`, and gives what it wrote.
// The test's body is `format::tflite::replay::for_harness`.
std::string replay_in_rust(const std::string& test, const std::string& input);

// Text. A number has to take up the whole string, and to fit.
using Fields = std::vector<std::string>;
Fields split(const std::string& text, char separator);
std::vector<Fields> parse_tsv(const std::string& text);  // Passes over empty lines.
std::string tsv_line(const Fields& fields);
std::string from_hex(const std::string& text);  // Passes over white space.
int64_t to_i64(const std::string& text);
uint64_t to_u64(const std::string& text);
uint32_t to_u32(const std::string& text);
double to_f64(const std::string& text);

// The library.
void check(opmeter_status status);  // Fails with opmeter_last_error().
inline opmeter_str str(const std::string& text) { return {text.data(), text.size()}; }
std::string write_report(const opmeter_profile* profile, const char* format,
                         const opmeter_format_options* options = nullptr);

// A struct of the C ABI, zeroed and with its size set.
template <class Struct>
Struct sized() {
  Struct value{};
  value.struct_size = sizeof value;
  return value;
}

template <class Object>
using Owned = std::unique_ptr<Object, void (*)(Object*)>;

// A JSON value. Asking for the wrong type, or for a key that is not there, fails.
class Json {
 public:
  static Json parse(const std::string& text);

  bool is_null() const { return type_ == Type::kNull; }
  bool has(const std::string& key) const;  // False for a null value too.
  const Json& operator[](const std::string& key) const;
  const Fields& keys() const;              // In the order of the file.
  const std::vector<Json>& items() const;  // Of an array.
  const std::string& string() const;
  bool boolean() const;
  int64_t i64() const;
  uint64_t u64() const;
  double f64() const;

 private:
  enum class Type { kNull, kBoolean, kNumber, kString, kArray, kObject };
  class Parser;

  const Json& require(Type type, const char* name) const;

  Type type_ = Type::kNull;
  std::string text_;  // A number stays as it was written, so that 64 bits survive.
  Fields keys_;
  std::vector<Json> items_;
};

}  // namespace conformance

#endif
