#include "core/planner/sizes/history.h"

#include <fmt/core.h>

#include <algorithm>

#include "base/json.h"
#include "base/log.h"
#include "base/text.h"

namespace headroom {
namespace {

namespace fs = std::filesystem;

constexpr int kSchema = 1;
constexpr std::size_t kMostInAFile = 5000;

/// "team/app", of "git@example.com:team/app.git" and of "https://user:token@example.com/team/app".
std::string repository_of(std::string_view address) {
  const std::size_t scheme = address.find("://");
  const std::size_t path = scheme != std::string_view::npos ? address.find('/', scheme + 3) : address.find(':');
  address.remove_prefix(path + 1);
  if (address.ends_with(".git")) address.remove_suffix(4);
  return to_lower(address);
}

std::optional<std::string> origin_of(const Path& checkout) {
  const Path file = checkout / ".git/config";
  const std::string config = ::access(file.c_str(), R_OK) == 0 ? read_file(file).value_or("") : "";
  bool in_origin = false;
  for (const std::string_view line : split(config, '\n')) {
    if (trim(line).starts_with('[')) in_origin = trim(line) == "[remote \"origin\"]";
    if (in_origin && trim(line).starts_with("url")) return repository_of(trim(line.substr(line.find('=') + 1)));
  }
  return std::nullopt;
}

std::string string_of(const BuildKey& key) { return join({key.repository, key.dockerfile, key.target}, "\n"); }

Json to_json(const BuildRecord& record) {
  const auto step_json = [](const BuildRecord::Step& step) {
    return Json::object({{"text", step.text},
                         {"fingerprint", step.fingerprint},
                         {"bytes", step.size.bytes},
                         {"inodes", step.size.inodes},
                         {"compressed", step.compressed}});
  };
  return Json::object({{"repository", record.key.repository},
                       {"dockerfile", record.key.dockerfile},
                       {"target", record.key.target},
                       {"platform", to_string(record.platform)},
                       {"time", to_rfc3339(record.time)},
                       {"steps", Json::array(record.steps, step_json)},
                       {"peak", record.peak},
                       {"memory", record.memory},
                       {"seconds", record.duration ? Json{to_seconds(*record.duration)} : Json{}},
                       {"emulated", record.emulated},
                       {"at_least", record.at_least}});
}

/// No disk has more, and sums of such figures cannot overflow.
Bytes size_in(const Json& json) { return std::min(json.bytes(), gib(1 << 20)); }

BuildRecord record_of(const Json& json) {
  BuildRecord record{.key = {json["repository"].string(), json["dockerfile"].string(), json["target"].string()},
                     .platform = Platform::parse(json["platform"].string()),
                     .time = parse_rfc3339(json["time"].string()).value_or(TimePoint{}),
                     .emulated = json["emulated"].boolean(),
                     .at_least = json["at_least"].boolean()};
  for (const Json& step : json["steps"].elements()) {
    record.steps.push_back({step["text"].string(),
                            step["fingerprint"].string(),
                            {size_in(step["bytes"]), size_in(step["inodes"]).count},
                            size_in(step["compressed"])});
  }
  if (!json["peak"].is_null()) record.peak = size_in(json["peak"]);
  if (!json["memory"].is_null()) record.memory = size_in(json["memory"]);
  if (!json["seconds"].is_null()) {
    record.duration =
        std::chrono::milliseconds{static_cast<std::int64_t>(std::clamp(json["seconds"].number(), 0.0, 1e8) * 1000)};
  }
  return record;
}

/// Newest first, each once, and no more than are kept.
std::vector<BuildRecord> tidied(std::vector<BuildRecord> records) {
  std::ranges::stable_sort(records, std::greater{}, &BuildRecord::time);
  std::map<std::string, std::set<std::string>> seen;
  std::vector<BuildRecord> kept;
  for (BuildRecord& record : records) {
    std::set<std::string>& same_build = seen[string_of(record.key) + "\n" + to_string(record.platform)];
    const bool has_room = same_build.size() < BuildHistory::kRecordsKept && kept.size() < kMostInAFile;
    if (has_room && same_build.insert(to_json(record).dump()).second) kept.push_back(std::move(record));
  }
  return kept;
}

}  // namespace

BuildKey BuildKey::of(const BuildSpec& spec) {
  std::error_code ignored;
  const Path file = fs::weakly_canonical(fs::absolute(spec.dockerfile_path(), ignored), ignored);
  Path top = file.parent_path();
  while (top.has_relative_path() && !exists(top / ".git", ignored)) top = top.parent_path();
  if (!top.has_relative_path()) top = fs::weakly_canonical(fs::absolute(spec.context, ignored), ignored);

  std::optional<std::string> repository = origin_of(top);
  for (const char* variable : {"GITHUB_REPOSITORY", "CI_PROJECT_PATH", "BUILDKITE_REPO"}) {
    if (!repository && environment(variable)) repository = repository_of(*environment(variable));
  }
  if (!repository) repository = spec.tags.empty() ? top.native() : spec.tags.front().name();
  return {*repository, spec.dockerfile_text ? "inline " + spec.name : file.lexically_relative(top).native(),
          to_lower(spec.target)};
}

BuildHistory::BuildHistory(PlanStore& store, const std::vector<Path>& files) : store_{store} {
  for (const Path& file : files) {
    try {
      read(file);
    } catch (const Error& error) {
      throw Error{ErrorKind::usage, fmt::format("the history {} cannot be used: {}", file.native(), error.what()),
                  Hint{"name a file that headroom wrote, or remove it to start anew"}};
    }
  }
}

void BuildHistory::read(const Path& file) {
  const std::string text = normalize_text(read_file(file).value_or(""));
  if (trim(text).empty()) {
    log::info("{} has no history yet", file.native());
    return;
  }
  const Json json = Json::parse(text, "it");
  if (json["schema"].integer() != kSchema || !json["history"].is_array()) {
    throw Error{ErrorKind::usage, fmt::format("it is no history of schema {}", kSchema)};
  }
  for (const Json& record : json["history"].elements()) carried_.push_back(record_of(record));
  for (const auto& [registry, rate] : json["pull_rates"].members()) carried_rates_[registry] = rate.bytes();
}

std::vector<BuildRecord> BuildHistory::stored(const BuildKey& key) {
  std::vector<BuildRecord> records;
  try {
    const std::string text = store_.get(PlanStore::Kind::history, string_of(key)).value_or("[]");
    for (const Json& record : Json::parse(text, "the stored history").elements()) records.push_back(record_of(record));
  } catch (const Error& error) {
    log::warning("passing over {}", error.what());
  }
  return records;
}

std::vector<BuildRecord> BuildHistory::find(const BuildKey& key) {
  std::vector<BuildRecord> records = stored(key);
  std::ranges::copy_if(carried_, std::back_inserter(records),
                       [&](const BuildRecord& record) { return record.key == key; });
  return tidied(std::move(records));
}

void BuildHistory::add(const BuildRecord& record) {
  std::vector<BuildRecord> records = stored(record.key);
  records.insert(records.begin(), record);
  store_.put(PlanStore::Kind::history, string_of(record.key), Json::array(tidied(std::move(records)), to_json).dump());
  carried_.insert(carried_.begin(), record);
}

void BuildHistory::write(const Path& file) const {
  const Json json = Json::object({{"schema", kSchema},
                                  {"history", Json::array(tidied(carried_), to_json)},
                                  {"pull_rates", Json::object({carried_rates_.begin(), carried_rates_.end()})}});
  write_file(file, json.pretty() + "\n");
}

std::optional<Bytes> BuildHistory::pull_rate(const std::string& registry) {
  return carried_rates_.contains(registry) && carried_rates_.at(registry) > Bytes{}
             ? std::optional{carried_rates_.at(registry)}
             : std::nullopt;
}

}  // namespace headroom
