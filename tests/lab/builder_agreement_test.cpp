// The planner reads patterns and Dockerfiles, and a real builder is the judge.

#include <fmt/core.h>
#include <gmock/gmock.h>

#include <random>

#include "base/text.h"
#include "core/planner/steps/context.h"
#include "tests/support/docker_host.h"
#include "tests/support/planning.h"

namespace headroom::test {
namespace {

using Texts = std::vector<std::string>;

constexpr int kPatterns = 64;
constexpr std::size_t kPaths = 16;

class BuilderAgreement : public testing::Test {
 protected:
  std::string one_of(const Texts& texts) { return texts[random_() % texts.size()]; }

  std::string random_path() {
    std::string path;
    for (std::size_t depth = random_() % 3; depth > 0; --depth) path += one_of({"a/", "b/", "é/", "ab/", "a.b/"});
    return path + one_of({"a.js", "b.js", "é.js", "c", "cé", "a+c", "1", "^c", "[c]", "-"});
  }

  /// A path with some of its characters replaced, so that many patterns match something.
  std::string random_pattern(const Texts& paths) {
    const std::string path = one_of(paths);
    std::string pattern = one_of({"", "", "", "", "/", "./", "**", "**/", "*/"});
    for (std::size_t at = 0; at < path.size() && (at == 0 || random_() % 8 != 0);) {
      const std::size_t length = path[at] < 0 ? 2 : 1;
      pattern += random_() % 4 != 0 ? path.substr(at, length)
                                    : one_of({"*", "*", "**", "**", "**/", "?", "?", "[a-c]", "[^a]", "[!a]", "[à-ê]",
                                              "\\.", "\\d", "[[]", "", "[x-]"});
      at += length;
    }
    return pattern + one_of({"", "", "", "*", "**", "/**", "/"});
  }

  Texts write_files(const Project& project) {
    std::set<std::string> paths;
    while (paths.size() < kPaths) paths.insert(random_path());
    for (const std::string& path : paths) project.write("context/" + path, "x");
    return {paths.begin(), paths.end()};
  }

  /// Which of the paths the planner counts, or nothing if it refuses.
  static std::optional<Texts> planned(LocalFiles files, const Texts& paths) try {
    const auto size_now = [&] { return Contexts{}.measure({files}).on_disk.bytes; };
    const Bytes before = size_now();
    Texts counted;
    for (const std::string& path : paths) {
      std::filesystem::resize_file(files.folder / path, kib(8).count);
      if (size_now() > before) counted.push_back(path);
      std::filesystem::resize_file(files.folder / path, 1);
    }
    return counted;
  } catch (const Error&) {
    return std::nullopt;
  }

  /// The same from the builder. Each file holds its own path, since a COPY can move it.
  std::optional<Texts> built(const Project& project, const std::string& dockerfile, const Texts& paths) const {
    const Scratch output;
    for (const std::string& path : paths) project.write("context/" + path, path);
    project.write("Dockerfile", dockerfile);
    const ProcessResult result = docker_.try_run({"buildx", "build", "--quiet", "--file", project.path() / "Dockerfile",
                                                  "--output", output.path(), project.path() / "context"});
    if (result.exit_code != 0 && result.err.find("not found") == std::string::npos) return std::nullopt;
    std::set<std::string> copied;
    for (const auto& entry : std::filesystem::recursive_directory_iterator{output.path()}) {
      if (entry.is_regular_file() && entry.file_size() > 0) copied.insert(read_file(entry).value());
    }
    return Texts{copied.begin(), copied.end()};
  }

  std::mt19937 random_{static_cast<unsigned>(std::stoul(environment("HEADROOM_SEED").value_or("1")))};
  Scratch data_;
  LabDocker docker_{DockerStore::current_containerd, data_.path()};
};

TEST_F(BuilderAgreement, OnRandomIgnoreRulesOnCurrentDocker) {
  int telling = 0;
  for (int round = 0; round < kPatterns; ++round) {
    const Project project;
    const Texts paths = write_files(project);
    std::string rules = random_pattern(paths);
    if (round % 2 == 1) rules = one_of({"*", "**", "**/*.js", rules}) + "\n!" + random_pattern(paths);
    const Path file = project.write("Dockerfile.dockerignore", rules);
    const std::optional<Texts> ours = planned({project.path() / "context", file, {"."}}, paths);
    EXPECT_EQ(ours, built(project, "FROM scratch\nCOPY . /", paths)) << rules;
    if (ours && !ours->empty() && ours->size() < kPaths) ++telling;
  }
  EXPECT_GT(telling, kPatterns / 4);
}

TEST_F(BuilderAgreement, OnRandomSourcesOnCurrentDocker) {
  int telling = 0;
  for (int round = 0; round < kPatterns; ++round) {
    const Project project;
    const Texts paths = write_files(project);
    const std::string source = random_pattern(paths);
    const std::optional<Texts> ours = planned({project.path() / "context", "/nonexistent", {source}}, paths);
    // The first COPY has the whole context sent, and leaves nothing.
    const std::optional<Texts> theirs =
        built(project,
              fmt::format("FROM scratch\nCOPY --exclude=** . /\nCOPY [{}, \"/to/\"]", Json{"'" + source + "'"}.dump()),
              paths);
    const auto names_of = [](const std::optional<Texts>& copied) {
      std::set<std::string> names;  // Files of one name replace each other.
      for (const std::string& path : copied.value_or(Texts{"refused"})) names.insert(Path{path}.filename());
      return names;
    };
    EXPECT_EQ(names_of(ours), names_of(theirs)) << source;
    EXPECT_THAT(theirs.value_or(Texts{}), testing::IsSubsetOf(ours.value_or(Texts{}))) << source;
    if (ours && !ours->empty()) ++telling;
  }
  EXPECT_GT(telling, kPatterns / 4);
}

TEST_F(BuilderAgreement, OnWhichInstructionsAreMalformedOnCurrentDocker) {
  const Project project;
  int refused = 0;
  for (const std::string line : {"ENV PATH",
                                 "ENV A b",
                                 "ENV A=b c",
                                 "ENV =b",
                                 "ENV A=\"b c\" D=",
                                 "LABEL a",
                                 "ARG =a",
                                 "ARG a b=c",
                                 "COPY --doit=true f /",
                                 "COPY --link=yes f /",
                                 "COPY --link=FALSE f /",
                                 "COPY --chown 1 f /",
                                 "COPY --chown=1 --chown=2 f /",
                                 "COPY f",
                                 "ADD --from=a f /",
                                 "RUN --network=bridge a",
                                 "RUN --mount=type=tmpfs,dst=/a --mount=type=tmpfs,dst=/b a",
                                 "CMD [1]",
                                 "CMD [a]",
                                 "CMD",
                                 "USER --name=a b",
                                 "SHELL sh",
                                 "SHELL [\"sh\"]",
                                 "VOLUME [\"\"]",
                                 "HEALTHCHECK none",
                                 "HEALTHCHECK NONE a",
                                 "HEALTHCHECK --retries=2 CMD a",
                                 "HEALTHCHECK curl a",
                                 "HEALTHCHECK CMD",
                                 "ONBUILD FROM a",
                                 "ONBUILD RUN a"}) {
    // The builder checks a stage that it does not need, and runs nothing of it.
    project.write("Dockerfile", "FROM scratch\n" + line + "\nFROM scratch\nLABEL a=b\n");
    const ProcessResult theirs = docker_.try_run({"buildx", "build", "--output=type=cacheonly", project.path()});
    const ProcessResult ours = project.run({"plan", "--offline", "--free=1TB"});
    EXPECT_EQ(ours.exit_code, theirs.exit_code == 0 ? 0 : 2) << line << "\n" << ours.err << theirs.err;
    if (ours.exit_code != 0) ++refused;
  }
  EXPECT_EQ(refused, 20);
}

}  // namespace
}  // namespace headroom::test
