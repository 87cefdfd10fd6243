#include "commands/in_pod.h"

#include <fmt/core.h>

#include "base/http.h"
#include "base/log.h"
#include "base/process.h"
#include "base/text.h"
#include "commands/cached_build.h"

namespace headroom {
namespace {

using namespace std::chrono_literals;

constexpr const char* kUsualToken = "/var/run/secrets/headroom/token";
/// The agent hangs up on a pod until the kubelet has reported its address.
constexpr Duration kTimeToBeKnown = 3s;

std::string read_token() {
  const Path file = environment("HEADROOM_TOKEN_FILE").value_or(kUsualToken);
  if (const std::optional<std::string> token = read_file(file, kib(64))) return std::string{trim(*token)};
  throw Error{ErrorKind::usage, fmt::format("{} does not exist", file.native()),
              Hint{fmt::format("mount a projected serviceAccountToken with the audience {} there", kPodAudience)}};
}

/// Kubernetes puts an IPv6 address in place of $(HOST_IP) without brackets.
std::string with_brackets(const std::string& address) {
  const std::size_t port = address.rfind(':');
  if (address.starts_with('[') || address.find(':') == port) return address;
  return fmt::format("[{}]{}", address.substr(0, port), address.substr(port));
}

HttpResponse send_patiently(const HttpRequest& request) {
  for (const Stopwatch waited;; sleep_for(500ms)) {
    try {
      return send(request);
    } catch (const Error&) {
      if (waited.elapsed() >= kTimeToBeKnown) throw;
    }
  }
}

}  // namespace

CacheGrant ask_node_for_cache(const std::string& address, const JobOrigin& origin) {
  const std::string host = with_brackets(address);
  if (host.find(':') == std::string::npos || host.find_first_of("/$ ") != std::string::npos) {
    throw Error{ErrorKind::usage, fmt::format("HEADROOM_AGENT is \"{}\", which is no address with a port", address),
                Hint{"write it like $(HOST_IP):5961, after a variable HOST_IP from status.hostIP"}};
  }
  const HttpResponse response = send_patiently(
      {.method = "POST",
       .url = fmt::format("http://{}{}?origin={}", host, kPodGrantPath, url_encode(to_json(origin).dump())),
       .headers = {{"Authorization", "Bearer " + read_token()}},
       .proxy = "",
       .body_limit = mib(16)});
  if (!response.ok()) {
    throw Error{response.status == 503 ? ErrorKind::busy : ErrorKind::denied,
                fmt::format("the agent at {} refuses: {}", host, printable(trim(response.body).substr(0, 500)))};
  }
  CacheGrant grant = cache_grant_from(Json::parse(response.body, "the answer on the cache"));
  grant.hosts = {host};
  grant.host_for_containers = host;
  return grant;
}

int run_in_pod(const Arguments& arguments, const std::vector<std::string>& command) {
  for (const char* option : {"--need", "--need-inodes", "--need-memory", "--serial", "--history"}) {
    if (arguments.has(option)) log::warning("{} does nothing in a pod, whose room the node's agent keeps", option);
  }
  const CachedBuild cached{arguments, command};
  int exit_code = 0;
  {
    Foreground foreground;
    exit_code = foreground.run(cached.words(), 1s, [] {});
    if (foreground.was_interrupted()) return exit_code;
    if (exit_code != 0 && cached.lost_registry()) {
      log::warning("the agent stopped during the build, which starts once more without its cache");
      return foreground.run(command, 1s, [] {});
    }
  }
  if (exit_code == 0) cached.finish();
  return exit_code;
}

}  // namespace headroom
