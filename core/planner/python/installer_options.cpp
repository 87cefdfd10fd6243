#include "core/planner/python/installer_options.h"

#include <re2/re2.h>

#include <algorithm>
#include <utility>

#include "base/text.h"
#include "base/word_list.h"

namespace headroom {
namespace {

constexpr std::string_view kWithValue =
    "requirement constraint editable index-url extra-index-url find-links target prefix root python python-version "
    "python-platform platform implementation abi cache-dir trusted-host timeout default-timeout retries proxy cert "
    "client-cert only-binary no-binary upgrade-strategy progress-bar root-user-action config-settings src log hash "
    "use-feature use-deprecated exists-action global-option report keyring-provider resume-retries wheel-dir dest "
    "link-mode index-strategy extra group only-group no-group no-extra package no-install-package project directory "
    "override prerelease resolution exclude-newer config-file color allow-insecure-host torch-backend "
    "index upgrade-package reinstall-package python-preference build-constraint";

std::string usual_name(const std::string& name) {
  static const std::map<std::string, std::string> names{{"r", "requirement"},
                                                        {"requirements", "requirement"},
                                                        {"c", "constraint"},
                                                        {"constraints", "constraint"},
                                                        {"e", "editable"},
                                                        {"i", "index-url"},
                                                        {"default-index", "index-url"},
                                                        {"extra-index", "extra-index-url"},
                                                        {"f", "find-links"},
                                                        {"t", "target"},
                                                        {"U", "upgrade"},
                                                        {"p", "python"},
                                                        {"w", "wheel-dir"},
                                                        {"d", "dest"},
                                                        {"C", "config-settings"},
                                                        {"n", "no-cache"},
                                                        {"no-cache-dir", "no-cache"},
                                                        {"compile-bytecode", "compile"},
                                                        {"no-compile-bytecode", "no-compile"},
                                                        {"no-dependencies", "no-deps"}};
  return names.contains(name) ? names.at(name) : name;
}

bool takes_value(const std::string& name) { return is_among(usual_name(name), kWithValue); }

}  // namespace

void InstallerOptions::add(const std::string& name, const std::string& value) {
  values_[usual_name(name)].push_back(value);
}

std::vector<std::string> InstallerOptions::add_words(std::span<const std::string> words) {
  std::vector<std::string> others;
  for (; !words.empty(); words = words.subspan(1)) {
    std::string word = words.front();
    if (word.size() < 2 || !word.starts_with('-')) {
      others.push_back(word);
      continue;
    }
    const bool is_long = word.starts_with("--");
    for (; !is_long && word.size() > 2 && !takes_value(word.substr(1, 1)); word.erase(1, 1))
      add(word.substr(1, 1), "1");
    const std::size_t end = is_long ? std::min(word.find('='), word.size()) : 2;
    const std::string name = word.substr(is_long ? 2 : 1, end - (is_long ? 2 : 1));
    if (end == word.size() && takes_value(name) && words.size() > 1) {
      words = words.subspan(1);
      add(name, words.front());
    } else {
      add(name, end == word.size() ? "1" : word.substr(is_long ? end + 1 : end));
    }
  }
  return others;
}

void InstallerOptions::add_setting(std::string name, const std::string& values) {
  std::ranges::replace(name, '_', '-');
  if (name == "index") name = "index-setting";  // pip has this one for `search` alone.
  // pip reads any value of this one as "yes".
  if (name == "no-cache-dir" && !values.empty()) return add(name, "1");
  for (const std::string_view value : split(values, ' ')) add(name, std::string{value});
}

void InstallerOptions::add_variables(const Variables& variables, const std::string& prefix) {
  for (const auto& [name, value] : variables) {
    if (name.starts_with(prefix)) add_setting(to_lower(name.substr(prefix.size())), value);
  }
}

void InstallerOptions::add_pip_conf(const std::string& text) {
  static const RE2 setting{R"((?m)^([\w-]+)[ \t]*[=:](.*(?:\n[ \t]+\S.*)*))", RE2::Latin1};
  re2::StringPiece rest{text};
  std::string values;
  for (std::string name; RE2::FindAndConsume(&rest, setting, &name, &values);) {
    std::ranges::replace_if(
        values, [](char c) { return c == '\n' || c == '\t'; }, ' ');
    add_setting(name, values);
  }
}

std::vector<std::string> InstallerOptions::all(const std::string& name) const {
  return values_.contains(name) ? values_.at(name) : std::vector<std::string>{};
}

std::string InstallerOptions::value(const std::string& name) const { return all(name).empty() ? "" : all(name).back(); }

bool InstallerOptions::is_on(const std::string& name) const {
  const std::string last = to_lower(value(name));
  return !last.empty() && last != "0" && last != "false" && last != "no" && last != "off";
}

std::vector<std::string> InstallerOptions::take(const std::string& name) { return std::exchange(values_[name], {}); }

}  // namespace headroom
