#include "core/sources/toolchain/source.h"

#include <algorithm>

#include "base/text.h"
#include "base/toml.h"
#include "core/sources/pattern.h"
#include "core/sources/toolchain/hosted_runner.h"
#include "os/mounts.h"
#include "os/processes.h"

namespace headroom {
namespace {

/// Programs lie near the top, and a whole toolchain would take as long to walk as to delete.
constexpr int kLevelsOfPrograms = 4;

/// The first read of a file that is as it was installed sets its access time, also under `relatime`.
bool was_read_since(TimePoint start, const Folder& top) {
  bool read = false;
  const auto visit = [&](const Folder::Entry& entry) {
    const TimePoint accessed{std::chrono::seconds{entry.status.st_atim.tv_sec} +
                             Duration{entry.status.st_atim.tv_nsec}};
    read = read || (S_ISREG(entry.status.st_mode) && accessed > std::max(start, changed_at(entry.status)));
    if (entry.depth + 1 < kLevelsOfPrograms) entry.enter();
  };
  top.walk({visit, [&](const Folder&, const std::string&) { return read; }});
  return read;
}

/// A setup action puts a version from the tool cache on the PATH of later steps, and need not read any of its files.
/// The cache's entry may be a link to the toolchain.
bool is_set_up(const Path& toolchain) {
  return std::ranges::any_of(running_processes(), [&](const RunningProcess& process) {
    const std::string folders = process.variable("PATH").value_or("");
    return std::ranges::any_of(split(folders, ':'), [&](const Path& folder) {
      return lies_in(folder, "/opt/hostedtoolcache") && lies_in(real_path(folder), toolchain);
    });
  });
}

void read_table(const TomlTable& table, SourceConfig& source) {
  table.allow_only({"kind", "name"});
  const std::optional<std::string> name = table.parsed("name", parse_toolchain_name);
  if (!name) throw table.error("name", "missing from this [[source]]", Hint{"add a line like name = \"android\""});
  source.path = *name;
}

std::vector<std::shared_ptr<Source>> open_places(const SourceConfig& config) {
  std::vector<std::shared_ptr<Source>> sources;
  for (const Toolchain& toolchain : toolchains()) {
    if (toolchain.name == config.path) sources.push_back(std::make_shared<ToolchainSource>(toolchain));
  }
  return sources;
}

}  // namespace

const SourceKind kToolchainKind{"toolchain", SourceKind::Role::scratch, read_table, open_places};

ToolchainSource::ToolchainSource(const Toolchain& toolchain)
    : DirectorySource{{.path = std::string{toolchain.pattern}, .during_jobs = true}}, toolchain_{toolchain} {}

Survey ToolchainSource::survey(Purpose purpose) {
  // A job that never runs short must not pay for measuring a million files.
  if (purpose == Purpose::catch_up)
    return {.listing = {.roots = {expand_pattern(std::string{toolchain_.pattern}).root}}};
  Survey survey = DirectorySource::survey(purpose);
  if (const std::optional<std::string> why = why_no_runner_image())
    survey.problem = *why + "; name such folders in a source of the kind \"directory\"";
  for (Layer& layer : survey.listing.layers) layer.owner = "toolchains";
  for (Item& item : survey.listing.items) item.names.emplace_back(toolchain_.name);
  return survey;
}

void ToolchainSource::examine(const Folder& root, const std::string& path, Item& item) const {
  if (was_used_meanwhile(root, path, item)) item.hold = in_use("it was used since this machine started");
}

bool ToolchainSource::was_used_meanwhile(const Folder& parent, const std::string& name, const Item& /*item*/) const {
  const std::optional<Folder> top = parent.child(name);
  return top && (was_read_since(machine_started(), *top) || is_set_up(top->path()));
}

}  // namespace headroom
