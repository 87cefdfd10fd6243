#include <gmock/gmock.h>

#include "tests/support/lab.h"
#include "tests/support/program.h"

namespace headroom::test {
namespace {

/// Every file of the project with one of these extensions.
std::vector<Path> source_files(const std::set<Path>& extensions) {
  std::vector<Path> files;
  for (std::filesystem::recursive_directory_iterator entry{source_folder()}, end; entry != end; ++entry) {
    const Path& path = entry->path();
    if (entry->is_directory()) {
      if (path.filename() == ".git" || path.filename() == "node_modules" || exists(path / "CMakeCache.txt"))
        entry.disable_recursion_pending();
    } else if (extensions.contains(path.extension())) {
      files.push_back(path);
    }
  }
  return files;
}

bool is_workflow(const std::string& yaml) { return ("\n" + yaml).find("\njobs:") != std::string::npos; }

/// The blocks of YAML on a page.
std::vector<std::string> examples_in(const std::string& page) {
  constexpr std::string_view kStart = "```yaml\n";
  std::vector<std::string> blocks;
  for (std::size_t at = page.find(kStart); at != std::string::npos; at = page.find(kStart, at)) {
    at += kStart.size();
    blocks.push_back(page.substr(at, page.find("```", at) - at));
  }
  return blocks;
}

TEST(EveryWorkflow, PassesWithActionlint) {
  int checked = 0;
  const auto check = [&](const Path& file, const std::string& yaml) {
    const ProcessResult result = run_process(
        {.arguments = {"actionlint", "-stdin-filename", file, "-"}, .folder = source_folder(), .input = yaml});
    EXPECT_EQ(result.exit_code, 0) << result.out << result.err;
    ++checked;
  };
  for (const Path& file : source_files({".yml", ".yaml"})) {
    const std::string yaml = read_file(file).value();
    if (file.parent_path().filename() == "workflows" || is_workflow(yaml)) check(file, yaml);
  }
  for (const Path& file : source_files({".md"})) {
    for (const std::string& yaml : examples_in(read_file(file).value())) {
      if (is_workflow(yaml)) check(file, yaml);
    }
  }
  EXPECT_GE(checked, 2);
}

TEST(EveryWorkflow, UsesNoActionThatRunsOnNode20) {
  const std::map<std::string, int> first_on_node24{{"actions/cache", 5},
                                                   {"actions/checkout", 5},
                                                   {"actions/download-artifact", 7},
                                                   {"actions/github-script", 8},
                                                   {"actions/upload-artifact", 6},
                                                   {"docker/bake-action", 7},
                                                   {"docker/build-push-action", 7},
                                                   {"docker/login-action", 4},
                                                   {"docker/metadata-action", 6},
                                                   {"docker/setup-buildx-action", 4},
                                                   {"docker/setup-qemu-action", 4}};
  int checked = 0;
  for (const Path& file : source_files({".yml", ".yaml", ".md"})) {
    const std::string text = read_file(file).value();
    for (const auto& [action, first] : first_on_node24) {
      const std::string start = action + "@v";
      for (std::size_t at = text.find(start); at != std::string::npos; at = text.find(start, at + 1), ++checked)
        EXPECT_GE(std::stoi(text.substr(at + start.size(), 3)), first) << action << " in " << file;
    }
  }
  EXPECT_GT(checked, 0);
}

}  // namespace
}  // namespace headroom::test
