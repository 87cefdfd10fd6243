#pragma once

#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "oci/digest.h"
#include "store/cache/cache_folder.h"

namespace headroom::cache {

/// The kinds of file by which a repository holds a digest. The file's time is when its grace began.
enum class Link {
  blob,      ///< Empty.
  manifest,  ///< Holds the media type.
  untagged,  ///< Empty. Stands beside the link of a manifest that was pushed by digest, until something names it.
};

/// The time of a link that has no grace.
constexpr TimePoint kNoGrace{};

/// One repository's names, each a small file. Changing them takes the names' lock.
class Repository {
 public:
  /// Throws a usage error for a malformed name.
  Repository(const CacheFolder& root, std::string_view name);
  static std::vector<Repository> all(const CacheFolder& root);

  const std::string& name() const { return name_; }
  bool exists() const { return status_of(folder_).has_value(); }

  Path link_folder(Link link) const;
  Path link_path(Link link, const Digest& digest) const;
  std::vector<Digest> links(Link link) const;
  bool has(Link link, const Digest& digest) const { return status_of(link_path(link, digest)).has_value(); }
  /// Adds an empty link durably. With `kNoGrace`, a grace that has begun goes on.
  void add(Link link, const Digest& digest, TimePoint grace_from) const;
  /// Starts the link's grace again. False if it is absent.
  bool touch(Link link, const Digest& digest) const { return set_modified(link_path(link, digest), wall_time()); }
  bool remove(Link link, const Digest& digest) const;

  /// A tag's file holds a digest, and its time is the tag's last use. A mirrored manifest that nothing else names has a
  /// tag that is spelled like its digest.
  Path tag_path(std::string_view tag) const;
  std::vector<std::string> tags() const { return names_in(folder_ / "tags"); }
  std::optional<Digest> resolve(std::string_view tag) const;
  bool remove_tag(std::string_view tag) const;
  /// Makes the tags durable as they are now, which a writer that was killed may have left undone.
  void sync_tags() const;

  /// Removes those of its folders that are empty.
  void tidy() const;

 private:
  std::string name_;
  Path folder_;
};

/// The digests that name files in `folder`.
std::vector<Digest> digests_in(const Path& folder);
/// The same with each file's status, in no order.
void visit_digests(const Path& folder, const std::function<void(const Digest&, const struct stat&)>& visit);

}  // namespace headroom::cache
