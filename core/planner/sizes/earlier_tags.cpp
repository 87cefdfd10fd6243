#include "core/planner/sizes/earlier_tags.h"

#include <re2/re2.h>

#include <algorithm>
#include <cstring>

#include "base/error.h"
#include "base/process.h"
#include "base/text.h"

namespace headroom {
namespace {

/// Each costs a pull of its manifest, which quotas count.
constexpr std::size_t kMostCandidates = 4;

/// The whole or shortened commit in a tag, or nothing.
std::string commit_in(const std::string& tag) {
  static const RE2 hash{R"((?:^|[-_.]|\bg)([0-9a-f]{7,40})(?:$|[-_.]))"};
  std::string commit;
  RE2::PartialMatch(tag, hash, &commit);
  return commit;
}

/// What is left without its commit and numbers: "v#-cuda" of "v1.10.2-cuda".
std::string shape_of(std::string tag) {
  static const RE2 number{R"([0-9a-f]{7,40}|\d+(?:\.\d+)*(?:-?(?:rc|alpha|beta)\.?\d*)?)"};
  RE2::GlobalReplace(&tag, number, "#");
  return tag;
}

bool comes_before(const std::string& a, const std::string& b) { return ::strverscmp(a.c_str(), b.c_str()) < 0; }

}  // namespace

std::vector<std::string> earlier_commits(const Path& folder) try {
  const ProcessResult log =
      run_process({.arguments = {"git", "-C", folder, "log", "--pretty=raw", "--no-show-signature", "--max-count=200"},
                   .timeout = std::chrono::seconds{5}});
  std::vector<std::string> commits;
  for (const std::string_view line : split(log.out, '\n')) {
    if (line.starts_with("parent ")) commits.emplace_back(line.substr(7));
  }
  return commits;
} catch (const Error&) {
  return {};
}

std::vector<std::string> likely_predecessors(const std::string& own, const std::vector<std::string>& tags,
                                             const std::vector<std::string>& commits) {
  // Other shapes are other variants, caches and signatures.
  std::vector<std::string> alike;
  const std::string shape = shape_of(own);
  std::ranges::copy_if(tags, std::back_inserter(alike), [&](const std::string& tag) { return shape_of(tag) == shape; });
  std::vector<std::string> hashes;
  std::ranges::transform(alike, std::back_inserter(hashes), commit_in);
  for (const std::string& commit : commits) {
    const auto names_it = [&](const std::string& hash) { return !hash.empty() && commit.starts_with(hash); };
    if (const auto found = std::ranges::find_if(hashes, names_it); found != hashes.end())
      return {alike[found - hashes.begin()]};
  }
  std::ranges::sort(alike, comes_before);
  const bool is_ordered = commit_in(own).find_first_of("abcdef") == std::string::npos;
  const auto later = std::ranges::lower_bound(alike, own, comes_before);
  if (is_ordered && !alike.empty()) return {later == alike.begin() ? *later : later[-1]};
  std::vector<std::string> candidates;
  for (const char* branch : {"main", "master", "edge"}) {
    if (std::ranges::count(tags, branch) > 0) candidates.emplace_back(branch);
  }
  candidates.insert(candidates.end(), alike.begin(), alike.end());
  candidates.resize(std::min(candidates.size(), kMostCandidates));
  return candidates;
}

}  // namespace headroom
