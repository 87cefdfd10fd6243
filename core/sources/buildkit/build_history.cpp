#include "core/sources/buildkit/build_history.h"

#include <protozero/pbf_reader.hpp>

#include <map>

#include "base/error.h"
#include "base/log.h"
#include "core/sources/bolt.h"
#include "oci/digest.h"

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

bool pushes(std::string_view exporter) {
  std::map<std::string_view, std::string_view> attributes;
  for (const std::string_view entry : all(exporter, kAttribute)) attributes[one(entry, kKey)] = one(entry, kValue);
  return one(exporter, kType) == "image" && attributes["push"] == "true" && !attributes["name"].empty();
}

}  // namespace

std::set<std::string> pushed_by(std::string_view record) try {
  if (all(record, kCompletedAt).empty() || !all(record, kError).empty()) return {};
  const std::vector<std::string_view> exporters = all(record, kExporter);
  std::set<std::string> digests;
  for (const std::string_view entry : all(one(record, kResult), kResultsByExporter)) {
    protozero::pbf_reader key{entry.data(), entry.size()};
    const std::uint64_t position = key.next(kKey, protozero::pbf_wire_type::varint) ? key.get_uint64() : 0;
    const std::string_view digest = one(one(entry, kValue), kDescriptorsDigest);
    if (position < exporters.size() && pushes(exporters[position]) && Digest::parse(digest)) digests.emplace(digest);
  }
  return digests;
} catch (const protozero::exception&) {
  return {};
}

std::set<std::string> pushed_digests(const Folder& folder, std::string_view database) try {
  std::set<std::string> digests;
  const BoltFile file{folder, database};
  for (const BoltBucket::Entry& record : file.root()["_records"].entries()) digests.merge(pushed_by(record.value));
  return digests;
} catch (const Error& error) {
  log::debug("{}", error.what());
  return {};
}

}  // namespace headroom
