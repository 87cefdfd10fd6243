#include "agent/cache_service.h"

#include <fmt/core.h>

#include "core/jobs/cache_grant.h"

namespace headroom {
namespace {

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
      http_settings_{config.http},
      files_{read_named_files(config.http)},
      cache_{settings_.folder(state_folder), settings_.graces} {
  if (http_settings_) http_.emplace(*http_settings_, cache_, monitor, state_folder).announce();
  if (http_settings_ && http_settings_->builds) roster_.emplace(state_folder);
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
  const CacheScopes scopes = scopes_of(origin);
  CacheGrant grant{.password = http_->job_logins().issue(scopes, holder, caller.user, lifetime),
                   .hosts = names_on_this_host(http_->address()),
                   .tls = http_settings_->tls_certificate.has_value(),
                   .own = scopes.own,
                   .filled = with_tags(cache_, scopes.readable()),
                   .since = unix_nanos(std::max(since_, http_->registry().last_failure_in(scopes.own)))};
  if (const std::optional<ListenAddress> address = http_->address_for_containers())
    grant.host_for_containers = address->string();
  return {to_json(grant).dump()};
}

void CacheService::tick() {
  if (http_) http_->tick();
}

bool CacheService::suits(const Config& config) const {
  return config.cache.path == settings_.path && config.cache.graces == settings_.graces &&
         config.http == http_settings_ && read_named_files(config.http) == files_;
}

}  // namespace headroom
