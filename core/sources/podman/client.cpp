#include "core/sources/podman/client.h"

#include <fmt/core.h>

#include "base/error.h"
#include "base/http.h"
#include "base/json.h"
#include "base/text.h"
#include "core/sources/client_program.h"
#include "core/sources/owners_socket.h"
#include "os/users.h"

namespace headroom {
namespace {

/// `podman rmi` ends with this, and its API reports it, for an image that a container or a child image uses.
constexpr int kInUse = 2;

Json ask(const Path& socket, const std::string& method, const std::string& path, Duration timeout) {
  const HttpResponse response =
      send({.method = method,
            .url = "http://podman/v4.0.0/libpod" + path,
            .headers = {{"Connection", "close"}},  // One path may name several users' sockets in turn.
            .unix_socket = socket,
            .timeout = timeout});
  if (response.ok()) return trim(response.body).empty() ? Json{} : Json::parse(response.body, "Podman's answer");
  throw Error{ErrorKind::failed,
              fmt::format("{} answered with {}: {:.200}", socket.native(), response.status, trim(response.body)),
              Hint{"check that this source's host is the socket of Podman 4.3 or later"}};
}

}  // namespace

Path store_served_at(const Path& socket) {
  Path root = ask(socket, "GET", "/info", kQuestionTimeout)["store"]["graphRoot"].string();
  if (root.is_absolute()) return root;
  throw Error{ErrorKind::corrupt, fmt::format("{} does not answer as Podman does", socket.native()),
              Hint{"correct this source's host"}};
}

PodmanClient::PodmanClient(const Folder& root, Path socket)
    : root_{root.path()}, owner_{root.stat("").value().st_uid}, socket_{std::move(socket)} {}

void PodmanClient::check_service() const {
  if (socket_.empty()) return;
  const Path served = store_served_at(socket_);
  if (std::error_code problem; std::filesystem::equivalent(served, root_, problem)) return;
  throw Error{ErrorKind::failed, fmt::format("the Podman at {} works on \"{}\"", socket_.native(), served.native()),
              Hint{"correct this source's root or host"}};
}

std::vector<std::string> PodmanClient::program() const {
  if (owner_ == ::geteuid()) return {"podman", "--root", root_};
  // Root's podman must never read a store that a job can write.
  const std::optional<User> user = find_user(owner_);
  if (!user || ::geteuid() != 0) {
    throw Error{ErrorKind::denied, fmt::format("cannot run podman as user {}, who owns the store", owner_),
                Hint{"enable that user's podman.socket, and run as root"}};
  }
  std::vector<std::string> words{"setpriv", fmt::format("--reuid={}", user->id),
                                 fmt::format("--regid={}", user->group)};
  words.insert(words.end(),
               {"--init-groups", "--reset-env", "env", "PATH=" + environment("PATH").value_or("/usr/bin:/bin")});
  if (std::error_code problem; std::filesystem::is_directory(user->runtime_folder(), problem)) {
    words.push_back("XDG_RUNTIME_DIR=" + user->runtime_folder().native());
  }
  words.insert(words.end(), {"podman", "--root", root_});
  return words;
}

Path PodmanClient::run_root() const {
  const Json info =
      socket_.empty()
          ? Json::parse(
                checked_output(local_client(program())({"info", "--format", "json"}, kQuestionTimeout), "podman info"),
                "Podman's answer")
          : ask(OwnersSocket{socket_, owner_}.path(), "GET", "/info", kQuestionTimeout);
  if (Path path = info["store"]["runRoot"].string(); path.is_absolute()) return path;
  throw Error{ErrorKind::corrupt, "Podman names no runRoot"};
}

std::optional<std::string> PodmanClient::remove(const std::string& name_or_id, bool is_list) const {
  ProcessResult result;
  if (socket_.empty()) {
    const ClientProgram podman = local_client(program());
    result = is_list ? podman({"manifest", "rm", "--", name_or_id}, kRemovalTimeout)
                     : podman({"rmi", "--no-prune", "--ignore", "--", name_or_id}, kRemovalTimeout);
  } else {
    // Not the Docker-compatible call, which ignores `noprune` in some versions.
    const Json report = ask(OwnersSocket{socket_, owner_}.path(), "DELETE",
                            fmt::format("/images/remove?noprune=true&ignore=true&lookupManifest={}&images={}", is_list,
                                        url_encode(name_or_id)),
                            kRemovalTimeout);
    result = {.exit_code = static_cast<int>(report["ExitCode"].integer()),
              .err = join(report["Errors"].strings(), "; ")};
  }
  if (result.exit_code == kInUse) return std::string{trim(result.err)};
  checked_output(std::move(result), "podman rmi");
  return std::nullopt;
}

void PodmanClient::remove_build_container(const std::string& id) const {
  if (socket_.empty()) {
    checked_output(local_client(program())({"rm", "--force", "--ignore", "--", id}, kRemovalTimeout), "podman rm");
  } else {
    ask(OwnersSocket{socket_, owner_}.path(), "DELETE", "/containers/" + id + "?force=true&ignore=true",
        kRemovalTimeout);
  }
}

void PodmanClient::remove_volume(const std::string& name) const {
  if (socket_.empty()) {
    checked_output(local_client(program())({"volume", "rm", "--", name}, kRemovalTimeout), "podman volume rm");
  } else {
    ask(OwnersSocket{socket_, owner_}.path(), "DELETE", "/volumes/" + url_encode(name), kRemovalTimeout);
  }
}

ContainerFacts PodmanClient::container(const std::string& id) const {
  const Json described =
      socket_.empty()
          ? Json::parse(
                checked_output(local_client(program())({"container", "inspect", "--format", "{{json .}}", "--", id},
                                                       kQuestionTimeout),
                               "podman inspect"),
                "Podman's answer")
          : ask(OwnersSocket{socket_, owner_}.path(), "GET", "/containers/" + url_encode(id) + "/json",
                kQuestionTimeout);
  ContainerFacts facts{id,
                       described["Name"].string(),
                       described["ImageName"].string(),
                       described["Image"].string(),
                       parse_rfc3339(described["Created"].string()).value_or(TimePoint{}),
                       true};
  for (const auto& [key, value] : described["Config"]["Labels"].members()) facts.labels[key] = value.string();
  return facts;
}

void PodmanClient::tag(const std::string& id, const std::string& name) const {
  const std::size_t colon = name.rfind(':');
  if (socket_.empty()) {
    checked_output(local_client(program())({"tag", "--", id, name}, kQuestionTimeout), "podman tag");
  } else {
    ask(OwnersSocket{socket_, owner_}.path(), "POST",
        fmt::format("/images/{}/tag?repo={}&tag={}", id, url_encode(name.substr(0, colon)),
                    url_encode(name.substr(colon + 1))),
        kQuestionTimeout);
  }
}

}  // namespace headroom
