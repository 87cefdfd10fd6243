#include "core/sources/buildkit/build_history.h"

#include <protozero/pbf_reader.hpp>

#include "base/error.h"
#include "base/log.h"
#include "base/text.h"
#include "core/sources/bolt.h"
#include "oci/reference.h"

namespace headroom {
namespace {

enum RecordField { kExporter = 4, kError = 5, kCompletedAt = 7, kResult = 10 };
enum ExporterField { kType = 1, kAttribute = 2 };
constexpr int kResultsByExporter = 3;
constexpr int kDescriptorsDigest = 2;
enum MapField { kKey = 1, kValue = 2 };

/// The bytes of each field with this number, which is a text or a message.
std::vector<std::string_view> all(std::string_view message, protozero::pbf_tag_type number) {
  std::vector<std::string_view> found;
  for (protozero::pbf_reader reader{message.data(), message.size()};
       reader.next(number, protozero::pbf_wire_type::length_delimited);) {
    const protozero::data_view bytes = reader.get_view();
    found.emplace_back(bytes.data(), bytes.size());
  }
  return found;
}

std::string_view one(std::string_view message, protozero::pbf_tag_type number) {
  const std::vector<std::string_view> found = all(message, number);
  return found.empty() ? std::string_view{} : found.back();
}

std::set<std::string> pushed_to(std::string_view exporter) {
  std::map<std::string_view, std::string_view> attributes;
  for (const std::string_view entry : all(exporter, kAttribute)) attributes[one(entry, kKey)] = one(entry, kValue);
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
    protozero::pbf_reader key{entry.data(), entry.size()};
    const std::uint64_t position = key.next(kKey, protozero::pbf_wire_type::varint) ? key.get_uint64() : 0;
    const std::string_view digest = one(one(entry, kValue), kDescriptorsDigest);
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
