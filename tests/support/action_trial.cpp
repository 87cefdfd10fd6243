#include "tests/support/action_trial.h"

#include <fmt/core.h>

#include "base/version.h"
#include "oci/platform.h"
#include "tests/support/program.h"

namespace headroom::test {
namespace {

Image base_for(const char* architecture, Bytes takes, std::uint64_t seed) {
  constexpr double kRatio = 2.8;
  constexpr Bytes kBlock = kib(16);
  constexpr Bytes kFile = mib(1);
  const Bytes random_in_block = kBlock.scaled(1 / kRatio);
  std::vector<File> files;
  // The store keeps a layer both unpacked and compressed.
  for (Bytes size; size < takes.scaled(kRatio / (kRatio + 1)); size += kFile) {
    const std::string random = noise(random_in_block * (kFile.count / kBlock.count), seed * 1000 + files.size());
    std::string content(kFile.count, '\0');
    for (std::size_t block = 0; block < kFile.count / kBlock.count; ++block)
      random.copy(&content[block * kBlock.count], random_in_block.count, block * random_in_block.count);
    files.push_back({fmt::format("lib/{}", files.size()), std::move(content)});
  }
  return make_image({make_layer(files)}, Platform::of("linux", architecture));
}

}  // namespace

std::string ReleaseServer::asset() {
  return fmt::format("acme/headroom/releases/download/v{0}/headroom-{0}-linux-{1}.tar.gz", version(),
                     Platform::native().architecture);
}

ReleaseServer::ReleaseServer()
    : server_{{{busybox_path(), "httpd", "-f", "-p", url().substr(std::string_view{"http://"}.size()), "-h",
                folder_.path()}}} {
  const Path tarball = folder_ / asset();
  create_directories(tarball.parent_path());
  const std::string script = R"(top=${1%.tar.gz}; mkdir -p "$top/bin"; cp "$0" "$top/bin"
                                tar -c "$top" | gzip -1 >"$1"; rm -r "$top"; sha256sum "$1" >SHA256SUMS)";
  output_of({.arguments = {"sh", "-ec", script, program_path(), tarball.filename()}, .folder = tarball.parent_path()});
}

Image large_base() { return make_index({base_for("amd64", megabytes(270), 1), base_for("arm64", megabytes(320), 2)}); }

Workflows::Workflows(const HostedRunner& runner) : runner_{runner} {
  // In memory, as the runner's own programs would take a quarter of its disk.
  const std::string script = R"(mkdir -p act/bin act/lib action/action cache
                                cp "$0"/bin/act "$0"/bin/node act/bin; cp -a "$0"/lib/*.so* act/lib
                                cp "$1"/action.yml "$1"/CMakeLists.txt action
                                cp "$1"/action/*.js "$1"/action/package.json action/action)";
  output_of({.arguments = {"sh", "-ec", script, Path{environment("HEADROOM_LAB").value()} / "act", source_folder()},
             .folder = runner.outside("/opt/lab")});
  runner.run({"ln", "-s", "/opt/lab/act/bin/act", "/opt/lab/act/bin/node", "/usr/local/bin"});
  runner.run({"chown", "runner", "/opt/lab/cache"});
}

void Workflows::add(const Path& name, const std::string& content) const {
  put(runner_.outside("/home/runner/project") / name, content);
}

ProcessResult Workflows::run(const std::string& steps, const std::string& environment) const {
  add(".github/workflows/ci.yml",
      "name: CI\non: push\njobs:\n  image:\n    runs-on: ubuntu-24.04\n    steps:\n      - uses: "
      "actions/checkout@v5\n" +
          steps);
  static int runs = 0;
  // The project is no git repository, which act remarks on many times for each step.
  return run_process(runner_.step(
      fmt::format(
          "set -o pipefail; cd project; ACT_DISABLE_VERSION_CHECK=1 act push --platform ubuntu-24.04=-self-hosted "
          "--local-repository acme/headroom@v1=/opt/lab/action --action-offline-mode "
          "--cache-server-addr 127.0.0.1 --cache-server-path /opt/lab/cache --env GITHUB_SERVER_URL={} "
          "--env GITHUB_REPOSITORY=acme/app --env GITHUB_RUN_ID={} --env RUNNER_NAME=runner 2>&1 | "
          "grep -v 'git re'",
          ReleaseServer::url(), ++runs),
      environment));
}

std::string action_step(const std::string& inputs, const std::string& id) {
  return fmt::format("      - uses: acme/headroom@v1\n        id: {}\n        with: {{{}}}\n", id, inputs);
}

std::string build_step(const std::string& tag) {
  return fmt::format(
      "      - run: docker buildx build --quiet --network=none --platform linux/amd64,linux/arm64 --push -t {} .\n",
      tag);
}

}  // namespace headroom::test
