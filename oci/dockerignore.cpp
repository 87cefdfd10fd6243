#include "oci/dockerignore.h"

#include <fmt/core.h>

#include <algorithm>

#include "base/error.h"
#include "base/files.h"
#include "base/text.h"

namespace headroom {
namespace {

constexpr std::size_t kMostRules = 10'000;

}  // namespace

IgnoreRules::IgnoreRules(const std::vector<std::string>& rules) {
  for (const std::string& rule : rules) add(trim(rule));
}

IgnoreRules IgnoreRules::parse(std::string_view saved, const std::string& file_name) {
  const std::string text = normalize_text(saved);
  IgnoreRules rules;
  for (const std::string_view line : split(text, '\n')) {
    try {
      if (!line.starts_with('#')) rules.add(trim(line));
    } catch (const Error& error) {
      throw error.within(fmt::format("{}, line {}", file_name, 1 + std::count(text.data(), line.data(), '\n')));
    }
  }
  return rules;
}

void IgnoreRules::add(std::string_view rule) {
  if (rule == "!") throw Error{ErrorKind::usage, "no pattern follows the !", Hint{"complete the line or remove it"}};
  const bool keeps = rule.starts_with('!');
  const std::string_view pattern = trim(rule.substr(keeps ? 1 : 0));
  if (pattern.empty() || Path{pattern}.lexically_normal().native().starts_with("../")) return;
  if (rules_.size() == kMostRules) {
    throw Error{ErrorKind::usage, fmt::format("there are more rules than the limit of {}", kMostRules),
                Hint{"name folders, or use wildcards"}};
  }
  rules_.push_back({PathPattern::of_rule(pattern), keeps});
}

IgnoreRules::Verdict IgnoreRules::judge(std::string_view path, const Verdict& folder) const {
  Verdict verdict{.applying = folder.applying};
  verdict.applying.resize(rules_.size());
  for (std::size_t i = 0; i < rules_.size(); ++i) {
    // BuildKit tries a `!` rule only on what is left out so far. After `**/*.log`, `!logs` thus keeps no log.
    if (!verdict.applying[i] && (!rules_[i].keeps || verdict.left_out))
      verdict.applying[i] = rules_[i].pattern.matches(path);
    if (verdict.applying[i]) verdict.left_out = !rules_[i].keeps;
  }
  return verdict;
}

bool IgnoreRules::may_keep_below(std::string_view folder) const {
  return std::ranges::any_of(rules_, [&](const Rule& rule) { return rule.keeps && rule.pattern.reaches_into(folder); });
}

}  // namespace headroom
