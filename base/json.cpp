#include "base/json.h"

#include <fmt/core.h>
#include <nlohmann/json.hpp>

#include "base/error.h"

namespace headroom {
namespace {

using Value = nlohmann::ordered_json;

/// Copying and printing recurse, so depth is bounded where the text comes in.
constexpr int kDeepest = 200;

bool nests_too_deep(std::string_view text) {
  int depth = 0;
  bool in_string = false;
  for (std::size_t i = 0; i < text.size() && depth <= kDeepest; ++i) {
    const char c = text[i];
    if (c == '"') in_string = !in_string;
    if (in_string && c == '\\') ++i;
    if (!in_string && (c == '[' || c == '{')) ++depth;
    if (!in_string && (c == ']' || c == '}')) --depth;
  }
  return depth > kDeepest;
}

const Value& null_value() {
  static const Value null;
  return null;
}

}  // namespace

struct Json::Document {  // NOLINT(bugprone-exception-escape): the library's destructor may allocate.
  Value root;
  std::string name;
};

Json::Json(Value&& value, std::string_view name)
    : document_{std::make_shared<Document>(Document{std::move(value), std::string{name}})}, value_{&document_->root} {}
Json::Json(const Json& parent, const Value& value, std::string_view key)
    : document_{parent.document_}, value_{&value}, key_{key} {}

Json::Json() : value_{&null_value()} {}
Json::Json(bool value) : Json{Value(value), {}} {}
Json::Json(double value) : Json{Value(value), {}} {}
Json::Json(std::int64_t value) : Json{Value(value), {}} {}
Json::Json(std::string_view value) : Json{Value(value), {}} {}
Json::Json(const std::vector<std::string>& values) : Json{Value(values), {}} {}

Json Json::parse(std::string_view text, std::string_view name) {
  if (nests_too_deep(text)) {
    throw Error{ErrorKind::corrupt, fmt::format("{} nests deeper than the limit of {} levels", name, kDeepest)};
  }
  try {
    return Json{Value::parse(text), name};
  } catch (const Value::exception& error) {
    const std::string_view cause{error.what()};
    throw Error{ErrorKind::corrupt,
                fmt::format("{} is not valid JSON ({})", name, cause.substr(cause.find("] ") + 2, 160))};
  }
}

Json Json::object(const Members& members) {
  Value value = Value::object();
  for (const auto& [key, member] : members) value[key] = *member.value_;
  return Json{std::move(value), {}};
}

Json Json::array(const std::vector<Json>& elements) {
  Value value = Value::array();
  for (const Json& element : elements) value.push_back(*element.value_);
  return Json{std::move(value), {}};
}

bool Json::is_null() const { return value_->is_null(); }
bool Json::is_string() const { return value_->is_string(); }
bool Json::is_array() const { return value_->is_array(); }
bool Json::is_object() const { return value_->is_object(); }

bool Json::expect(bool matches, std::string_view type) const {
  if (matches || is_null()) return matches;
  const std::string place = key_.empty() ? "" : fmt::format(" in \"{}\"", key_);
  throw Error{ErrorKind::corrupt,
              fmt::format("{} has {} where {} belongs{}", document_->name, dump().substr(0, 40), type, place)};
}

Json Json::operator[](std::string_view key) const {
  if (!expect(is_object(), "an object")) return {};
  for (const auto& [name, value] : value_->get_ref<const Value::object_t&>()) {
    if (name == key) return Json{*this, value, name};
  }
  return {};
}

std::vector<Json> Json::elements() const {
  std::vector<Json> all;
  if (!expect(is_array(), "a list")) return all;
  for (const Value& value : *value_) all.push_back(Json{*this, value, key_});
  return all;
}

Json::Members Json::members() const {
  Members all;
  if (!expect(is_object(), "an object")) return all;
  for (const auto& [name, value] : value_->get_ref<const Value::object_t&>()) {
    all.emplace_back(name, Json{*this, value, name});
  }
  return all;
}

std::string Json::string() const { return expect(is_string(), "a string") ? value_->get<std::string>() : ""; }

std::vector<std::string> Json::strings() const {
  std::vector<std::string> all;
  for (const Json& element : elements()) all.push_back(element.string());
  return all;
}

std::int64_t Json::integer() const {
  return expect(value_->is_number_integer(), "a whole number") ? value_->get<std::int64_t>() : 0;
}

double Json::number() const { return expect(value_->is_number(), "a number") ? value_->get<double>() : 0; }

bool Json::boolean() const { return expect(value_->is_boolean(), "true or false") && value_->get<bool>(); }

Bytes Json::bytes() const {
  const std::int64_t count = integer();
  expect(count >= 0, "a size");
  return {static_cast<std::uint64_t>(count)};
}

Json Json::with(std::string_view key, const Json& value) const {
  expect(is_object(), "an object");
  Value copy = *value_;
  copy[std::string{key}] = *value.value_;
  return Json{std::move(copy), {}};
}

std::string Json::dump() const { return value_->dump(-1, ' ', false, Value::error_handler_t::replace); }
std::string Json::pretty() const { return value_->dump(2, ' ', false, Value::error_handler_t::replace); }

}  // namespace headroom
