#pragma once

#include <array>
#include <functional>
#include <optional>
#include <string>
#include <vector>

#include "base/process.h"
#include "tests/support/scratch.h"

/// Real filesystems and engines, through scripts/lab. Declare a filesystem before the engines that live on it.
///
/// A lab has no network but its own loopback, and its engines have no bridge: build and run with `--network=none`.
namespace headroom::test {

/// The exit code of a program that cannot have a lab here, which CTest reports as skipped.
constexpr int kSkipped = 77;

/// Call first in `main`. Starts this program again inside a lab of its own, where this call returns. Whatever it
/// starts or mounts there ends with it, however it ends. Without the rights for that it exits with `kSkipped`.
void enter_lab(char** argv);

/// A static busybox, for images that run.
Path busybox_path();

/// Whether a part of the lab that comes from a moving source could be had: "sid", "buildkit", "tools" or "podman5".
bool lab_has(const std::string& part);

/// Whether `condition` comes to hold in time.
bool eventually(const std::function<bool()>& condition, Duration limit = std::chrono::seconds{90});

/// Runs a program, and returns its stdout. Throws, with all that it printed, unless it succeeds.
std::string output_of(const Invocation& invocation);

class LoopFilesystem {
 public:
  /// `type` is "ext4", "xfs" or "xfs-plain" without reflinks (300 MiB or more), or "btrfs" (128 MiB or more).
  /// With "-in-memory" after it, no real disk slows it down. Only ext4 takes a number of inodes.
  LoopFilesystem(const std::string& type, Bytes size, std::optional<std::uint64_t> inodes = {});
  ~LoopFilesystem();

  const Path& path() const { return path_; }
  Path operator/(const Path& relative) const { return path_ / relative; }

  /// Takes it out of mount propagation, as on a host without systemd. dockerd then mounts its root on itself.
  void make_private() const;

  /// What `statvfs` says once pending writes and deletions have reached the disk.
  Space used() const;
  Space available() const;

 private:
  Scratch scratch_;
  Path path_;
};

/// A daemon, started by its constructor and stopped by its destructor.
class LabDaemon {
 public:
  /// Ends its containers too, and keeps its data.
  void stop() const;
  void start() const;
  void restart() const;

  /// The folder of its sockets and settings. Each program has a NAME.log there.
  const Path& folder() const { return run_.path(); }
  /// The process of "dockerd", "containerd", "buildkitd", "podman" or "registry".
  pid_t pid(const std::string& program) const;

  /// Its client with these arguments; give it to a `Process` to run it in the background.
  Invocation invocation(const std::vector<std::string>& arguments) const;
  ProcessResult try_run(const std::vector<std::string>& arguments) const { return run_process(invocation(arguments)); }
  /// The client's stdout. Throws unless it succeeds.
  std::string run(const std::vector<std::string>& arguments) const { return output_of(invocation(arguments)); }

  /// `other`, with the variables that lead any client in it to this daemon.
  Invocation aimed_here(Invocation other) const;

 protected:
  /// `data` is a scratch folder if empty.
  LabDaemon(std::string kind, std::string client, const Path& data, std::string extra = {});
  ~LabDaemon();
  const Path& data() const { return data_; }
  const std::string& extra() const { return extra_; }

 private:
  Scratch run_;
  std::string kind_;
  std::string client_;
  Path data_;
  std::string extra_;
};

/// Debian's registry, without credentials. Its client is skopeo.
class LabRegistry : public LabDaemon {
 public:
  LabRegistry() : LabRegistry{Path{}} {}
  explicit LabRegistry(const Path& data);
  /// "127.0.0.1:5001"
  std::string host() const { return "127.0.0.1:" + extra(); }
};

enum class DockerStore {
  classic,          ///< Docker 20.10, without buildx.
  containerd,       ///< Docker 26, with buildx.
  current_classic,  ///< Debian sid's Docker, containerd and buildx.
  current_containerd,
};

inline constexpr std::array kAllStores{DockerStore::classic, DockerStore::containerd, DockerStore::current_classic,
                                       DockerStore::current_containerd};

/// As the enumerator is written, to name a test's instances.
std::string name_of(DockerStore store);
inline bool is_classic(DockerStore store) {
  return store == DockerStore::classic || store == DockerStore::current_classic;
}

class LabDocker : public LabDaemon {
 public:
  /// Keeps its data in `data`/docker, and containerd's in `data`/containerd unless told otherwise.
  LabDocker(DockerStore store, const Path& data, const Path& containerd_root = {});

  Path socket() const { return folder() / "docker.sock"; }
  Path root() const { return data() / "docker"; }
  Path containerd_root() const { return extra().empty() ? data() / "containerd" : Path{extra()}; }
  /// Its `[[source]]` table. Further keys may follow.
  std::string source() const;

  /// Starts a container builder for `buildx build --builder NAME`. Needs buildx and buildkitd.
  void add_builder(const std::string& name) const;
};

enum class PodmanRelease { debian, current };  ///< 4.3, and conda-forge's 5.

/// Podman as root, with its API service.
class LabPodman : public LabDaemon {
 public:
  explicit LabPodman(const Path& root) : LabPodman{PodmanRelease::debian, root} {}
  LabPodman(PodmanRelease release, const Path& root)
      : LabDaemon{release == PodmanRelease::debian ? "podman" : "podman-current", "podman", root} {}
  Path socket() const { return folder() / "podman.sock"; }
  const Path& root() const { return data(); }
  std::string source() const;
};

/// containerd 1.7 on its own. Its client is ctr.
class LabContainerd : public LabDaemon {
 public:
  explicit LabContainerd(const Path& root) : LabDaemon{"containerd", "ctr", root} {}
  Path socket() const { return folder() / "containerd.sock"; }
  const Path& root() const { return data(); }
  std::string source() const;
};

/// buildkitd on its own. Its client is buildctl.
class LabBuildkit : public LabDaemon {
 public:
  explicit LabBuildkit(const Path& root) : LabDaemon{"buildkit", "buildctl", root} {}
  Path socket() const { return folder() / "buildkitd.sock"; }
  const Path& root() const { return data(); }
  std::string source() const;
};

}  // namespace headroom::test
