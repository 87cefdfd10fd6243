#include "core/sources/directory/busy_runners.h"

#include <fmt/core.h>

#include "base/error.h"
#include "base/folder.h"
#include "base/json.h"
#include "base/text.h"

// A runner starts HOME/bin/Runner.Worker for each job. HOME/.runner names the work folder, which holds a folder for
// each repository, and the runner's own, whose names start with an underscore. As a job starts, the worker rewrites
// _PipelineMapping/OWNER/REPOSITORY/PipelineFolder.json, which names that job's folder.

namespace headroom {
namespace {

/// The paths of a runner in a container mean something only from its own root.
std::optional<Folder> open_as(const RunningProcess& worker, const Path& path) {
  return Folder::open(worker.entry("root") / path.relative_path());
}

/// Empty if the file or the member is missing or malformed.
std::string setting(const Folder& folder, const std::string& file, std::string_view key) {
  try {
    return Json::parse(normalize_text(folder.read(file, mib(1)).value_or("")), file)[key].string();
  } catch (const Error&) {
    return {};
  }
}

/// Empty until the worker has recorded it.
std::vector<std::string> workspaces_of_job(const Folder& work, TimePoint started) {
  std::vector<std::string> workspaces;
  for (const std::string& owner : work.names("_PipelineMapping")) {
    for (const std::string& repository : work.names("_PipelineMapping/" + owner)) {
      const std::string file = fmt::format("_PipelineMapping/{}/{}/PipelineFolder.json", owner, repository);
      const std::optional<struct stat> status = work.stat(file);
      if (!status || modified_at(*status) < started) continue;
      workspaces.push_back(setting(work, file, "pipelineDirectory"));
      if (workspaces.back().empty()) return {};
    }
  }
  return workspaces;
}

std::vector<Path> folders_of_job(const RunningProcess& worker, const Path& home) {
  const std::optional<Folder> opened = open_as(worker, home);
  const std::string named = opened ? setting(*opened, ".runner", "workFolder") : "";
  const Path work = home / (named.empty() ? "_work" : named);

  std::vector<Path> folders;
  if (const std::optional<Folder> folder = open_as(worker, work)) {
    for (const std::string& workspace : workspaces_of_job(*folder, time_of_tick(worker.start)))
      folders.push_back(work / workspace);
    if (folders.empty()) folders.push_back(work);
    for (const std::string& name : folder->names()) {
      if (name.starts_with('_')) folders.push_back(work / name);
    }
  }
  for (const char* key : {"RUNNER_TOOL_CACHE", "RUNNER_TOOLSDIRECTORY", "AGENT_TOOLSDIRECTORY"}) {
    if (const std::string tools = worker.variable(key).value_or(""); tools.starts_with('/'))
      folders.emplace_back(tools);
  }
  return folders;
}

/// Without the symlinks by which operators move a work folder to another disk.
Path real_path_for(const RunningProcess& worker, const Path& path) {
  const std::optional<Folder> folder = open_as(worker, path);
  std::error_code problem;
  const Path real =
      folder ? std::filesystem::read_symlink(fmt::format("/proc/self/fd/{}", folder->fd()), problem) : path;
  return real.is_absolute() ? real : path;
}

}  // namespace

BusyRunners::BusyRunners(const std::vector<RunningProcess>& processes) : own_mounts_{MountTable::own()} {
  for (const RunningProcess& worker : processes) {
    if (worker.name != "Runner.Worker") continue;
    const Path home = Path{worker.link("exe")}.parent_path().parent_path();
    if (home.empty()) continue;
    const MountTable mounts{worker.read("mountinfo")};
    for (const Path& folder : folders_of_job(worker, home)) {
      const Path real = real_path_for(worker, folder);
      needs_.push_back({mounts.locate(real), home});
      for (const Mount& mount : mounts.all()) {
        if (lies_in(mount.point, real)) needs_.push_back({mounts.locate(mount.point), home});
      }
    }
  }
}

std::optional<std::string> BusyRunners::runner_needing(const Path& path) const {
  const std::string place = own_mounts_.locate(path);
  for (const Need& need : needs_) {
    if (lies_in(place, need.place) || lies_in(need.place, place)) return need.runner;
  }
  return std::nullopt;
}

}  // namespace headroom
