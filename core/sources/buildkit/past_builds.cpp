#include "core/sources/buildkit/past_builds.h"

#include <algorithm>
#include <cstring>

#include "base/error.h"
#include "base/json.h"
#include "base/log.h"
#include "base/text.h"
#include "core/sources/bolt.h"
#include "core/sources/buildkit/protobuf.h"
#include "oci/reference.h"

// The messages are those of BuildKit's control.proto. A record names a blob with the build's progress, which is a
// series of StatusResponse, each after its length in four little-endian bytes.

namespace headroom {
namespace {

using protobuf::all;
using protobuf::one;

enum RecordField {
  kAttributes = 3,
  kExporter = 4,
  kCreatedAt = 6,
  kCompletedAt = 7,
  kLogs = 8,
  kResult = 10,
  kResultsByPlatform = 11
};
enum VertexField { kDigest = 1, kName = 3, kCached = 4, kStarted = 5, kCompleted = 6 };
constexpr int kVertexes = 1;
constexpr int kExportersAttributes = 2;
constexpr int kResultsByExporter = 3;
constexpr int kDescriptorsDigest = 2;

constexpr std::size_t kMostBuilds = 200;
constexpr Bytes kLargestLog = mib(32);
constexpr std::size_t kLongestText = 400;

TimePoint time_in(std::string_view timestamp) {
  constexpr std::uint64_t kLatest = 1ULL << 33;
  return TimePoint{std::chrono::seconds{std::min(protobuf::integer(timestamp, 1), kLatest)} +
                   Duration{protobuf::integer(timestamp, 2) % 1'000'000'000}};
}

std::vector<PastBuild::Step> steps_in(std::string_view log, TimePoint end) {
  std::map<std::string_view, PastBuild::Step> by_digest;
  for (std::uint32_t length = 0; log.size() > sizeof length;
       log.remove_prefix(std::min<std::size_t>(length, log.size()))) {
    std::memcpy(&length, log.data(), sizeof length);
    length = le32toh(length);
    log.remove_prefix(sizeof length);
    for (const std::string_view vertex : all(log.substr(0, length), kVertexes)) {
      PastBuild::Step& step = by_digest.try_emplace(one(vertex, kDigest), step_named(one(vertex, kName))).first->second;
      if (step.began == TimePoint{}) step.began = time_in(one(vertex, kStarted));
      step.ended = one(vertex, kCompleted).empty() ? end : time_in(one(vertex, kCompleted));
      step.cached = step.cached || protobuf::integer(vertex, kCached) != 0;
    }
  }
  std::vector<PastBuild::Step> steps;
  for (auto& [digest, step] : by_digest) {
    if (!step.instruction.empty()) steps.push_back(std::move(step));
  }
  return steps;
}

void add_layers(const std::string& manifest, const Folder& blobs, bool may_be_index, std::set<std::string>& layers) {
  const std::optional<Digest> digest = Digest::parse(manifest);
  const std::optional<std::string> text = digest ? blobs.read(digest->blob_path(), mib(4)) : std::nullopt;
  if (!text) return;
  const Json parsed = Json::parse(*text, manifest);
  for (const Json& layer : parsed["layers"].elements()) layers.insert(layer["digest"].string());
  for (const Json& inner : may_be_index ? parsed["manifests"].elements() : std::vector<Json>{})
    add_layers(inner["digest"].string(), blobs, false, layers);
}

PastBuild build_in(std::string_view record, const Folder& blobs) {
  auto attributes = protobuf::texts(record, kAttributes);
  const Path file = attributes["filename"].empty() ? "Dockerfile" : attributes["filename"];
  PastBuild build{time_in(one(record, kCreatedAt)), time_in(one(record, kCompletedAt)),
                  (attributes["vcs:localdir:dockerfile"] / file).lexically_normal().native().substr(0, kLongestText),
                  std::string{attributes["vcs:source"]}};
  for (const std::string_view exporter : all(record, kExporter)) {
    for (const std::string_view name : split(protobuf::texts(exporter, kExportersAttributes)["name"], ','))
      build.images.insert(familiar_name(std::string{name}));
  }
  std::vector<std::string_view> results = all(record, kResult);
  for (const std::string_view entry : all(record, kResultsByPlatform)) results.push_back(one(entry, protobuf::kValue));
  for (const std::string_view result : results) {
    for (const std::string_view entry : all(result, kResultsByExporter)) {
      const std::string digest{one(one(entry, protobuf::kValue), kDescriptorsDigest)};
      if (build.images.insert(digest).second) add_layers(digest, blobs, true, build.layers);
    }
  }
  const std::optional<Digest> log = Digest::parse(one(one(record, kLogs), kDescriptorsDigest));
  const std::optional<struct stat> status = log ? blobs.stat(log->blob_path()) : std::nullopt;
  if (status && std::cmp_less(status->st_size, kLargestLog.count))
    build.steps = steps_in(blobs.read(log->blob_path(), kLargestLog).value_or(""), build.ended);
  return build;
}

void passing_over_damage(const std::function<void()>& read) try { read(); } catch (const std::exception& error) {
  log::debug("a build in BuildKit's history cannot be read: {}", error.what());
}

}  // namespace

PastBuild::Step step_named(std::string_view name) {
  const std::size_t end = name.find("] ");
  if (!name.starts_with('[') || end == std::string_view::npos) return {};
  const std::vector<std::string_view> words = split(name.substr(1, end - 1), ' ');
  if (words.empty() || !matches_pattern("[0-9]*/[0-9]*", std::string{words.back()})) return {};
  const std::string_view stage = words.size() > 1 ? words[words.size() - 2] : "";
  return {std::string{stage.find('/') == std::string_view::npos ? stage.substr(0, kLongestText) : ""},
          as_utf8(name.substr(end + 2, kLongestText))};
}

std::optional<std::vector<PastBuild>> read_past_builds(const Engine& engine, TimePoint time) try {
  const std::optional<Folder> folder = Folder::open(engine.history.parent_path());
  const std::optional<Folder> blobs = Folder::open(engine.history_blobs);
  if (!folder || !blobs) return std::nullopt;
  const BoltFile file{*folder, engine.history.filename().native()};
  std::vector<std::pair<TimePoint, std::string_view>> records;
  for (const BoltBucket::Entry& record : file.root()["_records"].entries()) {
    passing_over_damage([&] {
      if (const TimePoint ended = time_in(one(record.value, kCompletedAt)); ended > time)
        records.emplace_back(ended, record.value);
    });
  }
  std::ranges::sort(records);
  std::vector<PastBuild> builds;
  for (const auto& record : std::span{records}.last(std::min(records.size(), kMostBuilds)))
    passing_over_damage([&] { builds.push_back(build_in(record.second, *blobs)); });
  return builds;
} catch (const Error& error) {
  log::debug("{}", error.what());
  return std::nullopt;
}

}  // namespace headroom
