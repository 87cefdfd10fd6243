#include "store/cache/transfer/saved_image.h"

#include <fmt/core.h>

#include <algorithm>

#include "base/text.h"
#include "oci/archive.h"
#include "oci/reference.h"

namespace headroom {
namespace {

constexpr std::size_t kMostEntries = 100'000;
constexpr int kMostLinks = 8;

/// Whether `wanted` is this name, its tag, or another spelling of it.
bool means(const std::string& wanted, const std::string& name) {
  const std::optional<Reference> a = Reference::try_parse(wanted);
  const std::optional<Reference> b = Reference::try_parse(name);
  return wanted == name || name.ends_with(":" + wanted) || (a && b && a->string() == b->string());
}

/// The position of the image that the location names, given each image's names.
std::size_t choose(const std::vector<std::vector<std::string>>& images, const Location& location) {
  if (location.image.empty() && images.size() == 1) return 0;
  const std::string wanted = location.image.empty() ? "latest" : location.image;
  std::vector<std::size_t> matches;
  std::vector<std::string> known;
  for (std::size_t i = 0; i < images.size(); ++i) {
    if (!images[i].empty() && images[i].front() == location.image) return i;
    if (std::ranges::any_of(images[i], [&](const std::string& name) { return means(wanted, name); }))
      matches.push_back(i);
    if (!images[i].empty() && known.size() < 10) known.push_back(images[i].front());
  }
  if (matches.size() == 1) return matches.front();
  throw Error{ErrorKind::usage,
              fmt::format("{} has {} named {}", location.path.native(), matches.empty() ? "no image" : "several images",
                          wanted),
              Hint{known.empty() ? "save one image, or give it a tag"
                                 : "add one of these after a colon: " + join(known, ", ")}};
}

std::vector<std::string> names_of(const Descriptor& entry) {
  std::vector<std::string> names{entry.annotation(kImageNameAnnotation), entry.annotation(kTagAnnotation)};
  std::erase(names, "");
  return names;
}

}  // namespace

SavedImages::Unpacked::~Unpacked() {
  for (const auto& [path, file] : *this) ::unlink(file.c_str());
}

SavedImages::SavedImages(const Location& location, const Path& scratch, const Progress& progress)
    : location_{location} {
  if (location.kind == Location::Kind::layout) {
    layout_ = Layout::open(location.path);
  } else {
    unpack(scratch, progress);
  }
}

void SavedImages::unpack(const Path& scratch, const Progress& progress) {
  ArchiveReader archive{location_.path};
  const std::optional<struct stat> status = cache::status_of(location_.path);
  const double size = status ? static_cast<double>(status->st_size) : 0;
  while (const std::optional<ArchiveReader::Entry> entry = archive.next()) {
    if (unpacked_.size() + links_.size() == kMostEntries) {
      throw Error{ErrorKind::usage, fmt::format("{} has more than {} files", location_.path.native(), kMostEntries),
                  Hint{"name an archive of images, not of a filesystem"}};
    }
    if (!entry->same_as.empty()) {
      links_[entry->path] = entry->same_as;
      continue;
    }
    cache::File file =
        cache::File::create(unpacked_.try_emplace(entry->path, scratch / cache::random_uuid()).first->second);
    if (file.size() > 0) file.truncate(0);  // The later of two entries counts.
    archive.read([&](std::string_view bytes) {
      cache::require_room(scratch);
      file.append(bytes);
      progress("Unpacking", size > 0 ? archive.position().real() / size : 0);
    });
  }
}

std::optional<cache::File> SavedImages::open(std::string path) const {
  if (layout_) {
    std::optional<Fd> fd = layout_->folder().open_file(path);
    if (!fd) return std::nullopt;
    return cache::File{std::move(*fd), location_.path / path};
  }
  for (int step = 0; step < kMostLinks && links_.contains(path); ++step) path = links_.at(path);
  const auto found = unpacked_.find(path);
  return found == unpacked_.end() ? std::nullopt : cache::File::open(found->second);
}

std::optional<std::string> SavedImages::read(const std::string& path) const {
  const std::optional<cache::File> file = open(path);
  if (!file) return std::nullopt;
  return read_all(file->fd(), fmt::format("{} in {}", path, location_.path.native()), kManifestLimit);
}

std::optional<cache::File> SavedImages::open_blob(const Digest& digest) const { return open(digest.blob_path()); }

std::optional<std::string> SavedImages::read_manifest(const Digest& digest) const {
  if (digest.matches(made_manifest_)) return made_manifest_;
  std::optional<std::string> text = read(digest.blob_path());
  if (!text || digest.matches(*text)) return text;
  throw Error{ErrorKind::corrupt,
              fmt::format("the manifest {} in {} does not match its digest", digest.string(), location_.path.native()),
              Hint{"save or export the image again"}};
}

Descriptor SavedImages::find() {
  const std::string place = location_.path;
  std::vector<std::vector<std::string>> names;
  const std::optional<std::string> index = read("index.json");
  const std::vector<Descriptor> entries =
      index ? Manifest::parse(normalize_text(*index), "index.json in " + place).manifests : std::vector<Descriptor>{};
  if (!entries.empty()) {
    std::ranges::transform(entries, std::back_inserter(names), names_of);
    return entries[choose(names, location_)];
  }
  const std::optional<std::string> list = read("manifest.json");
  const std::vector<Json> saved =
      Json::parse(normalize_text(list.value_or("[]")), "manifest.json in " + place).elements();
  if (saved.empty()) {
    throw Error{ErrorKind::usage, fmt::format("{} lists no image in an index.json or a manifest.json", place),
                Hint{"write it with docker save, not docker export"}};
  }
  for (const Json& image : saved) names.push_back(image["RepoTags"].strings());
  return make_manifest(saved[choose(names, location_)]);
}

Descriptor SavedImages::make_manifest(const Json& saved) {
  Descriptor config = describe(saved["Config"].string());
  config.media_type = media_type::kOciConfig;
  const auto layer = [&](const std::string& path) { return describe(path).to_json(); };
  made_manifest_ = Json::object({{"schemaVersion", 2},
                                 {"mediaType", media_type::kOciManifest},
                                 {"config", config.to_json()},
                                 {"layers", Json::array(saved["Layers"].strings(), layer)}})
                       .dump();
  return Descriptor::of(media_type::kOciManifest, made_manifest_);
}

/// As a layer. From now on the file is also found by its digest.
Descriptor SavedImages::describe(const std::string& path) {
  const std::string normal = Path{path}.lexically_normal();
  const std::optional<cache::File> file = open(normal);
  if (!file) {
    throw Error{ErrorKind::corrupt, fmt::format("{} lacks {}", location_.path.native(), path),
                Hint{"save the image again"}};
  }
  const std::string start = file->read(0, std::min<std::uint64_t>(file->size(), 4));
  const std::string_view type = start.starts_with("\x1f\x8b") ? media_type::kOciGzip
                                : start == "\x28\xb5\x2f\xfd" ? media_type::kOciZstd
                                                              : media_type::kOciTar;
  Descriptor descriptor{.media_type = std::string{type}, .digest = file->digest("sha256"), .size = {file->size()}};
  if (!open_blob(descriptor.digest)) links_[descriptor.digest.blob_path()] = normal;
  return descriptor;
}

}  // namespace headroom
