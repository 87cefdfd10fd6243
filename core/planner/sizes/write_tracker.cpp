#include "core/planner/sizes/write_tracker.h"

#include <fmt/core.h>
#include <re2/re2.h>

#include <algorithm>
#include <utility>

#include "base/text.h"
#include "base/word_list.h"
#include "core/planner/sizes/assumptions.h"
#include "core/planner/sizes/python_sizes.h"
#include "core/planner/steps/copied_files.h"
#include "os/mounts.h"

namespace headroom {
namespace {

/// A copy that is smaller is not worth a warning.
constexpr Bytes kWorthAvoiding = mib(10);

/// Anything from nothing to all of it.
Estimate up_to(const Estimate& size) { return {.high = size.high, .evidence = Evidence::assumed}; }

/// The trees whose owners or modes a command changes.
std::vector<Path> trees_changed_by(const ShellCommand& command) {
  static const RE2 recursive{"--recursive|-[a-zA-Z]*R[a-zA-Z]*"};
  static const RE2 option{"--.*|-[cfhvHLPR]+"};  // `chmod -w` has a mode.
  const std::string program = command.program();
  const auto is_recursive = [](const std::string& word) { return RE2::FullMatch(word, recursive); };
  if ((program != "chown" && program != "chgrp" && program != "chmod") ||
      std::ranges::none_of(command.words, is_recursive))
    return {};
  std::vector<Path> trees;
  bool has_setting = false;
  for (const std::string& word : std::span{command.words}.subspan(1)) {
    has_setting |= word.starts_with("--reference");
    if (RE2::FullMatch(word, option) || !std::exchange(has_setting, true)) continue;
    const std::size_t open = word.find_first_of("*?[$`");
    trees.push_back(
        path_in(command.folder, open == std::string::npos ? word : word.substr(0, word.rfind('/', open) + 1)));
  }
  return trees;
}

/// Whether it is a command of pip or uv that installs nothing.
bool only_tidies(const ShellCommand& command) {
  static const RE2 verbs{"^(?:uv |pip )+(?:cache|config|list|check|freeze|show|uninstall|--version|-V)(?: |$)"};
  return RE2::PartialMatch(join(installer_words(command), " "), verbs);
}

}  // namespace

std::optional<FilesLeft> WriteTracker::part_in(std::size_t step, const FilesLeft& written, const Path& folder) const {
  if (lies_in(written.place, folder)) return written;
  const Step& writer = graph_.steps[step];
  const bool is_named =
      noted_[step].place_is_guess && folder != "/" && writer.text.find(" " + folder.native()) != std::string::npos;
  if (is_named && command_kind(writer.text) != CommandKind::trivial)
    return FilesLeft{folder, written.unpacked, written.compressed};
  if (!lies_in(folder, written.place)) return std::nullopt;
  if (writer.kind != Step::Kind::copy || writer.files.empty() || writer.unpacks_archives) {
    // A distribution's packages keep to its own folders.
    const bool is_systems = is_among(std::next(folder.begin())->native(), "usr var opt etc lib");
    if (uses_system_installer(writer.text) && !is_systems) return std::nullopt;
    return FilesLeft{folder, up_to(written.unpacked), up_to(written.compressed)};
  }
  const ContextSize& part = contexts_.measure({copied_into(writer.files.front(), folder)});
  return FilesLeft{folder, Estimate::exactly(part.on_disk),
                   Estimate::around({part.compressed}, 1.15, Evidence::sampled)};
}

StepWrites WriteTracker::written_in(const RootFs& root, const std::vector<Path>& folders) const {
  StepWrites found;
  Bytes most_guessed;
  for (const std::size_t step : graph_.steps_of(root)) {
    for (const FilesLeft& written : noted_[step].added) {
      for (const Path& folder : folders) {
        const std::optional<FilesLeft> part = part_in(step, written, folder);
        if (!part) continue;
        found.added.push_back(*part);
        const Bytes guessed = part->unpacked.high.bytes - part->unpacked.firm.bytes;
        if (guessed > most_guessed) found.derived_from = graph_.steps[step].place;
        most_guessed = std::max(most_guessed, guessed);
        if (part->place == written.place) break;
      }
    }
  }
  return found;
}

std::optional<StepWrites> WriteTracker::rewrites_of(const ShellCommand& command, const Step& step) const {
  const StepWrites below = written_in(step.on, trees_changed_by(command));
  StepWrites writes{.rewritten = below.total(), .derived_from = below.derived_from};
  const Bytes size = writes.rewritten.unpacked.expected.bytes;
  // Otherwise the tree is new, or the base's.
  if (writes.rewritten.unpacked.high.bytes < mib(1)) return std::nullopt;
  writes.origins.push_back(command.program() + " -R copies what earlier steps made");
  if (size < kWorthAvoiding) return writes;
  writes.warnings.push_back(fmt::format(
      "{}: {} -R copies about {} into a new layer; use COPY --{}, or run it in the RUN that makes those files",
      step.place, command.program(), to_string(size), command.program() == "chmod" ? "chmod" : "chown"));
  return writes;
}

std::optional<StepWrites> WriteTracker::work_out_run(std::size_t index, Bytes base) {
  const Step& step = graph_.steps[index];
  const std::vector<PythonSteps::Found>& installs = python_.installs_of(index);
  std::optional<StepWrites> all;
  std::vector<std::string> others;
  for (std::size_t i = 0; i < step.commands.size(); ++i) {
    const ShellCommand& command = step.commands[i];
    const auto install = std::ranges::find(installs, i, &PythonSteps::Found::command);
    std::optional<StepWrites> writes = install != installs.end() ? writes_of_install(*install, step, base)
                                       : !trees_changed_by(command).empty()
                                           ? rewrites_of(command, step)
                                           : writes_of_new_environment(command, python_.python_of(step));
    // A file is copied once, however often it is changed.
    if (all && writes && all->rewritten.unpacked.high == writes->rewritten.unpacked.high &&
        !all->rewritten.unpacked.high.empty())
      continue;
    if (writes && !all) all.emplace();
    if (writes) *all += *writes;
    if (writes || only_tidies(command) || !trees_changed_by(command).empty()) continue;
    // `xargs pip` installs, and `rm -r .cache/pip` does not.
    static const RE2 starts_another{"xargs|timeout|nice|sh|bash|python.*"};
    others.push_back(RE2::FullMatch(command.program(), starts_another) ? join(command.words, " ") : command.program());
  }
  const CommandKind kind = command_kind("RUN " + join(others, "; "));
  if (!all || kind == CommandKind::trivial) return all;
  all->added.push_back({step.folder, assumed_size(kind), compressed_from(assumed_size(kind))});
  all->origins.push_back(fmt::format("a guess for the rest, as {}", assumption_about(kind)));
  all->derived_from.clear();
  return all;
}

std::optional<StepWrites> WriteTracker::work_out_copy(const Step& step) const {
  if (step.inputs.empty() || step.downloads) return std::nullopt;
  StepWrites all{.origins = {"what its source stage has there"}};
  for (const Path& source : step.sources) {
    StepWrites part = written_in(step.inputs.front(), {source});
    const Estimate size = part.total().unpacked;
    if (size.expected.empty() || (size.evidence == Evidence::assumed && size.firm.empty())) return std::nullopt;
    for (FilesLeft& written : part.added)
      written.place = path_in(step.folder, written.place.lexically_relative(source));
    all += part;
  }
  return all;
}

std::optional<StepWrites> WriteTracker::work_out(std::size_t index, Bytes base) {
  return graph_.steps[index].kind == Step::Kind::run ? work_out_run(index, base) : work_out_copy(graph_.steps[index]);
}

void WriteTracker::note(const StepWrites& writes) { noted_.push_back({writes.added}); }

void WriteTracker::note(const Estimate& unpacked, const Estimate& compressed) {
  const Step& step = graph_.steps[noted_.size()];
  const std::vector<Path> destinations = python_.destinations_of(noted_.size());
  const bool rewrites = std::ranges::any_of(
      step.commands, [](const ShellCommand& command) { return !trees_changed_by(command).empty(); });
  // A command is taken to write in its working folder, or in a folder that it names.
  const Path place = !destinations.empty() ? destinations.back() : uses_system_installer(step.text) ? "/" : step.folder;
  Noted& noted = noted_.emplace_back(Noted{.place_is_guess = step.kind == Step::Kind::run && destinations.empty()});
  if (step.kind == Step::Kind::folder || (rewrites && command_kind(step.text) != CommandKind::installs)) return;
  noted.added.push_back({place, unpacked, compressed});
}

}  // namespace headroom
