#include "core/planner/python/index_client.h"

#include <fmt/core.h>
#include <re2/re2.h>

#include "base/log.h"

namespace headroom {
namespace {

constexpr int kMostRedirects = 5;

}  // namespace

void IndexClient::reserve(Bytes more) {
  const std::scoped_lock lock{mutex_};
  if (more > kMostDownloaded - downloaded_)
    throw Error{ErrorKind::failed, "reading it would pass the limit of " + to_string(kMostDownloaded)};
  downloaded_ += more;
}

HttpResponse IndexClient::send_once(HttpRequest request) {
  static const RE2 loopback{R"(^https?://(?:[^/]*@)?(?:localhost|127(?:\.\d+){3}|\[::1\])(?::\d+)?(?:/|$))"};
  {
    const std::scoped_lock lock{mutex_};
    if (!since_first_) since_first_.emplace();
    request.timeout = kLongestWait - since_first_->elapsed();
  }
  if (request.timeout < std::chrono::milliseconds{10})
    throw Error{ErrorKind::unreachable, fmt::format("the index took more than {} s", kLongestWait.count())};
  if (RE2::PartialMatch(request.url, loopback)) request.proxy = "";
  const std::optional<std::string> bundle = environment("SSL_CERT_FILE");
  if (bundle && ::access(bundle->c_str(), R_OK) == 0) request.tls.authorities = read_file(*bundle).value_or("");
  log::debug("{} {}", request.method, url_to_show(request.url));
  return send(request);
}

HttpResponse IndexClient::fetch(HttpRequest& request) {
  for (int hops = 0; hops <= kMostRedirects; ++hops) {
    HttpResponse response = send_once(request);
    if (response.ok() || response.status == 404) return response;
    const std::string next =
        response.header("location").empty() ? "" : resolve_url(request.url, response.header("location"));
    if (response.status / 100 != 3 || next.empty())
      throw Error{ErrorKind::failed, fmt::format("{} answered {}", url_to_show(request.url), response.status)};
    request.url = next;
  }
  throw Error{ErrorKind::failed, url_to_show(request.url) + " redirects too often"};
}

}  // namespace headroom
