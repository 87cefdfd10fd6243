// tests/compatibility/interface.txt lists what programs may rely on. A line in it is never changed or removed.

#include <fmt/core.h>
#include <gmock/gmock.h>

#include <set>

#include "base/text.h"
#include "tests/support/served_agent.h"

namespace headroom::test {
namespace {

using Lines = std::set<std::string>;
using Words = std::vector<std::string>;

void expect_as_pinned(std::string_view kind, const Lines& found) {
  const std::string file = read_file(source_folder() / "tests/compatibility/interface.txt").value();
  const std::string prefix = fmt::format("{} ", kind);
  Lines pinned;
  for (const std::string_view line : split(file, '\n')) {
    if (line.starts_with(prefix)) pinned.emplace(line.substr(prefix.size()));
  }
  for (const std::string& line : pinned) EXPECT_TRUE(found.contains(line)) << "gone: " << prefix << line;
  for (const std::string& line : found) EXPECT_TRUE(pinned.contains(line)) << "append: " << prefix << line;
}

Words words_of(std::string_view line) {
  const std::vector<std::string_view> parts = split(line, ' ');
  return {parts.begin(), parts.end()};
}

void add_keys(const Json& value, const std::string& path, Lines& keys) {
  if (value.is_array()) {
    for (const Json& element : value.elements()) add_keys(element, path + "[]", keys);
  }
  if (!value.is_object()) return;
  for (const auto& [key, member] : value.members()) {
    keys.insert(path + "." + key);
    if (key != "gpus") add_keys(member, path + "." + key, keys);  // Those depend on the machine.
  }
}

TEST(Interface, CommandsAndFlagsStay) {
  const std::string manual = Headroom{}.run({"generate", "man"}).out;
  Lines found;
  std::string command = "headroom";
  for (const std::string_view marked_up : split(std::string_view{manual}.substr(0, manual.find(".SH EXIT")), '\n')) {
    std::string line{marked_up};
    std::erase_if(line, [](char c) { return c == '\\' || c == '&'; });
    if (line.starts_with(".SS ")) found.insert(command = "headroom " + line.substr(4));
    if (!line.starts_with("fB-")) continue;
    const std::string names = line.substr(2, line.find("fR") - 2);
    for (const std::string_view name : split(names, ',')) {
      found.insert(fmt::format("{} {}{}", command, trim(name), line.find("fI") == std::string::npos ? "" : " VALUE"));
    }
  }
  expect_as_pinned("flag", found);
}

TEST(Interface, JsonKeysAndExitCodesStay) {
  const Scratch folder;
  const Image image = make_image({noise_layer(kib(300), 1)});
  write_layout(folder / "base", image);
  for (const char* name : {"kept", "idle"}) put(folder / "work" / name / "data", noise(kib(64), 1));
  put(folder / "Dockerfile", "FROM base\nRUN make\n");
  const Headroom headroom{"min_age = 0\n" + directory_source(folder / "work")};
  Lines keys;
  Lines codes;
  for (const char* line : {"pin */kept",
                           "status",
                           "du",
                           "du --by project",
                           "why */idle",
                           "why absent",
                           "dedupe --dry-run",
                           "prune --free 0",
                           "prune --free lots",
                           "prune --free 100%",
                           "plan --free 1TB --build-context base=oci-layout://base --platform linux/amd64",
                           "plan --free 1KB --build-context base=oci-layout://base",
                           "run --job one --need 1KB -- true",
                           "run -- false",
                           "run --need 1000TB -- true",
                           "report --job one --max-peak 1TB",
                           "report --since 1h",
                           "hook job-started --need 1KB",
                           "hook job-completed",
                           "unpin */kept",
                           "cache import oci:base app:1",
                           "cache ls",
                           "cache stats",
                           "cache export app:1 oci:out",
                           "cache verify",
                           "cache rm app:1",
                           "cache gc",
                           "cache setup --dry-run",
                           "doctor",
                           "absent"}) {
    const Words words = words_of(line);
    Invocation invocation = headroom.invocation({"--json"});
    invocation.arguments.insert(invocation.arguments.end(), words.begin(), words.end());
    invocation.folder = folder.path();
    const ProcessResult result = run_process(invocation);
    codes.insert(fmt::format("{}: {}", line, result.exit_code));
    const bool nested = words[0] == "cache" || words[0] == "hook";
    if (!result.out.empty())
      add_keys(Json::parse(result.out, line), nested ? words[0] + " " + words[1] + " " : words[0] + " ", keys);
  }
  expect_as_pinned("exit", codes);
  expect_as_pinned("key", keys);
}

TEST(Interface, MetricsAndRoutesStay) {
  const Scratch folder;
  put(folder / "item/data", "x");
  const std::string address = free_address();
  const Headroom headroom{fmt::format("ballast = 0\n{}[http]\nlisten = '{}'\nanonymous_push = true\n",
                                      directory_source(folder.path()), address)};
  const RunningAgent agent{headroom};
  const TestLayer layer = noise_layer(kib(1), 1);
  push(make_image({layer}), address + "/app:1");

  Lines metrics;
  const std::string exposition = fetch(address, "/metrics").body;
  for (const std::string_view line : split(exposition, '\n')) {
    if (line.starts_with("# TYPE ")) metrics.emplace(line.substr(7));
    if (line.starts_with('#') || line.starts_with("headroom_runner_emulator")) continue;
    for (std::size_t end = 0; (end = line.find("=\"", end + 1)) != std::string_view::npos;) {
      const std::size_t start = line.find_last_of("{,", end) + 1;
      metrics.insert(fmt::format("{} by {}", line.substr(0, line.find('{')), line.substr(start, end - start)));
    }
  }
  expect_as_pinned("metric", metrics);

  Lines routes;
  for (const char* route : {"GET /", "GET /metrics", "GET /healthz", "GET /v2/", "GET /v2/_catalog", "GET /v2/_token",
                            "GET /v2/app/tags/list", "GET /v2/app/manifests/1", "HEAD /v2/app/manifests/1",
                            "GET /v2/app/blobs/DIGEST", "HEAD /v2/app/blobs/DIGEST", "GET /v2/app/referrers/DIGEST",
                            "POST /v2/app/blobs/uploads/", "POST /v2/other/blobs/uploads/?from=app&mount=DIGEST",
                            "DELETE /v2/app/manifests/1", "DELETE /v2/app/blobs/DIGEST"}) {
    Words words = words_of(route);
    if (words[1].ends_with("DIGEST")) words[1].replace(words[1].size() - 6, 6, layer.blob.descriptor.digest.string());
    routes.insert(fmt::format("{}: {}", route,
                              send({.method = words[0], .url = "http://" + address + words[1], .proxy = ""}).status));
  }
  expect_as_pinned("route", routes);
}

}  // namespace
}  // namespace headroom::test
