#pragma once

#include <mutex>
#include <optional>
#include <string>

#include "base/error.h"
#include "base/http.h"

namespace headroom {

/// The scheme, the host and the port. Any other part of an index's URL can hold a secret.
std::string origin_of(const std::string& url);

/// HTTP for package indexes, within the time and the bytes that one plan may spend on them. Safe from any thread.
class IndexClient {
 public:
  static constexpr std::chrono::seconds kLongestWait{5};  ///< From the first request to the last.
  static constexpr Bytes kMostDownloaded = mib(256);

  /// Follows redirects, and leaves the last URL in `request`. A login in a URL goes to that URL's host alone. Any
  /// answer but 2xx and 404 throws.
  HttpResponse fetch(HttpRequest& request);
  /// Throws unless so much more may be downloaded, and counts it.
  void reserve(Bytes more);

 private:
  void count(Bytes more);
  HttpResponse send_once(HttpRequest request);

  std::mutex mutex_;
  std::optional<Stopwatch> since_first_;
  Bytes downloaded_;
};

}  // namespace headroom
