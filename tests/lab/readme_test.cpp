#include <fmt/core.h>
#include <gmock/gmock.h>

#include "base/text.h"
#include "tests/support/docker_host.h"

namespace headroom::test {
namespace {

// The README's other commands are run by CI itself (scripts/test) and by scripts/test-install.
TEST(Readme, ItsCommandsWork) {
  const DockerHost host{{.store = DockerStore::containerd}};
  const std::string base = push(make_index({make_image({busybox_layer()}, Platform::of("linux", "amd64")),
                                            make_image({busybox_layer()}, Platform::of("linux", "arm64"))}),
                                host.registry.host() + "/base:1");
  host.docker.run({"pull", base});
  const Scratch project;
  put(project / "Dockerfile", fmt::format("FROM {}\nCOPY Dockerfile /\n", base));
  const std::string readme = read_file(source_folder() / "README.md").value();
  int commands = 0;
  for (const std::string_view line : split(readme, '\n')) {
    if (!line.starts_with("headroom ") || line.find(" # ") == std::string_view::npos) continue;
    Invocation invocation = host.headroom.invocation({});
    invocation.arguments = {"sh", "-c", fmt::format("{}{}", shell_line(invocation.arguments), line.substr(8))};
    invocation.environment.clear();
    invocation.folder = project.path();
    const ProcessResult result = run_process(host.docker.aimed_here(invocation));
    EXPECT_EQ(result.exit_code, 0) << line << "\n" << result.out << result.err;
    ++commands;
  }
  EXPECT_GE(commands, 6);
}

}  // namespace
}  // namespace headroom::test
