#pragma once

#include <array>
#include <map>
#include <memory>
#include <mutex>

#include "agent/registry/download.h"
#include "agent/registry/endpoints.h"
#include "agent/registry/route.h"
#include "agent/registry/upstream.h"

namespace headroom::registry {

/// Blobs that one mirror fetches at once.
constexpr std::size_t kMostDownloads = 128;

/// A pull-through cache of one registry, whose repositories lie in the cache under a prefix. Safe from any thread.
class Mirror {
 public:
  explicit Mirror(MirrorConfig config) : config_{std::move(config)}, upstream_{config_} {}
  ~Mirror() { stop(); }

  const MirrorConfig& config() const { return config_; }

  /// The name in the cache of what the upstream calls `repository`.
  std::string name_in_cache(std::string_view repository) const;

  /// Answers a GET or HEAD.
  http::Answer answer(Endpoint endpoint, const Call& call);

  /// Makes every request that waits for the upstream end.
  void stop() { upstream_.stop(); }
  /// Lets go of the downloads that have ended, whose files would keep their space until the next one. Never waits.
  void tidy();

 private:
  /// A manifest, or else the status with which the upstream refused it.
  using Fetched = std::variant<StoredManifest, int>;

  std::string name_upstream(const Call& call) const { return call.repository.substr(config_.prefix.size() + 1); }
  HttpResponse ask(const Call& call, HttpRequest request);
  http::Response refused(int status, http::Response unknown) const;

  http::Response manifest(const Call& call);
  Fetched current_manifest(const Call& call, const std::optional<StoredManifest>& cached);
  Fetched manifest_by_digest(const Call& call, const Digest& digest);
  Fetched fetch_manifest(const Call& call, const std::optional<Digest>& digest);

  http::Response blob(const Call& call);
  bool borrow_blob(const Call& call) const;
  std::optional<http::Response> relay_range(const Call& call);
  http::Response join_download(const Call& call);
  void forget_ended();

  http::Answer listing(const Call& call, const std::string& path, http::Answer (*from_cache)(const Call&));

  const MirrorConfig config_;
  Upstream upstream_;
  std::array<std::mutex, 64> manifest_locks_;  ///< By the hash of a digest, so that each is fetched once.
  std::mutex downloads_mutex_;
  std::map<std::string, std::shared_ptr<Download>> downloads_;
};

}  // namespace headroom::registry
