#include "tests/support/hosted_runner.h"

#include <fcntl.h>
#include <fmt/core.h>
#include <sys/stat.h>

#include "base/error.h"
#include "os/filesystem.h"

namespace headroom::test {
namespace {

using Layout = HostedRunner::Layout;

Bytes free_on(Layout layout) {
  return megabytes(layout == Layout::two_disks ? 420 : layout == Layout::small ? 160 : 880);
}

std::vector<PrivateRoot::Disk> further_disks(Layout layout) {
  if (layout != Layout::two_disks) return {};
  return {{"/mnt", megabytes(740)}};
}

/// As old as an image is when a runner starts from it.
void install(const Path& folder, Bytes size, std::size_t files) {
  put(folder / "bin/tool", "#!/bin/sh\n");
  for (std::size_t i = 0; i < files; ++i) put(folder / fmt::format("lib/{}/{}", i / 50, i), "");
  const Fd data{::open((folder / "data").c_str(), O_WRONLY | O_CREAT | O_CLOEXEC, 0644)};
  if (::fallocate(data.get(), 0, 0, static_cast<off_t>(size.count)) != 0) throw errno_error("fill", folder.native());
  last_write_time(folder, std::filesystem::file_time_type::clock::now() - std::chrono::hours{72});
  if (folder.filename() == "x64") put(folder.native() + ".complete", "");
}

}  // namespace

const std::vector<HostedRunner::StandIn>& HostedRunner::stand_ins() {
  static const std::vector<StandIn> kAll{{"/usr/local/lib/android", megabytes(100), 1000},
                                         {"/usr/local/.ghcup", megabytes(64), 200},
                                         {"/usr/share/dotnet", megabytes(40), 300},
                                         {"/usr/share/swift", megabytes(32), 50},
                                         {"/opt/hostedtoolcache/CodeQL/2.23.0/x64", megabytes(17), 100},
                                         {"/opt/hostedtoolcache/Python/3.12.0/x64", megabytes(8), 100},
                                         {"/opt/hostedtoolcache/Python/3.13.0/x64", megabytes(8), 100},
                                         {"/usr/lib/jvm/temurin-17-jdk-amd64", megabytes(15), 20},
                                         {"/usr/local/julia1.11.0", megabytes(16), 50},
                                         {"/usr/lib/google-cloud-sdk", megabytes(10), 400}};
  return kAll;
}

HostedRunner::HostedRunner(Layout layout, DockerStore store)
    : PrivateRoot{store, free_on(layout) + megabytes(640), further_disks(layout)} {
  put(outside("/etc/environment"), "ImageVersion=20260101.1\nImageOS=ubuntu24\n");
  run({"sh", "-c", "echo 127.0.0.1 $(uname -n) >>/etc/hosts"});  // For sudo.
  for (const StandIn& each : stand_ins()) install(outside(each.folder), each.size, each.files);
  leave("/", free_on(layout));
  if (layout == Layout::two_disks) leave("/mnt", megabytes(660));
}

std::vector<std::string> HostedRunner::missing() const {
  std::vector<std::string> folders;
  for (const StandIn& each : stand_ins()) {
    if (!exists(outside(each.folder) / "data")) folders.push_back(each.folder);
  }
  return folders;
}

Bytes HostedRunner::available(const Path& folder) const { return filesystem_at(outside(folder)).available.bytes; }

Invocation HostedRunner::step(const std::string& script, const std::string& environment) const {
  // The shell stays, as a step's does, and does not give its place to the last command.
  return invocation({"setpriv", "--reuid=runner", "--regid=runner", "--init-groups", "env", "--chdir=/home/runner",
                     "HOME=/home/runner", "RUNNER_ENVIRONMENT=" + environment, "bash", "-ec", script + "\nexit"});
}

}  // namespace headroom::test
