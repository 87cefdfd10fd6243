#include "core/action/job_history.h"

#include <fmt/core.h>

#include <algorithm>

#include "base/error.h"
#include "core/jobs/needs.h"

namespace headroom {
namespace {

constexpr std::int64_t kVersion = 1;
/// A guess at the most that compression hid of a peak.
constexpr std::uint64_t kCompression = 3;

Bytes need_after(const JobHistory::Run& run) {
  const Bytes least = with_margin({.peak = {run.peak}, .filled = run.filled}).bytes;
  if (!run.compressed) return least;
  return std::clamp(run.need.value_or(least * kCompression), least, least * kCompression);
}

}  // namespace

JobHistory JobHistory::parse(std::string_view text, std::string_view name) {
  const Json document = Json::parse(text, name);
  if (document["version"].integer() != kVersion)
    throw Error{ErrorKind::corrupt, fmt::format("{} is not a job's history of version {}", name, kVersion)};
  JobHistory history;
  for (const Json& run : document["runs"].elements()) {
    if (history.runs_.size() == kRunsKept) break;
    constexpr Bytes kLargest = gib(1 << 20);
    history.runs_.push_back({std::min(run["peak"].bytes(), kLargest), run["filled"].boolean(),
                             run["compressed"].boolean(), run["used_engine"].boolean(),
                             run["need"].is_null() ? std::nullopt : std::optional{run["need"].bytes()}});
  }
  return history;
}

std::string JobHistory::text() const {
  const auto run_json = [](const Run& run) {
    return Json::object({{"peak", run.peak},
                         {"filled", run.filled},
                         {"compressed", run.compressed},
                         {"used_engine", run.used_engine},
                         {"need", run.need}});
  };
  return Json::object({{"version", kVersion}, {"runs", Json::array(runs_, run_json)}}).dump() + "\n";
}

void JobHistory::add(const Lease& lease, std::optional<Bytes> need, bool compressed) {
  const auto is_an_engines = [](const Part& part) { return part.kind == "image" || part.kind == "build-cache"; };
  const bool used_engine =
      !lease.claims.images.empty() || !lease.claims.builds.empty() || std::ranges::any_of(lease.parts, is_an_engines);
  runs_.insert(runs_.begin(), {lease.total(&JobDisk::peak).bytes, lease.filled(), compressed, used_engine, need});
  runs_.resize(std::min(runs_.size(), kRunsKept));
}

std::optional<Bytes> JobHistory::need() const {
  std::optional<Bytes> most;
  for (const Run& run : runs_) most = std::max(most, std::optional{need_after(run)});
  return most;
}

bool JobHistory::is_without_engine() const { return !runs_.empty() && std::ranges::none_of(runs_, &Run::used_engine); }

std::vector<Lease> JobHistory::records_before(const Lease& lease, bool compressed) const {
  std::vector<Lease> records;
  for (const Run& run : runs_) {
    if (run.compressed != compressed) continue;
    records.push_back({.job = lease.job,
                       .user = lease.user,
                       .ended = lease.asked,
                       .disks = {{.peak = {run.peak}, .filled = run.filled}}});
  }
  return records;
}

}  // namespace headroom
