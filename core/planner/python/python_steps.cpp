#include "core/planner/python/python_steps.h"

#include <re2/re2.h>

#include <algorithm>

#include "base/text.h"
#include "core/planner/steps/copied_files.h"

namespace headroom {
namespace {

/// A base's name and history, in which it tells what it is.
std::string description_of(const ImageUse& use, const Lookup& base) {
  std::string text = use.image.string();
  for (const ImageConfig::Step& step : base.config.history) text += "\n" + step.created_by;
  return text;
}

/// The Python that a release of Debian or Ubuntu has, by its name in an image's.
std::optional<int> minor_of_distribution(const std::string& image) {
  for (const auto& [names, minor] : {std::pair{"bullseye|debian:11", 9},
                                     {"bookworm|debian:12", 11},
                                     {"trixie|debian:13", 13},
                                     {"focal|ubuntu:?20\\.04", 8},
                                     {"jammy|ubuntu:?22\\.04", 10},
                                     {"noble|ubuntu:?24\\.04", 12}}) {
    if (RE2::PartialMatch(image, RE2{names})) return minor;
  }
  return std::nullopt;
}

bool runs_pip(const ShellCommand& command) {
  const std::vector<std::string> words = installer_words(command);
  return (!words.empty() && words.front() == "pip") ||
         (command.program().starts_with("python") && std::ranges::count(command.words, "venv") > 0);
}

/// Takes in `pip config set global.index-url URL`.
void note_setting(const ShellCommand& command, InstallerOptions& config) {
  const std::vector<std::string> words = installer_words(command);
  const auto set = std::ranges::find(words, "set");
  if (std::ranges::count(words, "config") > 0 && words.end() - set == 3)
    config.add_setting(set[1].substr(set[1].find('.') + 1), set[2]);
}

}  // namespace

Interpreter PythonSteps::python_of(const Step& step) const {
  static const RE2 stated{R"((?m)^PYTHON_VERSION=3\.(\d{1,2})\b)", RE2::Latin1};
  static const RE2 named{R"((?:python[:-]?|py)3\.?(\d{1,2})\b)"};
  static const RE2 alpine{R"(alpine|\bapk add\b)", RE2::Latin1};
  Interpreter python{.platform = step.platform};
  if (!step.on.image) return python;
  const ImageUse& use = graph_.images[*step.on.image];
  const Lookup& base = *bases_[*step.on.image];
  python.musl = RE2::PartialMatch(description_of(use, base), alpine);
  const bool is_official = RE2::PartialMatch(join(base.config.environment, "\n"), stated, &python.minor);
  python.lacks_bytecode = is_official && std::ranges::none_of(graph_.steps_of(step.on), [&](std::size_t i) {
                            return std::ranges::any_of(graph_.steps[i].commands, runs_pip);
                          });
  if (!is_official && !RE2::PartialMatch(use.image.string(), named, &python.minor))
    python.minor = minor_of_distribution(use.image.string()).value_or(python.minor);
  return python;
}

bool PythonSteps::may_hide_index(const Step& step) const {
  static const RE2 in_base{R"(pip\.conf|pip[\d.]* config|uv\.toml)", RE2::Latin1};
  static const RE2 in_step{R"(pip\.conf|uv\.toml)", RE2::Latin1};
  if (step.has_secret || RE2::PartialMatch(step.text, in_step)) return true;
  const auto writes_settings = [&](std::size_t i) {
    return graph_.steps[i].files.empty() && RE2::PartialMatch(graph_.steps[i].text, in_step);
  };
  if (std::ranges::any_of(graph_.steps_of(step.on), writes_settings)) return true;
  if (!step.on.image) return false;
  const Lookup& base = *bases_[*step.on.image];
  return base.status != Lookup::Status::found ||
         RE2::PartialMatch(description_of(graph_.images[*step.on.image], base), in_base);
}

std::vector<PythonSteps::Found> PythonSteps::read(std::size_t index, bool* read_files) const {
  const Step& step = graph_.steps[index];
  if (std::ranges::all_of(step.commands, [](const ShellCommand& command) { return installer_words(command).empty(); }))
    return {};
  const FindFile find_file = [&](const Path& path) {
    std::optional<Path> file = find_copied_file(graph_, index, path);
    if (file && read_files != nullptr) *read_files = true;
    return file;
  };
  InstallSetting setting{python_of(step), find_file, {}, step.user, may_hide_index(step)};
  for (const std::size_t earlier : graph_.steps_of(step.on)) {
    if (graph_.steps[earlier].kind == Step::Kind::copy) setting.copies += graph_.steps[earlier].text + "\n";
    for (const ShellCommand& command : graph_.steps[earlier].commands) note_setting(command, setting.pip_config);
  }
  std::vector<Found> found;
  for (std::size_t i = 0; i < step.commands.size(); ++i) {
    note_setting(step.commands[i], setting.pip_config);
    if (std::optional<Install> install = read_install(step.commands[i], setting))
      found.push_back({i, std::move(*install)});
    setting.python.lacks_bytecode &= !runs_pip(step.commands[i]);
  }
  return found;
}

std::vector<Path> PythonSteps::destinations_of(std::size_t step) const {
  std::vector<Path> destinations;
  for (const Found& found : read(step)) destinations.push_back(found.install.destination);
  return destinations;
}

bool PythonSteps::reads_files(std::size_t step) const {
  bool read_files = false;
  read(step, &read_files);
  return read_files;
}

const std::vector<PythonSteps::Found>& PythonSteps::installs_of(std::size_t step) {
  if (resolved_.contains(step)) return resolved_.at(step);
  if (graph_.steps[step].commands.empty() || read(step).empty()) return resolved_[step];
  std::map<Path, Installed> installed;
  for (const std::size_t each : graph_.steps_of({.last_step = step})) {
    const auto [entry, is_new] = resolved_.try_emplace(each);
    if (is_new) entry->second = read(each);
    for (Found& found : entry->second) {
      const Installed none;
      Installed& here = installed[found.install.destination];
      if (is_new) found.resolution = resolve(found.install, found.install.only_downloads ? none : here, lookups_);
      // What one branch installs, another must install again.
      if (found.install.only_downloads || graph_.steps[each].commands[found.command].is_conditional) continue;
      for (const Resolution::Package& package : found.resolution.packages) here[package.name] = package;
    }
  }
  return resolved_.at(step);
}

}  // namespace headroom
