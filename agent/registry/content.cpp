#include <fmt/core.h>

#include <algorithm>
#include <atomic>

#include "agent/registry/endpoints.h"
#include "agent/registry/responses.h"
#include "base/log.h"
#include "store/cache/hits.h"

namespace headroom::registry {
namespace {

/// A manifest is held in memory, and takes many times its size while it is parsed. Real ones stay far below this.
constexpr Bytes kLargeManifest = kib(128);
constexpr unsigned kMostLargeManifests = 4;

/// A manifest on its way in.
class IncomingManifest {
 public:
  IncomingManifest() = default;
  IncomingManifest(const IncomingManifest&) = delete;
  IncomingManifest& operator=(const IncomingManifest&) = delete;
  ~IncomingManifest() { large_ones_ -= is_large_ ? 1 : 0; }

  /// Throws a `busy` error if it becomes one large manifest too many.
  void append(std::string_view data) {
    content += data;
    if (content.size() <= kLargeManifest.count || std::exchange(is_large_, true) ||
        ++large_ones_ <= kMostLargeManifests)
      return;
    throw Error{ErrorKind::busy,
                fmt::format("{} manifests over {} are coming in, which is the limit", kMostLargeManifests,
                            to_string(kLargeManifest)),
                Hint{"try again"}};
  }

  std::string content;

 private:
  static inline std::atomic<unsigned> large_ones_ = 0;
  bool is_large_ = false;
};

http::Response oversized_manifest() {
  return refusal(413, "MANIFEST_INVALID", fmt::format("a manifest may have at most {}", to_string(kManifestLimit)));
}

http::Response store_manifest(const Call& call, std::string content) {
  if (call.digest && !call.digest->matches(content)) {
    return refusal(400, "DIGEST_INVALID", fmt::format("the manifest does not hash to {}", call.object));
  }
  StoredManifest manifest{call.digest.value_or(Digest::of(content))};
  manifest.content = std::move(content);
  std::optional<Descriptor> subject;
  try {
    manifest.media_type = media_type_of(manifest.content, call.request.header("content-type"));
    subject = Manifest::parse(manifest.content, "the manifest").subject;
  } catch (const Error& error) {
    return refusal(400, "MANIFEST_INVALID", error.what());
  }
  const std::string tag = call.digest ? "" : call.object;
  if (const std::optional<Digest> missing = call.cache.put_manifest(call.repository, manifest, tag)) {
    return refusal(400, "MANIFEST_BLOB_UNKNOWN",
                   fmt::format("{} lacks {}; push that first", call.repository, missing->string()));
  }
  const std::string& digest = manifest.digest.string();
  http::Response created{
      201,
      {{"Location", fmt::format("/v2/{}/manifests/{}", call.repository, digest)}, {"Docker-Content-Digest", digest}}};
  if (subject) created.headers.emplace_back("OCI-Subject", subject->digest.string());
  return created;
}

/// A branch's first export would otherwise send again every layer that it shares with its default branch.
bool inherit_blob(const Call& call) {
  if (!call.scopes || call.repository != call.scopes->own) return false;
  return std::ranges::any_of(call.scopes->inherited, [&](const std::string& from) {
    return call.cache.mount_blob(call.repository, *call.digest, from);
  });
}

}  // namespace

std::optional<http::Response> cached_blob(const Call& call, bool mirrored) {
  if (call.request.method == "HEAD") {
    const std::optional<Bytes> size = call.cache.confirm_blob(call.repository, *call.digest);
    if (!size) return std::nullopt;
    return blob_response(call.request, *call.digest, {size});
  }
  const std::shared_ptr<BlobReader> reader = cache::counting_hit(call.cache, call.repository, *call.digest, mirrored,
                                                                 call.cache.open_blob(call.repository, *call.digest));
  if (!reader) return std::nullopt;
  return blob_response(call.request, *call.digest, {reader->size(), std::bind_front(&BlobReader::read, reader)});
}

std::optional<StoredManifest> sound_manifest(const Call& call, const std::string& version) {
  try {
    return call.cache.manifest(call.repository, version);
  } catch (const Error& error) {
    if (error.kind() != ErrorKind::corrupt) throw;
    log::write(log::Level::warning, error.describe());
    return std::nullopt;
  }
}

http::Answer get_blob(const Call& call) {
  std::optional<http::Response> found = cached_blob(call);
  if (!found && inherit_blob(call)) found = cached_blob(call);
  return found ? std::move(*found) : unknown_blob(call.repository, *call.digest);
}

http::Answer delete_blob(const Call& call) {
  if (call.cache.remove_blob(call.repository, *call.digest)) return http::Response{202};
  return unknown_blob(call.repository, *call.digest);
}

http::Answer get_manifest(const Call& call) {
  // Clients ask with HEAD before they push, and only a push can heal it.
  std::optional<StoredManifest> manifest = call.request.method == "HEAD"
                                               ? sound_manifest(call, call.object)
                                               : call.cache.manifest(call.repository, call.object);
  return manifest ? manifest_response(std::move(*manifest)) : unknown_manifest(call.repository, call.object);
}

http::Answer put_manifest(const Call& call) {
  if (call.request.length().value_or(Bytes{}) > kManifestLimit) return oversized_manifest();
  const auto manifest = std::make_shared<IncomingManifest>();
  const auto take = [manifest](std::string_view data) -> std::optional<http::Response> {
    if (manifest->content.size() + data.size() > kManifestLimit.count) return oversized_manifest();
    manifest->append(data);
    return std::nullopt;
  };
  return http::Receiver{take, [call, manifest] { return store_manifest(call, std::move(manifest->content)); }};
}

http::Answer delete_manifest(const Call& call) {
  const bool removed = call.digest ? call.cache.remove_manifest(call.repository, *call.digest)
                                   : call.cache.remove_tag(call.repository, call.object);
  return removed ? http::Response{202} : unknown_manifest(call.repository, call.object);
}

}  // namespace headroom::registry
