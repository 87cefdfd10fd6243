#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "oci/path_pattern.h"

namespace headroom {

/// The rules of a .dockerignore file, or of `--exclude`. The last that applies decides.
class IgnoreRules {
 public:
  struct Verdict {
    bool left_out = false;
    std::vector<bool> applying;  ///< By rule. They apply to all below the path too.
  };

  explicit IgnoreRules(const std::vector<std::string>& rules = {});
  /// Throws a usage error that names the line.
  static IgnoreRules parse(std::string_view saved, const std::string& file_name);

  /// `folder` is the verdict on the folder that holds the path, or empty at the top.
  Verdict judge(std::string_view path, const Verdict& folder) const;
  /// Whether a `!` rule could bring back something in a folder that is left out.
  bool may_keep_below(std::string_view folder) const;

 private:
  struct Rule {
    PathPattern pattern;
    bool keeps = false;
  };

  void add(std::string_view rule);

  std::vector<Rule> rules_;
};

}  // namespace headroom
