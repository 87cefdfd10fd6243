#pragma once

#include <optional>
#include <string>

#include "agent/http_service.h"
#include "base/http.h"
#include "tests/support/images.h"
#include "tests/support/scratch.h"

namespace headroom::test {

using Headers = std::vector<std::pair<std::string, std::string>>;

/// The agent's HTTP service in this process, on a loopback port, over a cache of its own.
class ServedCache {
 public:
  /// `config` follows `listen` in the `[http]` table. The cache is in a scratch folder unless `folder` is given.
  explicit ServedCache(const std::string& config = "anonymous_push = true", const Path& folder = {});

  Cache& cache() { return cache_; }
  /// "127.0.0.1:PORT"
  std::string host() const { return service_->address().string(); }

  /// `path` starts with a slash.
  HttpResponse send(const std::string& method, const std::string& path, const std::string& body = {},
                    const Headers& headers = {}) const;
  HttpResponse get(const std::string& path, const Headers& headers = {}) const {
    return send("GET", path, {}, headers);
  }
  /// Pushes a blob in one request.
  HttpResponse post_blob(const std::string& repository, const std::string& content, const Headers& headers = {}) const;

  void stop() { service_.reset(); }

 private:
  Scratch scratch_;
  Cache cache_;
  Monitor monitor_;
  std::optional<HttpService> service_;
};

/// "404 BLOB_UNKNOWN", or the status alone where the body names no error.
std::string outcome(const HttpResponse& response);

/// An `[[http.user]]` table whose password, kept in `folder`, is the name and "-secret". Further keys may follow.
std::string user_table(const Path& folder, const std::string& name);
Headers login_as(const std::string& name);

/// Makes tls.crt and tls.key for 127.0.0.1 in `folder`, and returns the lines of `[http]` that name them.
std::string tls_keys(const Path& folder);

/// "127.0.0.1:PORT", on which nothing listened a moment ago.
std::string free_address();

/// A connection to a loopback port, for what a proper client would not send.
class RawConnection {
 public:
  explicit RawConnection(const std::string& host);

  void write(std::string_view data) const;
  /// Reads until `mark` has come, or without one until the server closes. Returns all that has come so far.
  const std::string& read(std::string_view mark = {});

 private:
  Fd socket_;
  std::string received_;
};

}  // namespace headroom::test
