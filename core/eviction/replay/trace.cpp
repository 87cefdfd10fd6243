#include "core/eviction/replay/trace.h"

#include <fmt/core.h>

#include <algorithm>
#include <unordered_map>

#include "base/json.h"
#include "base/text.h"

namespace headroom {
namespace {

/// Far beyond any host, and small enough that no sum overflows.
constexpr Bytes kLargestSize = gib(1 << 20);
constexpr double kLongestSeconds = 1e7;

[[noreturn]] void reject(const std::string& cause) { throw Error{ErrorKind::usage, cause}; }

void allow_only(const Json& line, const std::vector<std::string>& keys) {
  for (const auto& [key, value] : line.members()) {
    if (std::ranges::count(keys, key) > 0) continue;
    reject(fmt::format(R"("{}" is unknown on this line, which may have {})", key, join(keys, ", ")));
  }
}

Json required(const Json& line, std::string_view key) {
  if (line[key].is_null()) reject(fmt::format("\"{}\" is missing", key));
  return line[key];
}

Bytes size_in(const Json& value) {
  const Bytes size = value.is_string() ? parse_bytes(value.string()) : value.bytes();
  if (size > kLargestSize) reject(fmt::format("{} is more than any disk holds", value.dump()));
  return size;
}

/// Whether the member has the second of its two possible values.
bool is_second(const Json& line, std::string_view key, std::string_view first, std::string_view second) {
  const std::string value = to_lower(trim(line[key].string()));
  if (!value.empty() && value != first && value != second) {
    reject(fmt::format(R"("{}" is "{}", but must be "{}" or "{}")", key, value, first, second));
  }
  return value == second;
}

/// The layers or the items that earlier lines have defined.
class Names {
 public:
  explicit Names(const char* noun) : noun_{noun} {}

  void define(const Json& line) {
    const std::string name = line[noun_].string();
    if (!positions_.emplace(name, positions_.size()).second) {
      reject(fmt::format("the {} \"{}\" is defined twice", noun_, name));
    }
  }

  std::vector<std::size_t> find(const Json& names) const {
    std::vector<std::size_t> found;
    for (const std::string& name : names.strings()) {
      const auto known = positions_.find(name);
      if (known == positions_.end()) reject(fmt::format("no earlier line defines the {} \"{}\"", noun_, name));
      found.push_back(known->second);
    }
    std::ranges::sort(found);
    found.erase(std::unique(found.begin(), found.end()), found.end());
    return found;
  }

 private:
  const char* noun_;
  std::unordered_map<std::string, std::size_t> positions_;
};

class Parser {
 public:
  void add(const Json& line) {
    if (!line.is_object()) reject("a line must be a JSON object");
    if (!line["layer"].is_null()) return add_layer(line);
    if (!line["item"].is_null()) return add_item(line);
    if (!line["uses"].is_null()) return add_job(line);
    if (line["schema"].is_null() && line["disk"].is_null()) reject(R"(it has no "layer", "item", "uses" or "disk")");
    if (line["schema"].integer() > 1) reject("a newer headroom wrote this trace");
    allow_only(line, {"schema", "disk"});
    if (!line["disk"].is_null()) trace_.disk = size_in(line["disk"]);
  }

  Trace finish() && {
    std::ranges::stable_sort(trace_.jobs, {}, &Trace::Job::time);
    return std::move(trace_);
  }

 private:
  void add_layer(const Json& line) {
    allow_only(line, {"layer", "bytes", "seconds", "download"});
    const double seconds = required(line, "seconds").number();
    if (seconds < 0 || seconds > kLongestSeconds) reject(fmt::format("no layer takes {} seconds", seconds));
    trace_.layers.push_back({size_in(required(line, "bytes")), size_in(line["download"]), seconds});
    layers_.define(line);
  }

  void add_item(const Json& line) {
    allow_only(line, {"item", "kind", "name", "restore", "layers", "parents"});
    const bool build_cache = is_second(line, "kind", "image", "build-cache");
    const bool rebuilt = line["restore"].is_null() ? build_cache : is_second(line, "restore", "pull", "rebuild");
    trace_.items.push_back({build_cache, line["name"].string(), rebuilt ? Restore::rebuild : Restore::pull,
                            layers_.find(required(line, "layers")), items_.find(line["parents"])});
    items_.define(line);
  }

  void add_job(const Json& line) {
    allow_only(line, {"time", "uses", "scratch"});
    std::string text = required(line, "time").string();
    std::ranges::replace(text, ' ', 'T');  // As RFC 3339 allows.
    const std::optional<TimePoint> time = parse_rfc3339(text);
    if (!time || *time <= TimePoint{})
      reject(fmt::format("\"{}\" is not a time such as 2026-03-02T09:30:00Z", line["time"].string()));
    trace_.jobs.push_back({*time, items_.find(line["uses"]), size_in(line["scratch"])});
  }

  Trace trace_;
  Names layers_{"layer"};
  Names items_{"item"};
};

}  // namespace

Trace parse_trace(std::string_view text, std::string_view file_name) {
  std::string normal = normalize_text(text);
  std::ranges::replace(normal, '\r', '\n');
  Parser parser;
  std::size_t number = 0;
  for (std::string_view rest = normal; !rest.empty();) {
    const std::size_t end = std::min(rest.find('\n'), rest.size() - 1);
    const std::string_view line = trim(rest.substr(0, end + 1));
    rest.remove_prefix(end + 1);
    ++number;
    try {
      if (!line.empty() && !line.starts_with('#')) parser.add(Json::parse(line, "the line"));
    } catch (const Error& error) {
      throw Error{ErrorKind::usage, fmt::format("{}:{}: {}", file_name, number, error.what()),
                  Hint{"a trace has one JSON object on each line; see docs/policy.md"}};
    }
  }
  return std::move(parser).finish();
}

}  // namespace headroom
