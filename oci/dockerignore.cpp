#include "oci/dockerignore.h"

#include <algorithm>

#include "base/text.h"

namespace headroom {

PathPattern::PathPattern(std::string_view text) {
  for (const std::string_view part : split(text, '/')) {
    if (part == "..") {
      if (!parts_.empty()) parts_.pop_back();
    } else if (part.starts_with("**") && part.size() > 2) {
      parts_.emplace_back("**");  // `**.log` is a file at any depth.
      parts_.emplace_back(part.substr(1));
    } else if (part != ".") {
      parts_.emplace_back(part);
    }
  }
}

bool PathPattern::match(std::string_view path, bool or_below) const {
  // live[i]: the names so far can be matched by the first i parts.
  std::vector<bool> live(parts_.size() + 1);
  live[0] = true;
  for (const std::string_view name : split(path, '/')) {
    std::vector<bool> next(live.size());
    for (std::size_t i = 0; i < parts_.size(); ++i) {
      if (!live[i]) continue;
      if (parts_[i] == "**") {
        next[i] = next[i + 1] = true;
        if (i + 1 < parts_.size()) live[i + 1] = true;
      } else if (matches_pattern(parts_[i], std::string{name})) {
        next[i + 1] = true;
      }
    }
    if (live.back() || next.back()) return true;
    live = std::move(next);
  }
  return live.back() || (or_below && std::find(live.begin(), live.end(), true) != live.end());
}

IgnoreRules::IgnoreRules(std::string_view saved) {
  const std::string text = normalize_text(saved);
  for (const std::string_view line : split(text, '\n')) {
    const bool keeps = trim(line).starts_with('!');
    const std::string_view pattern = trim(trim(line).substr(keeps ? 1 : 0));
    if (line.starts_with('#') || pattern.find_first_not_of("./") == std::string_view::npos) continue;
    rules_.push_back({PathPattern{pattern}, keeps});
  }
}

bool IgnoreRules::ignores(std::string_view path) const {
  const auto last =
      std::find_if(rules_.rbegin(), rules_.rend(), [&](const Rule& rule) { return rule.pattern.covers(path); });
  return last != rules_.rend() && !last->keeps;
}

bool IgnoreRules::may_keep_below(std::string_view folder) const {
  return std::ranges::any_of(rules_, [&](const Rule& rule) { return rule.keeps && rule.pattern.reaches_into(folder); });
}

}  // namespace headroom
