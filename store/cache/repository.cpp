#include "store/cache/repository.h"

#include <fmt/core.h>

#include <algorithm>
#include <climits>

#include "base/folder.h"
#include "base/text.h"
#include "oci/reference.h"

namespace headroom::cache {
namespace {

std::string replaced(std::string text, char from, char to) {
  std::ranges::replace(text, from, to);
  return text;
}

}  // namespace

Repository::Repository(const CacheFolder& root, std::string_view name)
    : name_{name}, folder_{root.repositories() / replaced(name_, '/', '+')} {
  if (name.size() <= NAME_MAX && is_repository_name(name)) return;
  throw Error{ErrorKind::usage, fmt::format("\"{}\" is no repository name", name),
              Hint{"use up to 255 lower-case letters and digits, joined by . _ - or /"}};
}

std::vector<Repository> Repository::all(const CacheFolder& root) {
  std::vector<Repository> found;
  if (!root.exists()) return found;
  for (const std::string& folder : names_in(root.repositories())) {
    const std::string name = replaced(folder, '+', '/');
    if (is_repository_name(name)) found.emplace_back(root, name);
  }
  std::ranges::sort(found, {}, &Repository::name);
  return found;
}

Path Repository::link_folder(Link link) const {
  return folder_ / (link == Link::blob ? "blobs" : link == Link::manifest ? "manifests" : "untagged");
}

Path Repository::link_path(Link link, const Digest& digest) const { return link_folder(link) / digest.string(); }

std::vector<Digest> Repository::links(Link link) const { return digests_in(link_folder(link)); }

void Repository::add(Link link, const Digest& digest, TimePoint grace_from) const {
  const bool existed = has(link, digest);
  if (!existed) {
    make_folder(link_folder(link));
    File::create(link_path(link, digest));
  }
  if (!existed || grace_from != kNoGrace) set_modified(link_path(link, digest), grace_from);
  sync_folder(link_folder(link));
}

bool Repository::remove(Link link, const Digest& digest) const { return remove_durably(link_path(link, digest)); }

Path Repository::tag_path(std::string_view tag) const {
  if (is_tag(tag) || Digest::parse(tag)) return folder_ / "tags" / tag;
  throw Error{ErrorKind::usage, fmt::format("\"{}\" is no tag", tag),
              Hint{"use up to 128 letters, digits and . _ -, and do not start with . or -"}};
}

std::optional<Digest> Repository::resolve(std::string_view tag) const {
  const std::optional<std::string> text = read_file(tag_path(tag), kib(4));
  if (!text) return std::nullopt;
  if (std::optional<Digest> digest = Digest::parse(trim(*text))) return digest;
  throw damaged(tag_path(tag), "it holds no digest");
}

bool Repository::remove_tag(std::string_view tag) const {
  const bool removed = status_of(tag_path(tag)) && remove_entry(tag_path(tag));
  sync_tags();  // Also if it was absent, as an earlier removal may have failed here.
  return removed;
}

void Repository::sync_tags() const {
  if (status_of(folder_ / "tags")) sync_folder(folder_ / "tags");
}

void Repository::tidy() const {
  for (const std::string& name : names_in(folder_)) {
    if (names_in(folder_ / name).empty()) remove_entry(folder_ / name);
  }
  if (names_in(folder_).empty()) remove_entry(folder_);
}

std::vector<Digest> digests_in(const Path& folder) {
  std::vector<Digest> digests;
  for (const std::string& name : names_in(folder)) {
    if (std::optional<Digest> digest = Digest::parse(name)) digests.push_back(std::move(*digest));
  }
  return digests;
}

void visit_digests(const Path& folder, const std::function<void(const Digest&, const struct stat&)>& visit) {
  const auto each = [&](const Folder::Entry& entry) {
    if (const std::optional<Digest> digest = Digest::parse(entry.name)) visit(*digest, entry.status);
  };
  if (const std::optional<Folder> opened = Folder::open(folder)) opened->walk({each});
}

}  // namespace headroom::cache
