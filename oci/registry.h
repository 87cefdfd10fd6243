#pragma once

#include <functional>
#include <memory>
#include <optional>
#include <string>

#include "base/once.h"
#include "oci/manifest.h"
#include "oci/reference.h"
#include "oci/registry_connection.h"

namespace headroom {

/// A request for a tag or a digest, in any current format. Its `url` is a path under the repository.
HttpRequest manifest_request(const char* method, const std::string& version);

/// A client of any number of registries. Reads go to a registry's mirrors first. Safe from any thread.
///
/// What a registry does not have is `nullopt` where the result is optional. Refusal is a `denied` error, silence
/// `unreachable`, and content that does not match its digest `corrupt`.
class RegistryClient {
 public:
  explicit RegistryClient(RegistrySettings settings) : settings_{std::move(settings)} {}

  /// The digest that a tag has now. It takes a HEAD, which pull quotas do not count.
  std::optional<Digest> resolve(const Reference& reference);
  std::optional<std::string> manifest(const Reference& reference);
  /// The first 10,000 or so, from the registry itself.
  std::vector<std::string> tags(const Reference& repository);
  /// A small blob, such as a config.
  std::string blob(const Reference& repository, const Descriptor& blob);
  /// Part of a blob. Nothing if the server answers from another offset, as one that ignores ranges does; the rest is
  /// then not downloaded.
  std::optional<std::string> range(const Reference& repository, const Digest& blob, std::uint64_t offset, Bytes length);
  /// Bytes per second, timed while reading the first `length` bytes of a blob for at most two seconds.
  std::optional<double> measure_rate(const Reference& repository, const Digest& blob, Bytes length);

  void put_manifest(const Reference& reference, std::string_view media_type, const std::string& text);
  /// Does nothing if `to` has the blob, mounts it within a registry, and otherwise streams it without touching a disk.
  void copy_blob(const Reference& from, const Reference& to, const Descriptor& blob);

 private:
  using Consumer = std::function<bool(const HttpResponse&, std::string_view)>;

  RegistryConnection& server(const std::string& address);
  /// `request.url` is a path under the repository. Any answer but 2xx and 404 throws.
  HttpResponse read(const Reference& repository, HttpRequest request);
  HttpResponse read_blob(const Reference& repository, const Digest& blob, HttpRequest request);
  void stream(const Reference& from, const Reference& to, const Descriptor& blob, HttpRequest put,
              const std::string& scopes);

  RegistrySettings settings_;
  Once<std::unique_ptr<RegistryConnection>> servers_;
};

}  // namespace headroom
