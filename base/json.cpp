#include "base/json.h"

#include <fmt/core.h>
#include <nlohmann/json.hpp>

#include <cmath>
#include <unordered_map>

#include "base/error.h"

namespace headroom {
namespace {

using Value = nlohmann::ordered_json;

/// Copying and printing recurse, so depth is bounded where the text comes in.
constexpr std::size_t kDeepest = 200;

/// An object keeps its members in order, and so finds one only by looking at each.
Value object_of(std::vector<std::string>& keys, std::vector<Value>& values) {
  constexpr std::size_t kFewMembers = 32;
  Value object = Value::object();
  auto& members = object.get_ref<Value::object_t&>();
  members.reserve(keys.size());
  std::unordered_map<std::string_view, std::size_t> places;
  for (std::size_t i = 0; i < keys.size(); ++i) {
    if (keys.size() <= kFewMembers) {
      members[keys[i]] = std::move(values[i]);
      continue;
    }
    const auto [place, added] = places.try_emplace(keys[i], members.size());
    if (added) members.emplace_back(keys[i], nullptr);
    members.data()[place->second].second = std::move(values[i]);
  }
  return object;
}

/// Takes the parser's events. The library's own builder has no limit on depth, and takes minutes over one object with
/// a few megabytes of members.
class Builder {
 public:
  explicit Builder(std::string_view name) : name_{name} {}
  Value take() && { return std::move(open_.front().values.front()); }

  bool null() { return add(nullptr); }
  bool boolean(bool value) { return add(value); }
  bool number_integer(std::int64_t value) { return add(value); }
  bool number_unsigned(std::uint64_t value) { return add(value); }
  bool number_float(double value, const std::string& /*text*/) { return add(value); }
  bool string(const std::string& value) { return add(value); }
  bool binary(const Value::binary_t& /*value*/) { return add(nullptr); }

  bool start_array(std::size_t /*size*/) {
    if (open_.size() > kDeepest) {
      throw Error{ErrorKind::corrupt, fmt::format("{} nests deeper than the limit of {} levels", name_, kDeepest)};
    }
    open_.emplace_back();
    return true;
  }
  bool end_array() { return close(std::move(open_.back().values)); }
  bool start_object(std::size_t size) { return start_array(size); }
  bool key(const std::string& key) {
    open_.back().keys.push_back(key);
    return true;
  }
  bool end_object() { return close(object_of(open_.back().keys, open_.back().values)); }

  bool parse_error(std::size_t /*position*/, const std::string& /*token*/, const std::exception& error) {
    const std::string_view cause{error.what()};
    throw Error{ErrorKind::corrupt,
                fmt::format("{} is not valid JSON ({})", name_, cause.substr(cause.find("] ") + 2, 160))};
  }

 private:
  struct Level {
    std::vector<std::string> keys;
    std::vector<Value> values;
  };

  bool add(Value value) {
    open_.back().values.push_back(std::move(value));
    return true;
  }
  bool close(Value value) {
    open_.pop_back();
    return add(std::move(value));
  }

  std::string_view name_;
  std::vector<Level> open_{1};  ///< The first holds the document.
};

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
  Builder builder{name};
  Value::sax_parse(text, &builder);
  return Json{std::move(builder).take(), name};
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
  // Some programs write each number with a point.
  const auto is_whole = [](double number) { return number == std::trunc(number) && std::abs(number) <= 0x1p53; };
  const bool whole = value_->is_number_float() ? is_whole(value_->get<double>()) : value_->is_number_integer();
  return expect(whole, "a whole number") ? value_->get<std::int64_t>() : 0;
}

double Json::number() const { return expect(value_->is_number(), "a number") ? value_->get<double>() : 0; }

bool Json::boolean() const { return expect(value_->is_boolean(), "true or false") && value_->get<bool>(); }

Space Json::space() const {
  const std::vector<Json> pair = elements();
  return pair.size() == 2 ? Space{pair[0].bytes(), pair[1].bytes().count} : Space{};
}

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
