// The value types of <opmeter/opmeter.hpp> and <opmeter/cost.hpp>. Include those, not this header.
// SPDX-License-Identifier: Apache-2.0
#ifndef OPMETER_DETAIL_VALUES_HPP
#define OPMETER_DETAIL_VALUES_HPP

#include <opmeter.h>

#include <cstddef>
#include <cstring>
#include <string>
#if __cplusplus >= 201703L
#include <string_view>
#endif

namespace opmeter {

/// A borrowed string argument: a C string, a std::string, a std::string_view or an opmeter_str.
class Text {
 public:
  Text(const char* text = nullptr) noexcept : data_(text), size_(0), is_sized_(false) {}
  Text(const char* data, size_t size) noexcept : data_(data), size_(size), is_sized_(true) {}
  Text(const std::string& text) noexcept : Text(text.data(), text.size()) {}
  Text(opmeter_str text) noexcept : Text(text.data, text.size) {}
#if __cplusplus >= 201703L
  Text(std::string_view text) noexcept : Text(text.data() ? text.data() : "", text.size()) {}
#endif

  const char* data() const noexcept { return data_; }
  size_t size() const noexcept { return is_sized_ || !data_ ? size_ : std::strlen(data_); }
  /// False for a C string, which is measured only on demand.
  bool is_sized() const noexcept { return is_sized_; }
  std::string str() const { return data_ ? std::string(data_, size()) : std::string(); }
  operator opmeter_str() const noexcept { return opmeter_str{data_, size()}; }

 private:
  const char* data_;
  size_t size_;
  bool is_sized_;
};

/// The outcome of a call, with the message that opmeter_last_error() had for it. Unlike an
/// opmeter_status, it is true for success.
class Status {
 public:
  Status() : code_(OPMETER_OK) {}
  Status(opmeter_status code, const char* message) : code_(code), message_(message) {}
  /// For the call that has just returned `code`, which was made through `api`.
  Status(opmeter_status code, const opmeter_api* api)
      : Status(code, code == OPMETER_OK ? "" : api->last_error()) {}

  bool ok() const noexcept { return code_ == OPMETER_OK; }
  explicit operator bool() const noexcept { return ok(); }
  opmeter_status code() const noexcept { return code_; }
  const std::string& message() const noexcept { return message_; }

 private:
  opmeter_status code_;
  std::string message_;
};

/// A zeroed option or result struct with its `struct_size` set.
template <typename Struct>
Struct sized() noexcept {
  Struct value = Struct();
  value.struct_size = sizeof(Struct);
  return value;
}

}  // namespace opmeter

#endif
