#include "core/eviction/brake/sandboxes.h"

#include <fcntl.h>
#include <fmt/core.h>
#include <sys/stat.h>

#include <algorithm>
#include <thread>

#include "base/error.h"
#include "base/json.h"
#include "base/text.h"
#include "core/kubernetes/pod_cgroups.h"
#include "os/open_files.h"

namespace headroom {
namespace {

constexpr std::size_t kShortestId = 20;
constexpr std::size_t kLongestName = 100;

/// "ID", "docker-ID.scope", "libpod-ID" or "system.slice:docker:ID"
std::string id_in(std::string_view name) {
  if (name.ends_with(".scope")) name.remove_suffix(6);
  return std::string{name.substr(name.find_last_of(":-") + 1)};
}

bool is_folder(const Path& path) {
  std::error_code ignored;
  return std::filesystem::is_directory(path, ignored);
}

/// Engines shorten long lists of layers to relative paths, so only the last two names count.
std::string layer_name(const Path& path) { return path.parent_path().filename() / path.filename(); }

void find_layers(const Mount& root, Writer& writer) {
  const Path upper = root.option("upperdir").value_or("");
  // The classic store and Podman name a layer by a short link once it lies beneath another.
  const std::string link =
      upper.filename() == "diff" ? read_file(upper.parent_path() / "link", kib(1)).value_or("") : "";
  writer.layer = link.empty() ? layer_name(upper) : fmt::format("l/{}", trim(link));
  const std::string lower = root.option("lowerdir").value_or("");
  for (const std::string_view path : split(lower, ':')) writer.beneath.insert(layer_name(path));
}

/// The command as the Dockerfile has it. The step itself may have executed another by now.
std::string command_of(const Sandbox& step, pid_t first) {
  const std::optional<std::string> spec = step.folder.empty() ? std::nullopt : read_file(step.folder / "config.json");
  std::vector<std::string> words =
      spec ? Json::parse(*spec, "a build step")["process"]["args"].strings() : command_line_of(first);
  if (words.size() == 3 && words[1] == "-c") words = {words[2]};
  return "RUN " + join(words, " ").substr(0, kLongestName);
}

/// By a cgroup whose name ends in the id of one of the engines' folders.
std::optional<Sandbox> sandbox_of_cgroup(const std::string& cgroup, const std::vector<EngineDisks>& engines) {
  // From the inside out: a container builder's steps lie within its container.
  for (Path rest{cgroup}; rest.has_relative_path(); rest = rest.parent_path()) {
    const std::string id = id_in(rest.filename().native());
    if (id.size() < kShortestId) continue;
    for (const EngineDisks& each : engines) {
      const Engine& engine = each.engine;
      if (!engine.steps.empty() && is_folder(engine.steps / id))
        return Sandbox{Writer::Kind::step, id, &each, engine.steps / id};
      if (!engine.containers.empty() && is_folder(engine.containers / id))
        return Sandbox{Writer::Kind::container, id, &each, engine.containers / id};
    }
  }
  return std::nullopt;
}

/// By a root whose writable layer is an engine's, for containerd's containers and Podman's steps, which have no folder.
std::optional<Sandbox> sandbox_of_root(const WriteCounters::Process& process, const std::vector<EngineDisks>& engines) {
  const auto lacks_folders = [](const EngineDisks& each) { return each.engine.steps.empty(); };
  if (std::ranges::none_of(engines, lacks_folders)) return std::nullopt;
  std::error_code problem;
  const Path mounts = std::filesystem::read_symlink(fmt::format("/proc/{}/ns/mnt", process.id.pid), problem);
  if (problem || mounts == std::filesystem::read_symlink("/proc/1/ns/mnt", problem)) return std::nullopt;
  const Path upper = mounts_of(process.id.pid).holding("/").option("upperdir").value_or("");
  for (const EngineDisks& each : engines) {
    if (!lacks_folders(each) || !lies_in(upper, each.engine.snapshots)) continue;
    if (each.engine.kind == EngineKind::podman) return Sandbox{Writer::Kind::step, mounts, &each};
    return Sandbox{Writer::Kind::container, id_in(Path{process.cgroup}.filename().native()), &each};
  }
  return std::nullopt;
}

}  // namespace

std::optional<Sandbox> find_sandbox(const WriteCounters::Process& process, const std::vector<EngineDisks>& engines) {
  // The kubelet may take a paused pod for dead, so only `PodWriters`, which knows their probes, deals with pods.
  if (is_cgroup_of_a_pod(process.cgroup)) return std::nullopt;
  const std::optional<Sandbox> sandbox = sandbox_of_cgroup(process.cgroup, engines);
  return sandbox ? sandbox : sandbox_of_root(process, engines);
}

void describe(const Sandbox& sandbox, const WriteCounters::Process& first, Writer& writer) {
  writer.kind = sandbox.kind;
  writer.name = sandbox.id.substr(0, 12);
  writer.engine = sandbox.engine->engine.kind;
  writer.layers_on = sandbox.engine->layers_on;
  if (sandbox.kind != Writer::Kind::step) return;
  // The runtime's own pipe, as the step may have redirected its output.
  const std::optional<ProcessFacts> runtime = read_process(first.parent);
  if (runtime && runtime->name.ends_with("runc")) writer.log = fmt::format("/proc/{}/fd/2", first.parent);
  try {
    find_layers(mounts_of(first.id.pid).holding("/"), writer);
    writer.name = command_of(sandbox, first.id.pid);
  } catch (const Error&) {  // It is ending.
  }
}

std::future<std::optional<ContainerFacts>> ask_about(const decltype(Engine::find_container)& find,
                                                     const std::string& id) {
  std::packaged_task task{[find, id]() -> std::optional<ContainerFacts> {
    try {
      return find ? find(id) : std::nullopt;
    } catch (const Error&) {
      return std::nullopt;
    }
  }};
  std::future<std::optional<ContainerFacts>> answer = task.get_future();
  std::thread{std::move(task)}.detach();
  return answer;
}

void tell(const Writer& writer, const std::string& text) {
  struct stat status {};
  if (writer.processes.empty() || ::stat(writer.log.c_str(), &status) != 0 || !S_ISFIFO(status.st_mode)) return;
  const Fd pipe{::open(writer.log.c_str(), O_WRONLY | O_NONBLOCK | O_CLOEXEC)};
  const std::string line = fmt::format("headroom: {}\n", printable(text));
  if (pipe) std::ignore = ::write(pipe.get(), line.data(), line.size());
}

}  // namespace headroom
