#pragma once

#include <map>
#include <span>
#include <string>
#include <vector>

#include "oci/expansion.h"

namespace headroom {

/// The options of pip or uv, by their long names without dashes. Later ones win, so add the weakest source first.
class InstallerOptions {
 public:
  void add(const std::string& name, const std::string& value);
  /// From a command line, or a line of a requirements file. Returns the other words.
  std::vector<std::string> add_words(std::span<const std::string> words);
  /// One setting can hold a list.
  void add_setting(std::string name, const std::string& values);
  /// `PIP_NO_DEPS=1` is `--no-deps`, for the prefix "PIP_".
  void add_variables(const Variables& variables, const std::string& prefix);
  void add_pip_conf(const std::string& text);

  std::vector<std::string> all(const std::string& name) const;
  /// The last value, or else empty.
  std::string value(const std::string& name) const;
  bool is_on(const std::string& name) const;
  /// Gives the values, and forgets them.
  std::vector<std::string> take(const std::string& name);

 private:
  std::map<std::string, std::vector<std::string>> values_;
};

}  // namespace headroom
