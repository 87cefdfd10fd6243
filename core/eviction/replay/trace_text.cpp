#include <set>
#include <unordered_set>

#include "base/json.h"
#include "core/eviction/replay/trace.h"
#include "core/inventory/uses.h"

namespace headroom {
namespace {

class Writer {
 public:
  Writer(const UseHistory& history, Bytes disk) : history_{history} { write({{"schema", 1}, {"disk", disk}}); }

  std::string text() && {
    for (auto first = history_.uses.begin(); first != history_.uses.end();) {
      const TimePoint time = first->time;
      std::set<std::string> used;
      for (; first != history_.uses.end() && first->time - time < kOneUse; ++first) {
        if (define(first->item)) used.insert(first->item);
      }
      if (!used.empty()) write({{"time", to_rfc3339(time)}, {"uses", std::vector(used.begin(), used.end())}});
    }
    return std::move(text_);
  }

 private:
  void write(const Json::Members& line) { text_ += Json::object(line).dump() + "\n"; }

  /// Writes an item's line after all that it refers to. False where the history has lost the item.
  bool define(const std::string& key) {
    if (!started_.insert(key).second) return defined_.contains(key);
    const auto description = history_.descriptions.find(key);
    if (description == history_.descriptions.end()) return false;
    const Json item = Json::parse(description->second, "an item in the index's history");
    std::vector<std::string> parents;
    for (const std::string& parent : item["parents"].strings()) {
      if (define(parent)) parents.push_back(parent);
    }
    std::vector<std::string> layers;
    for (const Json& layer : item["layers"].elements()) {
      layers.push_back(layer["layer"].string());
      if (layers_.insert(layers.back()).second) write(layer.members());
    }
    write({{"item", key},
           {"kind", item["kind"].string() == "build-cache" ? "build-cache" : "image"},
           {"name", item["name"]},
           {"restore", item["restore"]},
           {"layers", layers},
           {"parents", parents}});
    defined_.insert(key);
    return true;
  }

  const UseHistory& history_;
  std::unordered_set<std::string> started_;
  std::unordered_set<std::string> defined_;
  std::unordered_set<std::string> layers_;
  std::string text_;
};

}  // namespace

std::string trace_text(const UseHistory& history, Bytes disk) { return Writer{history, disk}.text(); }

}  // namespace headroom
