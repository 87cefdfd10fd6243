#pragma once

#include "agent/http/message.h"
#include "core/jobs/cache_scopes.h"
#include "store/cache/cache.h"

/// The distribution API over the cache, for requests that were checked and allowed.
namespace headroom::registry {

struct Call {
  Cache& cache;
  const http::Request& request;
  std::string repository;             ///< Its name in the cache.
  std::string object;                 ///< A tag, a digest or an upload's id.
  std::optional<Digest> digest;       ///< `object`, if that is a digest, as it is for blobs and referrers.
  std::optional<CacheScopes> scopes;  ///< If a job calls.
};

// content.cpp
/// Nothing if the repository lacks the blob. A hit in a `mirrored` repository has saved a download.
std::optional<http::Response> cached_blob(const Call& call, bool mirrored = false);
/// Nothing if the repository lacks the manifest, or if that is damaged.
std::optional<StoredManifest> sound_manifest(const Call& call, const std::string& version);
http::Answer get_blob(const Call& call);
http::Answer delete_blob(const Call& call);
http::Answer get_manifest(const Call& call);
http::Answer put_manifest(const Call& call);
http::Answer delete_manifest(const Call& call);

// uploads.cpp
http::Answer begin_upload(const Call& call);
http::Answer get_upload(const Call& call);
/// PATCH adds to an upload, and PUT also completes it.
http::Answer continue_upload(const Call& call);
http::Answer cancel_upload(const Call& call);

// listings.cpp
http::Answer list_repositories(const Call& call);
http::Answer list_tags(const Call& call);
http::Answer list_referrers(const Call& call);

}  // namespace headroom::registry
