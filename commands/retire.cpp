#include <fmt/core.h>

#include "base/log.h"
#include "base/text.h"
#include "commands/commands.h"
#include "core/host/configuration.h"
#include "core/kubernetes/taint.h"
#include "render/table.h"

namespace headroom {
namespace {

using namespace std::chrono_literals;

constexpr int kNotFound = 404;

std::string path_of_daemon_set(const std::string& name) {
  const std::vector<std::string_view> parts = split(name, '/');
  if (parts.size() == 2)
    return fmt::format("/apis/apps/v1/namespaces/{}/daemonsets/{}", url_encode(parts[0]), url_encode(parts[1]));
  throw Error{ErrorKind::usage, fmt::format("\"{}\" does not name a DaemonSet", name),
              Hint{"write it as NAMESPACE/NAME"}};
}

/// False if there is no such object.
bool call(const KubernetesApi& api, const char* method, const std::string& path) {
  HttpRequest request = api.request(path, {});
  request.method = method;
  const HttpResponse response = send(request);
  if (response.status == kNotFound) return false;
  if (!response.ok()) KubernetesApi::exchange(request);  // Tries once more, and words the refusal.
  return true;
}

/// In the foreground, the DaemonSet goes only after its pods. Those of a node that is down never do.
void end_agents(const KubernetesApi& api, const std::string& path, Duration patience) {
  if (!call(api, "DELETE", path + "?propagationPolicy=Foreground")) return;
  for (const Stopwatch waited; call(api, "GET", path); sleep_for(500ms)) {
    if (waited.elapsed() >= patience)
      return log::warning("some agents have not ended within {}, and may leave their ballast", to_string(patience));
  }
}

std::vector<std::string> tainted_nodes(const KubernetesApi& api) {
  std::vector<std::string> names;
  std::string rest;
  do {
    const Json page = api.get("/api/v1/nodes?limit=100&continue=" + url_encode(rest));
    for (const Json& node : page["items"].elements()) {
      if (has_taint(node)) names.push_back(node["metadata"]["name"].string());
    }
    rest = page["metadata"]["continue"].string();
  } while (!rest.empty());
  return names;
}

}  // namespace

Reply run_retire(const Arguments& arguments) {
  const std::string path = path_of_daemon_set(arguments.value("DAEMONSET").value());
  const Duration patience = arguments.parsed("--wait", parse_duration).value_or(1min);
  KubernetesConfig config = load_config(arguments.value("--config")).kubernetes;
  config.node = "none";
  const std::optional<KubernetesApi> api = KubernetesApi::find(config);
  if (!api) {
    throw Error{ErrorKind::usage, "no API server is known",
                Hint{"run this in a pod, or set api and account in [kubernetes]"}};
  }
  end_agents(*api, path, patience);
  Reply reply;
  std::vector<std::string> cleared;
  for (const std::string& node : tainted_nodes(*api)) {
    try {
      if (set_taint(*api, node, false)) cleared.push_back(node);
    } catch (const Error& error) {
      reply.warnings.push_back(fmt::format("{} keeps its taint: {}", node, error.describe()));
      reply.exit_code = ExitCode::failed;
    }
  }
  reply.output = arguments.has("--json")
                     ? json_output({{"untainted", cleared}})
                     : fmt::format("Deleted the DaemonSet, and took a taint that was left off {}.\n",
                                   counted(cleared.size(), "node"));
  return reply;
}

}  // namespace headroom
