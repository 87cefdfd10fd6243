#include "tests/support/docker_host.h"

#include <fmt/core.h>

#include <csignal>

#include "base/error.h"

namespace headroom::test {
namespace {

std::vector<std::string> after(const std::string& first, std::vector<std::string> rest) {
  rest.insert(rest.begin(), first);
  return rest;
}

const Path& mounted(const LoopFilesystem& disk, bool privately) {
  if (privately) disk.make_private();
  return disk.path();
}

}  // namespace

TestLayer busybox_layer() {
  static const TestLayer layer = [] {
    std::vector<File> files{{"bin/busybox", read_file(busybox_path()).value_or(""), 0755}, {"tmp/", "", 01777}};
    for (const char* tool : {"sh", "cat", "chmod", "cp", "dd", "head", "mkdir", "rm", "seq", "sleep", "true"}) {
      files.push_back({.path = fmt::format("bin/{}", tool), .link_to = "busybox"});
    }
    return make_layer(files);
  }();
  return layer;
}

TestLayer plain_layer(const std::string& name, std::size_t count, Bytes each) {
  std::vector<File> files;
  for (std::size_t i = 0; i < count; ++i) {
    std::string content = fmt::format("{} {}", name, i);
    content.resize(each.count, '.');
    files.push_back({fmt::format("{}/{}/{}", name, i / 100, i), std::move(content)});
  }
  return make_layer(files);
}

RunningAgent::RunningAgent(const Headroom& headroom, const std::vector<std::string>& arguments)
    : process_{headroom.invocation(after("agent", after("--verbose", arguments)))} {
  const auto started = [&] {
    return log().find("listening") != std::string::npos && log().find("scanned") != std::string::npos;
  };
  if (!eventually([&] { return started() || !process_.running(); }) || !started()) {
    throw Error{ErrorKind::failed, "the agent did not start:\n" + log()};
  }
}

RunningAgent::~RunningAgent() {
  process_.signal(SIGTERM);
  eventually([&] { return !process_.running(); });
}

bool RunningAgent::logs(const std::string& text, int times) const {
  return eventually([&] {
    const std::string all = log();
    int found = 0;
    for (std::size_t at = all.find(text); at != std::string::npos; at = all.find(text, at + 1)) ++found;
    return found >= times;
  });
}

ProcessResult RunningAgent::stop() {
  process_.signal(SIGTERM);
  return process_.wait();
}

DockerHost::DockerHost(const Options& options)
    : disk{options.filesystem, options.size, options.inodes},
      empty{disk.used()},
      docker{options.store, mounted(disk, options.private_mount)},
      headroom{options.config + docker.source(), options.state_on_disk ? disk / "state" : Path{}} {}

std::string DockerHost::publish(const std::string& name, const std::vector<TestLayer>& layers) const {
  return push(make_image(layers), fmt::format("{}/{}:1", registry.host(), name));
}

std::string DockerHost::pull(const std::string& name, const std::vector<TestLayer>& layers) const {
  std::string reference = publish(name, layers);
  docker.run({"pull", "--quiet", reference});
  return reference;
}

void DockerHost::build(const std::string& tag, const std::string& dockerfile, const std::vector<File>& files) const {
  const Scratch context;
  put(context / "Dockerfile", dockerfile);
  for (const File& file : files) put(context / file.path, file.content);
  Invocation building = docker.invocation({"build", "--network=none", "--tag", tag, context.path()});
  building.environment["DOCKER_BUILDKIT"] = "1";
  output_of(building);
}

bool DockerHost::has(const std::string& image) const {
  return docker.try_run({"image", "inspect", image}).exit_code == 0;
}

Json DockerHost::status() const {
  disk.used();
  for (const Json& filesystem : headroom.json({"status"})["filesystems"].elements()) {
    if (filesystem["mount"].string() == disk.path()) return filesystem;
  }
  throw Error{ErrorKind::failed, "status does not show " + disk.path().native()};
}

Json DockerHost::prune(Bytes more, std::vector<std::string> arguments, int expected_exit_code) const {
  arguments.insert(arguments.begin(), {"prune", "--free", std::to_string((disk.available().bytes + more).count)});
  return headroom.json(arguments, expected_exit_code);
}

std::vector<std::string> names_in(const Json& list) {
  std::vector<std::string> names;
  for (const Json& entry : list.elements()) names.push_back(entry["name"].string());
  return names;
}

}  // namespace headroom::test
