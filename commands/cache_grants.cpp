#include "commands/cache_grants.h"

#include <fcntl.h>
#include <fmt/core.h>

#include "base/log.h"
#include "base/text.h"
#include "base/word_list.h"
#include "commands/agent_client.h"
#include "commands/in_pod.h"
#include "core/builds/client_logins.h"
#include "core/builds/references.h"
#include "core/host/configuration.h"
#include "core/jobs/cache_scopes.h"

namespace headroom {
namespace {

constexpr Duration kPatience = kHeartbeat * 5;
constexpr std::size_t kLongestJobName = 60;

/// The runner prints the variables at the top of each step's log.
void mask_logins(const Json& config) {
  for (const auto& [host, login] : config["auths"].members()) {
    for (const auto& [key, value] : login.members()) {
      if (value.is_string() && is_among(key, "auth password identitytoken registrytoken"))
        fmt::print(stderr, "::add-mask::{}\n", printable(value.string()));
    }
  }
}

void export_to_steps(const CacheGrant& grant, const std::string& file) {
  // The builder is made in a later step, and the bridge's address suits every kind. Nor do steps log in under the last
  // name, as a rule, and this login would hide theirs.
  const CacheReferences references{grant, grant.host_for_containers.value_or(grant.hosts.back())};
  const std::string config = environment("DOCKER_AUTH_CONFIG").value_or("");
  const Json logins = with_login(parse_client_config(config, "DOCKER_AUTH_CONFIG"), references.host, grant.login());
  mask_logins(logins);
  // Not as DOCKER_AUTH_CONFIG, which Testcontainers and others read in place of the job's own logins.
  const std::string variables =
      fmt::format("HEADROOM_CACHE_AUTH={}\nHEADROOM_CACHE_FROM<<END\n{}\nEND\nHEADROOM_CACHE_TO={}\n", logins.dump(),
                  join(references.all_imports(), "\n"),
                  references.export_to("job-" + name_part(identify_job().job, kLongestJobName)));
  const Fd opened{::open(file.c_str(), O_WRONLY | O_APPEND | O_CREAT | O_CLOEXEC, 0600)};
  if (!opened) throw errno_error("write", file);
  write_all(opened, file, variables);
}

}  // namespace

bool builds_use_cache(const Arguments& arguments) try {
  if (agent_of_pod()) return true;
  const std::optional<HttpConfig> http = load_config(arguments.value("--config")).http;
  return http && http->builds;
} catch (const Error& error) {
  log::debug("builds get no cache: {}", error.what());
  return false;
}

CacheGrant ask_for_cache(const Arguments& arguments, const JobOrigin& origin, std::optional<pid_t> process) {
  if (const std::optional<std::string> agent = agent_of_pod()) return ask_node_for_cache(*agent, origin);
  const Request request{kGrantCache, Json::object({{"origin", to_json(origin)}, {"process", process}}), true};
  std::optional<Reply> reply =
      arguments.has("--state") ? std::nullopt : ask_agent(agent_socket({}), request, kPatience);
  if (!reply) reply = ask_agent(agent_socket(state_folder_of(arguments)), request, kPatience);
  if (reply) return cache_grant_from(Json::parse(reply->output, "the answer on the cache"));
  throw Error{ErrorKind::unreachable, "no agent answers",
              Hint{"start it, and put this user in the group of its socket"}};
}

void open_cache_to_job(const Arguments& arguments, pid_t process) try {
  const CiSystem system = identify_job().system;
  if (system == CiSystem::none || !builds_use_cache(arguments)) return;
  const CacheGrant grant = ask_for_cache(arguments, origin_of_job().value(), process);
  const std::optional<std::string> file = environment("GITHUB_ENV");
  if (system == CiSystem::github && file) export_to_steps(grant, *file);
} catch (const std::exception& error) {
  log::warning("the job is not given its build cache: {}", Error::of(error).describe());
}

}  // namespace headroom
