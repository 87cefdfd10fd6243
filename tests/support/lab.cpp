#include "tests/support/lab.h"

#include <fcntl.h>
#include <fmt/core.h>
#include <sys/statvfs.h>

#include <atomic>
#include <cstdlib>

#include "base/error.h"
#include "base/text.h"
#include "tests/support/program.h"

namespace headroom::test {
namespace {

using namespace std::chrono_literals;

Invocation lab(const std::vector<std::string>& arguments) {
  Invocation made{.arguments = {source_folder() / "scripts/lab"}, .timeout = 5min};
  made.arguments.insert(made.arguments.end(), arguments.begin(), arguments.end());
  return made;
}

/// For destructors. What a failure leaves behind ends with the lab.
void clean_up(const Invocation& invocation) {
  try {
    output_of(invocation);
  } catch (const Error& error) {
    fmt::print(stderr, "{}\n", error.what());
  }
}

struct statvfs synced_figures(const Path& path) {
  const Fd folder{::open(path.c_str(), O_RDONLY | O_CLOEXEC)};
  struct statvfs figures {};
  if (::syncfs(folder.get()) != 0 && errno != ENOSPC) throw errno_error("sync", path.native());
  if (::fstatvfs(folder.get(), &figures) != 0) throw errno_error("measure", path.native());
  return figures;
}

/// xfs frees in the background, so one reading can be too early.
struct statvfs settled_figures(const Path& path) {
  struct statvfs figures = synced_figures(path);
  for (int readings = 0, equal = 0; readings < 100 && equal < 2; ++readings) {
    sleep_for(40ms);
    const struct statvfs next = synced_figures(path);
    equal = next.f_bfree == figures.f_bfree ? equal + 1 : 0;
    figures = next;
  }
  return figures;
}

/// The lab's network is its own, so every port below the ephemeral ones is free.
std::string next_port() {
  static std::atomic<int> port = 5001;
  return std::to_string(port++);
}

std::string source_table(std::string_view kind, const Path& socket, const Path& root = {}) {
  return fmt::format("[[source]]\nkind = \"{}\"\nhost = \"unix://{}\"\n{}", kind, socket.native(),
                     root.empty() ? "" : fmt::format("root = \"{}\"\n", root.native()));
}

}  // namespace

void enter_lab(char** argv) {
  if (environment("HEADROOM_LAB")) return;
  if (::geteuid() != 0 || run_process({.arguments = {"unshare", "--mount", "--net", "true"}}).exit_code != 0) {
    fmt::print("Skipped: the lab needs root, with the right to mount filesystems.\n");
    std::exit(kSkipped);
  }
  std::vector<std::string> words = lab({"enter", std::filesystem::canonical("/proc/self/exe")}).arguments;
  for (char** argument = argv + 1; *argument != nullptr; ++argument) words.emplace_back(*argument);
  std::vector<char*> pointers(words.size() + 1, nullptr);
  for (std::size_t i = 0; i < words.size(); ++i) pointers[i] = words[i].data();
  ::execv(pointers[0], pointers.data());
  throw errno_error("run", words[0]);
}

Path busybox_path() { return std::filesystem::canonical(Path{environment("HEADROOM_LAB").value()} / "bin/busybox"); }

bool lab_has(const std::string& part) {
  return !std::filesystem::exists(Path{environment("HEADROOM_LAB").value()} / "missing" / part);
}

bool eventually(const std::function<bool()>& condition, Duration limit) {
  for (const Stopwatch waited; !condition(); sleep_for(100ms)) {
    if (waited.elapsed() > limit) return false;
  }
  return true;
}

std::string output_of(const Invocation& invocation) {
  ProcessResult result = run_process(invocation);
  if (result.exit_code == 0) return std::move(result.out);
  throw Error{ErrorKind::failed, fmt::format("{} ended with {}:\n{}{}", join(invocation.arguments, " "),
                                             result.exit_code, result.out, result.err)};
}

LoopFilesystem::LoopFilesystem(const std::string& type, Bytes size, std::optional<std::uint64_t> inodes)
    : path_{scratch_ / type} {
  output_of(lab({"mount", type, std::to_string(size.count), path_, inodes ? std::to_string(*inodes) : ""}));
}

LoopFilesystem::~LoopFilesystem() { clean_up({.arguments = {"umount", "--lazy", path_}}); }

void LoopFilesystem::make_private() const { output_of({{"mount", "--make-private", path_}}); }

Space LoopFilesystem::used() const {
  const struct statvfs figures = settled_figures(path_);
  return {{(figures.f_blocks - figures.f_bfree) * figures.f_frsize}, figures.f_files - figures.f_ffree};
}

Space LoopFilesystem::available() const {
  const struct statvfs figures = settled_figures(path_);
  return {{figures.f_bavail * figures.f_frsize}, figures.f_favail};
}

LabDaemon::LabDaemon(std::string kind, std::string client, const Path& data, std::string extra)
    : kind_{std::move(kind)},
      client_{std::move(client)},
      data_{data.empty() ? run_ / "data" : data},
      extra_{std::move(extra)} {
  start();
}

LabDaemon::~LabDaemon() { clean_up(lab({"down", folder()})); }

void LabDaemon::start() const { output_of(lab({"up", folder(), kind_, data_, extra_})); }
void LabDaemon::stop() const { output_of(lab({"down", folder()})); }

void LabDaemon::restart() const {
  stop();
  start();
}

pid_t LabDaemon::pid(const std::string& program) const {
  return std::stoi(read_file(folder() / (program + ".process")).value());
}

Invocation LabDaemon::invocation(const std::vector<std::string>& arguments) const {
  Invocation made{.arguments = {client_}, .timeout = 5min};
  made.arguments.insert(made.arguments.end(), arguments.begin(), arguments.end());
  return aimed_here(std::move(made));
}

Invocation LabDaemon::aimed_here(Invocation other) const {
  const std::vector<std::string> prefix = lab({"run", folder()}).arguments;
  other.arguments.insert(other.arguments.begin(), prefix.begin(), prefix.end());
  return other;
}

LabRegistry::LabRegistry(const Path& data) : LabDaemon{"registry", "skopeo", data, next_port()} {}

std::string name_of(DockerStore store) {
  return std::array{"classic", "containerd", "current_classic", "current_containerd"}.at(static_cast<int>(store));
}

LabDocker::LabDocker(DockerStore store, const Path& data, const Path& containerd_root)
    : LabDaemon{"docker-" + name_of(store), "docker", data, containerd_root} {}

void LabDocker::add_builder(const std::string& name) const { output_of(lab({"builder", folder(), name})); }

std::string LabDocker::source() const { return source_table("docker", socket()); }
std::string LabPodman::source() const { return source_table("podman", socket(), root()); }
std::string LabContainerd::source() const { return source_table("containerd", socket(), root()); }
std::string LabBuildkit::source() const { return source_table("builder", socket(), root()); }

}  // namespace headroom::test
