#pragma once

#include <fmt/core.h>

#include <algorithm>
#include <map>
#include <memory>
#include <set>

#include "base/process.h"
#include "base/text.h"
#include "core/planner/steps/build_graph.h"
#include "oci/path_pattern.h"

/// What the commits of a Git repository would have had built. Nothing is checked out, and nothing is run but Git.
namespace headroom::test {

/// One Dockerfile at one commit.
struct CommitBuild {
  std::shared_ptr<const BuildGraph> graph;
  std::vector<std::string> keys;   ///< For each step: the same wherever a builder would find it in its cache.
  std::vector<std::size_t> files;  ///< For each step: how many it reads from the context.

  /// Empty for `FROM scratch`.
  std::string key_of(const RootFs& root) const {
    return root.last_step ? keys[*root.last_step] : root.image ? graph->images[*root.image].image.string() : "";
  }
  std::string key() const { return key_of(graph->result); }
};

class CommitHistory {
 public:
  /// The last commit of some that were made together.
  struct Push {
    std::string commit;
    TimePoint time;
    std::string base;  ///< The commit before on the default branch, or the one from which a pull request forks.
  };
  using Builds = std::map<std::string, CommitBuild>;  ///< By the Dockerfile's path.

  explicit CommitHistory(Path git_folder) : folder_{std::move(git_folder)} {}

  /// The last pushes to the default branch, which ends at `head`, and to `refs/pull/*/head`. Oldest first.
  std::vector<Push> pushes(const std::string& head, std::size_t most, Duration longest) const {
    const TimePoint end = from_seconds(trim(git({"log", "-1", "--format=%ct", head})));
    std::vector<Push> found = commits({"--first-parent", head}, end - longest, end);
    const std::size_t on_default_branch = found.size();
    std::ranges::copy(commits({"--glob=refs/pull/*/head", "^" + head}, end - longest, end), std::back_inserter(found));

    std::map<std::string, TimePoint> followed;
    for (std::size_t i = on_default_branch; i < found.size(); ++i)
      followed[std::exchange(found[i].base, {})] = found[i].time;
    std::erase_if(found, [&](const Push& push) {
      return push.base.empty() && followed.contains(push.commit) &&
             followed[push.commit] - push.time < std::chrono::minutes{1};
    });
    std::ranges::stable_sort(found, {}, &Push::time);
    found.erase(found.begin(), found.end() - static_cast<std::ptrdiff_t>(std::min(most, found.size())));
    for (Push& push : found) {
      if (push.base.empty()) push.base = trim(run_git({"merge-base", push.commit, head}).out);
    }
    std::erase_if(found, [](const Push& push) { return push.base.empty(); });  // It shares no history.
    return found;
  }

  /// Leaves out the Dockerfiles that a builder would refuse.
  const Builds& builds_at(const std::string& commit) {
    const auto [known, added] = builds_.try_emplace(commit);
    if (!added) return known->second;
    const std::string listing = git({"ls-tree", "-r", "-t", "-z", commit});
    Tree tree;
    for (const std::string_view line : split(listing, '\0')) {
      const std::size_t tab = line.find('\t');
      const std::size_t id = line.rfind(' ', tab) + 1;
      tree.push_back({line.substr(tab + 1), line.substr(id, tab - id)});
    }
    std::ranges::sort(tree, {}, &Entry::path);
    for (const Entry& entry : tree) {
      if (!is_dockerfile(entry.path)) continue;
      if (const std::shared_ptr<const BuildGraph> graph = graph_of(entry))
        known->second[std::string{entry.path}] = build_of(graph, tree, context_of(*graph, tree, entry.path));
    }
    return known->second;
  }

 private:
  /// A file or a folder.
  struct Entry {
    std::string_view path;
    std::string_view id;
  };
  using Tree = std::vector<Entry>;

  ProcessResult run_git(std::vector<std::string> arguments) const {
    arguments.insert(arguments.begin(), {"git", "--git-dir", folder_});
    return run_process({.arguments = std::move(arguments), .timeout = std::chrono::minutes{10}});
  }

  std::string git(const std::vector<std::string>& arguments) const {
    ProcessResult result = run_git(arguments);
    if (result.exit_code == 0) return std::move(result.out);
    throw Error{ErrorKind::usage, fmt::format("git {} failed: {}", arguments.front(), trim(result.err))};
  }

  static TimePoint from_seconds(std::string_view text) {
    return TimePoint{std::chrono::seconds{parse_unsigned(text).value()}};
  }

  /// With the first parent as `base`.
  std::vector<Push> commits(std::vector<std::string> range, TimePoint from, TimePoint to) const {
    range.insert(range.begin(), {"log", "--reverse", "--format=%H %ct %P", "--since=" + to_rfc3339(from)});
    const std::string text = git(range);
    std::vector<Push> found;
    for (const std::string_view line : split(text, '\n')) {
      const std::vector<std::string_view> words = split(line, ' ');
      if (words.size() > 2 && from_seconds(words[1]) <= to)
        found.push_back({std::string{words[0]}, from_seconds(words[1]), std::string{words[2]}});
    }
    return found;
  }

  static bool is_dockerfile(std::string_view path) {
    const std::string_view name = path.substr(path.rfind('/') + 1);
    return name.starts_with("Dockerfile") || name.starts_with("Containerfile") || name.ends_with(".Dockerfile") ||
           name.ends_with(".dockerfile");
  }

  /// The values that a pipeline passes are not known. A base is then named after the argument and the file's ending,
  /// as in Dockerfile.cuda. Any other argument matches every file.
  static Variables missing_arguments(const Dockerfile& file) {
    Variables missing;
    const auto add = [&](const Instruction& instruction, bool global) {
      for (const std::string& name : quoted_words(instruction.arguments, file.escape)) {
        if (name.find('=') != std::string::npos || name.starts_with("TARGET") || name.starts_with("BUILD")) continue;
        const auto sets = [&](const Instruction& other) { return other.arguments.starts_with(name + "="); };
        if (std::ranges::any_of(file.global_args, sets)) continue;
        missing.try_emplace(name, global ? to_lower(name + Path{file.name}.extension().native()) : "*");
      }
    };
    for (const Instruction& instruction : file.global_args) add(instruction, true);
    for (const Stage& stage : file.stages) {
      for (const Instruction& instruction : stage.instructions) {
        if (instruction.keyword == "ARG") add(instruction, false);
      }
    }
    return missing;
  }

  std::shared_ptr<const BuildGraph> graph_of(const Entry& entry) {
    const auto [known, added] = graphs_.try_emplace(fmt::format("{} {}", entry.id, entry.path));
    if (!added) return known->second;
    try {
      Target target{.file =
                        Dockerfile::parse(git({"cat-file", "blob", std::string{entry.id}}), std::string{entry.path})};
      target.spec.args = missing_arguments(target.file);
      const Platform platform = Platform::parse("linux/amd64");
      known->second = std::make_shared<BuildGraph>(
          make_build_graph(target, {}, platform, platform, [](const ImageUse&) { return nullptr; }));
    } catch (const Error& error) {
      if (error.kind() != ErrorKind::usage) throw;
    }
    return known->second;
  }

  /// The entries whose paths begin with `start`.
  static std::span<const Entry> starting_with(const Tree& tree, const std::string& start) {
    return {std::ranges::lower_bound(tree, start, {}, &Entry::path),
            std::ranges::lower_bound(tree, start + '\xff', {}, &Entry::path)};
  }

  /// What a source of COPY names. `context` is empty or ends in a slash.
  std::vector<Entry> named_by(const std::string& source, const Tree& tree, const std::string& context) {
    std::string cleaned = Path{"/" + source}.lexically_normal().native().substr(1);
    if (cleaned.ends_with('/')) cleaned.pop_back();
    if (cleaned.empty()) cleaned = "*";
    const std::size_t wildcard = cleaned.find_first_of("*?[");
    const std::span<const Entry> near = starting_with(tree, context + cleaned.substr(0, wildcard));
    if (wildcard == std::string::npos) {
      return !near.empty() && near[0].path == context + cleaned ? std::vector{near[0]} : std::vector<Entry>{};
    }
    if (!patterns_.contains(cleaned)) patterns_.emplace(cleaned, PathPattern::of_source(cleaned));
    const auto depth = std::ranges::count(context + cleaned, '/');
    std::vector<Entry> named;
    std::ranges::copy_if(near, std::back_inserter(named), [&](const Entry& entry) {
      return std::ranges::count(entry.path, '/') == depth &&
             patterns_.at(cleaned).matches(entry.path.substr(context.size()));
    });
    return named;
  }

  /// The nearest folder at or above the Dockerfile that has the most of what it copies.
  std::string context_of(const BuildGraph& graph, const Tree& tree, std::string_view path) {
    std::string best;
    int most = -1;
    for (Path folder{path}; !folder.empty();) {
      folder = folder.parent_path();
      const std::string context = folder.empty() ? "" : folder.native() + "/";
      int found = 0;
      for (const Step& step : graph.steps) {
        for (const LocalFiles& files : step.files) {
          for (const std::string& source : files.patterns) found += named_by(source, tree, context).empty() ? 0 : 1;
        }
      }
      if (found > most) std::tie(best, most) = std::pair{context, found};
    }
    return best;
  }

  CommitBuild build_of(const std::shared_ptr<const BuildGraph>& graph, const Tree& tree, const std::string& context) {
    CommitBuild build{graph};
    for (const Step& step : graph->steps) {
      std::string inputs = step.key + build.key_of(step.on);
      for (const RootFs& input : step.inputs) inputs += build.key_of(input);
      std::size_t count = 0;
      for (const LocalFiles& files : step.files) {
        for (const std::string& source : files.patterns) {
          for (const Entry& entry : named_by(source, tree, context)) {
            inputs += entry.id;
            count += 1 + starting_with(tree, std::string{entry.path} + "/").size();
          }
        }
      }
      build.keys.emplace_back(Digest::of(inputs).hex().substr(0, 15));
      build.files.push_back(count);
    }
    return build;
  }

  Path folder_;
  std::map<std::string, Builds> builds_;                             ///< By commit.
  std::map<std::string, std::shared_ptr<const BuildGraph>> graphs_;  ///< Null for one that is refused.
  std::map<std::string, PathPattern> patterns_;
};

}  // namespace headroom::test
