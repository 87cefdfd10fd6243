#include "core/sources/buildkit/build_history.h"

#include "base/error.h"
#include "base/log.h"
#include "base/text.h"
#include "core/sources/bolt.h"
#include "core/sources/buildkit/protobuf.h"
#include "oci/reference.h"

namespace headroom {
namespace {

using protobuf::all;
using protobuf::one;

enum RecordField { kExporter = 4, kError = 5, kCompletedAt = 7, kResult = 10 };
enum ExporterField { kType = 1, kAttribute = 2 };
constexpr int kResultsByExporter = 3;
constexpr int kDescriptorsDigest = 2;

std::set<std::string> pushed_to(std::string_view exporter) {
  auto attributes = protobuf::texts(exporter, kAttribute);
  std::set<std::string> repositories;
  if (one(exporter, kType) != "image" || attributes["push"] != "true") return repositories;
  for (const std::string_view name : split(attributes["name"], ',')) {
    if (const std::optional<Reference> reference = Reference::try_parse(name)) repositories.insert(reference->name());
  }
  return repositories;
}

Pushes pushes_in(std::string_view record) try {
  if (all(record, kCompletedAt).empty() || !all(record, kError).empty()) return {};
  const std::vector<std::string_view> exporters = all(record, kExporter);
  Pushes pushes;
  for (const std::string_view entry : all(one(record, kResult), kResultsByExporter)) {
    const std::uint64_t position = protobuf::integer(entry, protobuf::kKey);
    const std::string_view digest = one(one(entry, protobuf::kValue), kDescriptorsDigest);
    if (position >= exporters.size() || !Digest::parse(digest)) continue;
    for (const std::string& repository : pushed_to(exporters[position])) pushes[std::string{digest}].insert(repository);
  }
  return pushes;
} catch (const protozero::exception&) {
  return {};
}

}  // namespace

std::set<std::string> pushed_by(std::string_view record) {
  std::set<std::string> digests;
  for (const auto& [digest, repositories] : pushes_in(record)) digests.insert(digest);
  return digests;
}

Pushes read_pushes(const Folder& folder, std::string_view database) try {
  Pushes pushes;
  const BoltFile file{folder, database};
  for (const BoltBucket::Entry& record : file.root()["_records"].entries()) {
    for (auto& [digest, repositories] : pushes_in(record.value)) pushes[digest].merge(repositories);
  }
  return pushes;
} catch (const Error& error) {
  log::debug("{}", error.what());
  return {};
}

}  // namespace headroom
