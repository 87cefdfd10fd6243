#pragma once

#include <string>
#include <string_view>
#include <vector>

namespace headroom {

/// A pattern for paths in a build context, anchored at its root. `**` spans folders.
class PathPattern {
 public:
  explicit PathPattern(std::string_view text);

  /// Whether it matches the path or a folder above it.
  bool covers(std::string_view path) const { return match(path, false); }
  /// Whether it could cover something in this folder.
  bool reaches_into(std::string_view folder) const { return match(folder, true); }

 private:
  bool match(std::string_view path, bool or_below) const;

  std::vector<std::string> parts_;
};

/// The rules of a .dockerignore file. The last that matches decides.
class IgnoreRules {
 public:
  explicit IgnoreRules(std::string_view saved = {});

  bool ignores(std::string_view path) const;
  /// Whether a `!` rule could bring back something in an ignored folder.
  bool may_keep_below(std::string_view folder) const;

 private:
  struct Rule {
    PathPattern pattern;
    bool keeps = false;
  };

  std::vector<Rule> rules_;
};

}  // namespace headroom
