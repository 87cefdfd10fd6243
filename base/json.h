#pragma once

#include <nlohmann/json_fwd.hpp>

#include <concepts>
#include <cstdint>
#include <memory>
#include <optional>
#include <set>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "base/bytes.h"

namespace headroom {

/// An immutable JSON value, cheap to copy. It keeps nlohmann-json's large header in one source file.
///
/// Absent members are null, and null reads as empty, zero or false, since Go servers omit such values. Any other
/// mismatch of type throws an error that names the document and the member.
class Json {
 public:
  using Members = std::vector<std::pair<std::string, Json>>;

  /// `name` says in errors what the text is, such as "the manifest of debian:12".
  static Json parse(std::string_view text, std::string_view name);
  static Json object(const Members& members);
  static Json array(const std::vector<Json>& elements);

  /// An array of `convert(element)` for each element.
  template <typename Range, typename Convert>
  static Json array(const Range& range, Convert convert) {
    std::vector<Json> elements;
    elements.reserve(std::size(range));
    for (const auto& element : range) elements.emplace_back(convert(element));
    return array(elements);
  }

  Json();
  Json(bool value);
  Json(double value);
  Json(std::int64_t value);
  Json(std::string_view value);
  Json(const std::vector<std::string>& values);
  Json(const std::set<std::string>& values) : Json{std::vector<std::string>{values.begin(), values.end()}} {}
  Json(const std::string& value) : Json{std::string_view{value}} {}
  Json(const char* value) : Json{std::string_view{value}} {}
  Json(Bytes value) : Json{value.count} {}
  template <std::integral Integer>
  Json(Integer value) : Json{static_cast<std::int64_t>(value)} {}
  template <typename Value>
  Json(const std::optional<Value>& value) : Json{value ? Json(*value) : Json()} {}

  bool is_null() const;
  bool is_string() const;
  bool is_array() const;
  bool is_object() const;

  Json operator[](std::string_view key) const;
  std::vector<Json> elements() const;
  Members members() const;

  std::string string() const;
  std::vector<std::string> strings() const;
  std::int64_t integer() const;
  double number() const;
  bool boolean() const;
  /// An integer that must not be negative.
  Bytes bytes() const;
  /// A pair of bytes and inodes, which is how messages and the state have a `Space`.
  Space space() const;
  static Json pair(Space space) { return array({space.bytes, space.inodes}); }

  /// A copy of this object with one member added or replaced.
  Json with(std::string_view key, const Json& value) const;

  /// Bytes that are not UTF-8 are replaced.
  std::string dump() const;
  std::string pretty() const;

 private:
  struct Document;
  explicit Json(nlohmann::ordered_json&& value, std::string_view name);
  Json(const Json& parent, const nlohmann::ordered_json& value, std::string_view key);
  /// False for null; throws unless `matches`.
  bool expect(bool matches, std::string_view type) const;

  std::shared_ptr<const Document> document_;
  const nlohmann::ordered_json* value_;
  std::string_view key_;  ///< The nearest member name above this value; points into the document.
};

}  // namespace headroom
