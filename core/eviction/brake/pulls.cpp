#include "core/eviction/brake/pulls.h"

#include "base/error.h"
#include "base/folder.h"
#include "oci/manifest.h"

namespace headroom {
namespace {

using namespace std::chrono_literals;

/// A layer is there compressed, and unpacks to 2.8 times that at the median of the official images.
constexpr double kCostOfLayer = 3.8;
constexpr Duration kLongestLull = 3s;
constexpr Bytes kLargestManifest = kib(128);

Bytes missing_layers(const Folder& blobs, const std::string& name) try {
  const std::string text = blobs.read(name, kLargestManifest).value_or("");
  if (text.find("\"layers\"") == std::string::npos) return {};
  Bytes sum;
  for (const Descriptor& layer : Manifest::parse(text, name).layers) {
    if (!blobs.stat(layer.digest.hex())) sum += std::min(layer.size, gib(1000));
  }
  return sum;
} catch (const Error&) {
  return {};  // It is some other blob.
}

}  // namespace

void Pulls::look_into(const Path& folder, Duration now) {
  const std::optional<Folder> blobs = Folder::open(folder);
  const std::optional<struct stat> status = blobs ? blobs->stat(".") : std::nullopt;
  Known& known = folders_[folder];
  const TimePoint time = wall_time();
  // A second change can fall into the same tick of the filesystem's clock.
  if (!status || (std::exchange(known.changed, modified_at(*status)) == known.changed && time - known.changed > 100ms))
    return;
  std::set<std::size_t> names;
  for (const std::string& name : blobs->names()) {
    if (known.names.contains(*names.insert(std::hash<std::string>{}(name)).first)) continue;
    const std::optional<struct stat> blob = blobs->stat(name);
    if (!blob || time - changed_at(*blob) > 10s || allocated(*blob) > kLargestManifest) continue;
    const Bytes missing = missing_layers(*blobs, name);
    owed_ += missing.scaled(kCostOfLayer);
    if (missing > Bytes{}) active_ = now;
  }
  known.names = std::move(names);
}

void Pulls::count(Bytes written, Duration now) {
  owed_ -= written;
  if (written >= kib(64)) active_ = now;
  if (now - active_ > kLongestLull) owed_ = {};
}

}  // namespace headroom
