#include "commands/arguments.h"

#include <fmt/core.h>

#include "base/log.h"
#include "base/socket.h"
#include "commands/agent_client.h"
#include "commands/operations.h"
#include "core/host/configuration.h"
#include "render/terminal.h"
#include "store/state/state_folder.h"

namespace headroom {
namespace {

/// On a state folder of its own, a prune would not know the host's pins and leases, and a pin would bind no agent.
void refuse_if_shut_out(const Path& socket, const Request& request) {
  if (is_query(request) || connect_unix(socket) || errno != EACCES) return;
  throw Error{ErrorKind::denied, fmt::format("this user may not use the agent at {}", socket.native()),
              Hint{"run the command with sudo, or name a state folder of your own with --state"}};
}

}  // namespace

using namespace std::chrono_literals;

std::vector<std::string> Arguments::all(const std::string& name) const {
  return has(name) ? given_.at(name) : std::vector<std::string>{};
}

std::vector<Path> Arguments::paths(const std::string& name) const {
  const std::vector<std::string> texts = all(name);
  return {texts.begin(), texts.end()};
}

std::optional<std::string> Arguments::value(const std::string& name) const {
  if (!has(name)) return std::nullopt;
  return given_.at(name).back();
}

void refuse_beside(const Arguments& arguments, const std::string& option, std::initializer_list<const char*> others) {
  for (const char* other : others) {
    if (!arguments.has(option) || !arguments.has(other)) continue;
    throw Error{ErrorKind::usage, fmt::format("{} does not go with {}", other, option), Hint{"leave one of them out"}};
  }
}

Path state_folder_of(const Arguments& arguments) {
  const std::optional<std::string> named = arguments.value("--state");
  if (named && named->empty())
    throw Error{ErrorKind::usage, "--state is empty", Hint{"name a folder, or leave it out"}};
  return std::filesystem::absolute(named ? Path{*named} : default_state_folder()).lexically_normal();
}

Reply perform(const Arguments& arguments, const std::string& operation, const Json& parameters, bool json) {
  constexpr Duration kLongestWait = 10min;
  const Request request{operation, parameters, json || arguments.has("--json")};
  // A file that the user names is checked even where the agent, which has its own, does the work.
  std::optional<Config> config;
  if (arguments.has("--config")) config = load_config(arguments.value("--config"));

  const Ticker ticker{!arguments.has("--quiet"), operation == "prune"    ? "Pruning"
                                                 : operation == "dedupe" ? "Deduplicating"
                                                                         : "Scanning"};
  bool announced = false;
  for (const Stopwatch waited;; sleep_for(50ms)) {
    if (!arguments.has("--state")) {
      if (std::optional<Reply> reply = ask_agent(agent_socket({}), request)) return std::move(*reply);
      refuse_if_shut_out(agent_socket({}), request);
    }
    const Path state = state_folder_of(arguments);
    if (std::optional<Reply> reply = ask_agent(agent_socket(state), request)) return std::move(*reply);

    if (!config) config = load_config({});
    if (const std::optional<StateLock> lock = StateLock::try_take(state)) {
      Host host{std::move(*config), state};
      return carry_out(host, request, ::geteuid());
    }
    if (waited.elapsed() > kLongestWait) {
      throw Error{ErrorKind::failed,
                  fmt::format("another headroom has held {} for {}", state.native(), to_string(kLongestWait)),
                  Hint{"wait for it to end; if it is the agent, ask to join the group of its socket"}};
    }
    if (waited.elapsed() > 2s && !std::exchange(announced, true))
      log::info("waiting for the headroom that uses {}", state.native());
  }
}

}  // namespace headroom
