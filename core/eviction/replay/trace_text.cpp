#include <algorithm>
#include <set>
#include <unordered_set>

#include "base/json.h"
#include "core/eviction/replay/trace.h"
#include "core/inventory/uses.h"

namespace headroom {
namespace {

/// An engine notes a use a moment after the command for it has ended.
constexpr Duration kEndSlack = std::chrono::milliseconds{500};

/// Of the jobs that ran then, which are in the order of their ends, the first to end: most uses are noted at the end of
/// a build or a job.
std::optional<std::size_t> job_at(TimePoint time, const std::vector<Lease>& jobs) {
  for (const Duration slack : {Duration{}, kEndSlack}) {
    const auto job =
        std::find_if(std::ranges::lower_bound(jobs, time - slack, {}, [](const Lease& each) { return *each.ended; }),
                     jobs.end(), [&](const Lease& each) { return *each.admitted <= time; });
    if (job != jobs.end()) return job - jobs.begin();
  }
  return std::nullopt;
}

class Writer {
 public:
  Writer(const UseHistory& history, Bytes disk) : history_{history} { write({{"schema", 1}, {"disk", disk}}); }

  std::string text(std::vector<Lease> jobs) && {
    // A command is a part of its job, and what ended before the history begins has no uses in it.
    std::erase_if(jobs, [&](const Lease& job) {
      return job.parent != 0 || !job.admitted || !job.ended || history_.uses.empty() ||
             *job.ended + kEndSlack < history_.uses.front().time;
    });
    std::ranges::sort(jobs, {}, &Lease::ended);
    std::vector<std::set<std::string>> used_by(jobs.size());
    std::vector<std::pair<TimePoint, std::set<std::string>>> others;
    for (const UseHistory::Use& use : history_.uses) {
      if (!define(use.item)) continue;
      if (const std::optional<std::size_t> job = job_at(use.time, jobs)) {
        used_by[*job].insert(use.item);
        continue;
      }
      if (others.empty() || use.time - others.back().first >= kOneUse) others.push_back({use.time, {}});
      others.back().second.insert(use.item);
    }
    for (const auto& [time, used] : others) write({{"time", to_rfc3339(time)}, {"uses", used}});
    for (std::size_t i = 0; i < jobs.size(); ++i) {
      write({{"time", to_rfc3339(*jobs[i].admitted)},
             {"uses", used_by[i]},
             {"scratch", jobs[i].total(&JobDisk::peak).bytes - jobs[i].total(&JobDisk::written).bytes}});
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

std::string trace_text(const UseHistory& history, const std::vector<Lease>& jobs, Bytes disk) {
  return Writer{history, disk}.text(jobs);
}

}  // namespace headroom
