#include "agent/cache_service.h"

#include <fmt/core.h>

#include "base/text.h"

namespace headroom {
namespace {

constexpr uid_t kFirstPodUser = 1U << 31;

std::vector<std::optional<std::string>> read_named_files(const std::optional<HttpConfig>& http) {
  if (!http) return {};
  std::set<Path> files = http->secret_files();
  if (http->tls_certificate) files.insert(*http->tls_certificate);
  for (const MirrorConfig& mirror : http->mirrors) {
    if (mirror.ca) files.insert(*mirror.ca);
  }
  std::vector<std::optional<std::string>> contents;
  contents.reserve(files.size());
  for (const Path& file : files) contents.push_back(read_file(file, mib(1)));
  return contents;
}

std::vector<CacheGrant::Repository> with_tags(Cache& cache, const std::vector<std::string>& repositories) {
  std::vector<CacheGrant::Repository> filled;
  for (const std::string& repository : repositories) {
    std::vector<std::string> tags = cache.tags(repository).value_or(std::vector<std::string>{});
    if (tags.empty()) continue;
    std::erase_if(tags, [](const std::string& tag) { return Digest::parse("sha256:" + tag).has_value(); });
    filled.push_back({repository, std::move(tags)});
  }
  return filled;
}

}  // namespace

CacheService::CacheService(const Config& config, const Path& state_folder, Monitor& monitor)
    : settings_{config.cache},
      node_settings_{config.kubernetes},
      http_settings_{config.http},
      files_{read_named_files(config.http)},
      cache_{settings_.folder(state_folder), settings_.graces} {
  if (http_settings_) http_.emplace(*http_settings_, cache_, monitor, state_folder).announce();
  if (http_settings_ && http_settings_->builds) roster_.emplace(state_folder);
  if (node_settings_.listen) serve_pods(config, state_folder);
}

CacheService::~CacheService() {
  if (pods_) pods_->stop();
}

void CacheService::serve_pods(const Config& config, const Path& state_folder) {
  if (!http_) {
    throw Error{ErrorKind::usage, "kubernetes.listen: there is nothing to serve",
                Hint{"set builds = true in [cache], or add an [[http.mirror]]"}};
  }
  std::shared_ptr<PodWatch> watch = PodWatch::shared(node_settings_);
  if (!watch) {
    throw Error{ErrorKind::usage, "kubernetes.listen: the agent knows no API server or no node, and so no pods",
                Hint{"run it in a pod with NODE_NAME, or set api and node in [kubernetes]"}};
  }
  pods_.emplace(node_settings_, std::move(watch), state_folder);
  http_->serve_pods(
      *node_settings_.listen, [this](const sockaddr& peer) { return pods_->admits(peer); },
      [this, lifetime = config.jobs.max_time](const http::Request& request) {
        return grant_to_pod(request, lifetime);
      });
}

http::Response CacheService::grant_to_pod(const http::Request& request, Duration lifetime) try {
  if (!roster_) throw Error{ErrorKind::denied, "it does not run with builds = true"};
  const std::string login = request.header("authorization");
  const PodRoster::Job job =
      pods_->identify(std::string{trim(login.substr(login.find(' ') + 1))},
                      job_origin_from(Json::parse(request.parameter("origin").value_or("{}"), "the job's origin")));
  // Each pod counts as a user of its own, so that none can take all of the logins.
  const CacheGrant grant = issue(job.origin, job.process, kFirstPodUser + job.process.pid, lifetime);
  return {200, {{"Content-Type", "application/json"}, {"Cache-Control", "no-store"}}, to_json(grant).dump()};
} catch (const Error& error) {
  const bool may_pass = error.kind() == ErrorKind::unreachable || error.kind() == ErrorKind::busy;
  return http::plain_text(may_pass ? 503 : 403, error.describe());
}

Reply CacheService::grant(const Json& asked, const Caller& caller, Duration lifetime) {
  if (!roster_) {
    throw Error{ErrorKind::failed, "the agent does not run with builds = true", Hint{"reload it, and read its log"}};
  }
  JobOrigin origin = job_origin_from(asked["origin"]);
  if (origin.server.empty()) origin.server = fmt::format("user-{}", caller.user);
  ProcessId holder = read_process(caller.pid).value_or(ProcessFacts{}).id;
  if (asked["process"].is_null()) {
    origin = roster_->origin_of(caller, origin);
  } else {
    holder = roster_->fix(caller, static_cast<pid_t>(asked["process"].integer()), origin);
  }
  CacheGrant grant = issue(origin, holder, caller.user, lifetime);
  grant.hosts = names_on_this_host(http_->address());
  grant.tls = http_settings_->tls_certificate.has_value();
  if (const std::optional<ListenAddress> address = http_->address_for_containers())
    grant.host_for_containers = address->string();
  return {to_json(grant).dump()};
}

CacheGrant CacheService::issue(const JobOrigin& origin, const ProcessId& holder, uid_t user, Duration lifetime) {
  const CacheScopes scopes = scopes_of(origin);
  return {.password = http_->job_logins().issue(scopes, holder, user, lifetime),
          .own = scopes.own,
          .filled = with_tags(cache_, scopes.readable()),
          .since = unix_nanos(std::max(since_, http_->registry().last_failure_in(scopes.own)))};
}

void CacheService::tick() {
  if (http_) http_->tick();
}

bool CacheService::suits(const Config& config) const {
  return config.cache.path == settings_.path && config.cache.graces == settings_.graces &&
         config.kubernetes == node_settings_ && config.http == http_settings_ &&
         read_named_files(config.http) == files_;
}

}  // namespace headroom
