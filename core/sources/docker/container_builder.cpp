#include "core/sources/docker/container_builder.h"

#include <fmt/core.h>

#include <algorithm>

#include "base/log.h"
#include "core/sources/owners_socket.h"
#include "os/mounts.h"

namespace headroom {
namespace {

constexpr Duration kListTimeout = std::chrono::seconds{5};

/// Without a terminal, the engine sends frames: the stream's number, three zeros, a big-endian length, the bytes.
ProcessResult unframe(std::string_view stream) {
  constexpr std::size_t kHeader = 8;
  ProcessResult result;
  while (stream.size() >= kHeader) {
    std::size_t length = 0;
    for (const char byte : stream.substr(4, 4)) length = length << 8 | static_cast<unsigned char>(byte);
    if (length > stream.size() - kHeader) break;
    (stream.front() == 1 ? result.out : result.err) += stream.substr(kHeader, length);
    stream.remove_prefix(kHeader + length);
  }
  if (!stream.empty()) throw Error{ErrorKind::corrupt, "the output of buildctl was cut off"};
  return result;
}

ProcessResult execute(DockerApi& api, const std::string& container, const std::vector<std::string>& command,
                      Duration timeout) {
  const HttpResponse created =
      api.post("/containers/" + url_encode(container) + "/exec",
               Json::object({{"Cmd", command}, {"AttachStdout", true}, {"AttachStderr", true}}), kQuestionTimeout);
  if (!created.ok()) throw api.refusal("to run buildctl in " + container, created);
  const std::string path = "/exec/" + url_encode(Json::parse(created.body, "the answer to an exec")["Id"].string());
  const HttpResponse output = api.post(path + "/start", Json::object({{"Detach", false}}), timeout);
  if (!output.ok()) throw api.refusal("to run buildctl in " + container, output);
  ProcessResult result = unframe(output.body);

  // The stream can end a moment before the engine knows the exit code.
  for (const Stopwatch waited; waited.elapsed() < kQuestionTimeout; sleep_for(std::chrono::milliseconds{20})) {
    const Json state = api.json("GET", path + "/json");
    if (state["Running"].boolean() || state["ExitCode"].is_null()) continue;
    result.exit_code = static_cast<int>(state["ExitCode"].integer());
    return result;
  }
  throw Error{ErrorKind::unreachable, "buildctl did not end in " + container};
}

}  // namespace

Path ContainerBuilder::find_root() {
  for (const Json& mount : api_.json("GET", "/containers/" + url_encode(container_) + "/json")["Mounts"].elements()) {
    Path data = mount["Source"].string();
    // Only the engine's own volumes: whoever made the container chose its other mounts. The rootless image keeps its
    // state in another volume than the one that buildx adds.
    std::error_code problem;
    const bool is_state = mount["Type"].string() == "volume" && mount["Destination"].string().ends_with("/buildkit");
    if (!is_state || !(std::filesystem::exists(data / "cache.db", problem) || problem)) continue;
    if (!api_.owner()) return data;
    // The rootless image's own user has the folder itself.
    data = real_path(data);
    if (open_engines_folder(data.parent_path(), api_.owner())) return data;
  }
  throw Error{ErrorKind::failed, "its state is in no volume on this host",
              Hint{"run headroom where the engine runs, and make the builder with buildx 0.6 or later"}};
}

ClientProgram ContainerBuilder::buildctl() {
  return [this](std::vector<std::string> arguments, Duration timeout) {
    arguments.insert(arguments.begin(), "buildctl");
    return execute(api_, container_, arguments, timeout);
  };
}

std::vector<std::shared_ptr<Source>> find_container_builders(const SourceConfig& docker) {
  const Path& socket = docker.socket;
  std::vector<std::shared_ptr<Source>> builders;
  try {
    const OwnersSocket checked{socket, docker.owner.value_or(::geteuid())};
    // Without a version, which spares a second wait: these members are the same in all.
    const std::string filters = fmt::format(R"({{"name":["{}"],"status":["running"]}})", kBuilderPrefix);
    const HttpResponse response = send({.url = "http://docker/containers/json?filters=" + url_encode(filters),
                                        .headers = {{"Connection", "close"}},
                                        .unix_socket = checked.path(),
                                        .timeout = kListTimeout});
    for (const Json& container : Json::parse(response.body, "the list of containers").elements()) {
      for (const std::string& name : container["Names"].strings()) {
        if (name.find(kBuilderPrefix) == 1)
          builders.push_back(std::make_shared<ContainerBuilder>(docker, name.substr(1)));
      }
    }
  } catch (const Error& error) {
    log::debug("cannot look for builders at {}: {}", socket.native(), error.what());
  }
  std::ranges::sort(builders, {}, &Source::name);
  return builders;
}

}  // namespace headroom
