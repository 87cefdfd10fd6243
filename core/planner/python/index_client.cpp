#include "core/planner/python/index_client.h"

#include <fmt/core.h>
#include <re2/re2.h>

#include <set>

#include "base/log.h"

namespace headroom {
namespace {

constexpr int kMostRedirects = 5;

/// The servers that have left a request unanswered. `run` plans several times, and waits for each of them only once.
class SilentServers {
 public:
  bool has(const std::string& origin) {
    const std::scoped_lock lock{mutex_};
    return origins_.contains(origin);
  }
  void add(const std::string& origin) {
    const std::scoped_lock lock{mutex_};
    origins_.insert(origin);
  }

 private:
  std::mutex mutex_;
  std::set<std::string> origins_;
};

}  // namespace

std::string origin_of(const std::string& url) {
  const std::string shown = url_to_show(url);
  return shown.substr(0, shown.find('/', shown.find("//") + 2));
}

void IndexClient::reserve(Bytes more) {
  const std::scoped_lock lock{mutex_};
  if (more > kMostDownloaded - downloaded_)
    throw Error{ErrorKind::failed, "reading it would pass the limit of " + to_string(kMostDownloaded)};
  downloaded_ += more;
}

void IndexClient::count(Bytes more) {
  const std::scoped_lock lock{mutex_};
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
  static SilentServers silent;
  const std::string origin = origin_of(request.url);
  if (silent.has(origin)) throw Error{ErrorKind::unreachable, "no answer from " + origin};
  log::debug("asking {}", origin);
  try {
    return send(request);
  } catch (const Error& error) {
    if (error.kind() == ErrorKind::unreachable) silent.add(origin);
    std::string cause = error.what();
    RE2::Replace(&cause, RE2::QuoteMeta(url_to_show(request.url)), origin);
    throw Error{error.kind(), cause};
  }
}

HttpResponse IndexClient::fetch(HttpRequest& request) {
  for (int hops = 0; hops <= kMostRedirects; ++hops) {
    reserve({1});
    HttpResponse response = send_once(request);
    count({response.body.size()});
    if (response.ok() || response.status == 404) return response;
    const std::string next =
        response.header("location").empty() ? "" : resolve_url(request.url, response.header("location"));
    if (response.status / 100 != 3 || next.empty())
      throw Error{ErrorKind::failed, fmt::format("{} answered {}", origin_of(request.url), response.status)};
    request.url = next;
  }
  throw Error{ErrorKind::failed, origin_of(request.url) + " redirects too often"};
}

}  // namespace headroom
