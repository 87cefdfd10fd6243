#include "core/expand/services.h"

#include <fmt/core.h>

#include "base/process.h"
#include "base/text.h"
#include "core/expand/expand.h"
#include "core/sources/client_program.h"

namespace headroom {
namespace {

constexpr const char* kUnit = "headroom-expand.service";
constexpr const char* kUnitFolder = "/etc/systemd/system";
constexpr const char* kProgram = "/usr/local/libexec/headroom-expand";
constexpr const char* kAgentDropIn = "/etc/systemd/system/headroom.service.d/expand.conf";
constexpr std::string_view kEngineUnits = "docker.service containerd.service podman.service podman-restart.service";

ProcessResult try_systemctl(const std::string& verb, std::vector<std::string> units) {
  units.insert(units.begin(), {"systemctl", "--quiet", verb});
  return run_process({.arguments = std::move(units), .timeout = std::chrono::minutes{5}});
}

void systemctl(const std::string& verb, const std::vector<std::string>& units = {}) {
  checked_output(try_systemctl(verb, units), trim(fmt::format("systemctl {} {}", verb, join(units, " "))));
}

/// One word of a unit's setting. Of the characters in `doubled`, systemd reads two as one.
std::string unit_word(const Path& path, std::string_view doubled) {
  std::string word = "\"";
  for (const char c : path.native()) {
    if (c == '"' || c == '\\') word += '\\';
    word.append(doubled.find(c) == std::string_view::npos ? 1 : 2, c);
  }
  return word + '"';
}

std::string start_line(const Path& folder) {
  const std::string state = folder == kExpandFolder ? "" : " --state " + unit_word(folder.parent_path(), "%$");
  return fmt::format("ExecStart={}{} expand --attach", kProgram, state);
}

std::string unit_text(const Journal& journal) {
  std::vector<std::string> mounts{unit_word(journal.folder, "%")};
  for (const Path& disk : journal.disks) mounts.push_back(unit_word(disk, "%"));
  for (const Path& root : journal.roots) mounts.push_back(unit_word(root.parent_path(), "%"));
  // It does not remain active, so it runs again whenever an engine starts.
  return fmt::format(R"(# Written by headroom expand, and removed by headroom expand --undo.
[Unit]
Description=Attach the container engines' data, which headroom has expanded
RequiresMountsFor={0}
Before={1} headroom.service
StartLimitIntervalSec=0

[Service]
Type=oneshot
{2}

[Install]
RequiredBy={1}
WantedBy=multi-user.target
)",
                     join(mounts, " "), kEngineUnits, start_line(journal.folder));
}

void install(const Path& path, std::string_view content, std::filesystem::perms mode) {
  create_directories(path.parent_path());
  write_file(path, content);
  permissions(path, mode);
  sync_filesystem(path.parent_path());
}

}  // namespace

bool systemd_runs() { return ::access("/run/systemd/system", F_OK) == 0; }

std::vector<std::string> active_units(const std::vector<std::string>& units) {
  std::vector<std::string> active;
  if (!systemd_runs()) return active;
  for (const std::string& unit : units) {
    if (try_systemctl("is-active", {unit}).exit_code == 0) active.push_back(unit);
  }
  return active;
}

void stop_units(const std::vector<std::string>& units) {
  if (!units.empty()) systemctl("stop", units);
}

void start_units(const std::vector<std::string>& units) {
  if (units.empty()) return;
  try_systemctl("reset-failed", units);  // Docker's unit allows three starts a minute.
  systemctl("start", units);
}

void install_boot_unit(const Journal& journal) {
  using std::filesystem::perms;
  install(kProgram, read_file("/proc/self/exe", gib(1)).value(), perms{0755});
  install(Path{kUnitFolder} / kUnit, unit_text(journal), perms{0644});
  if (journal.method == ExpandPlan::Method::join) {
    install(kAgentDropIn,
            "# Written by headroom expand. btrfs tells the size of compressed files only to those who have this.\n"
            "[Service]\nCapabilityBoundingSet=CAP_SYS_ADMIN\n",
            perms{0644});
  }
  systemctl("enable", {kUnit});
  sync_filesystem(kUnitFolder);
}

bool has_boot_unit(const Path& folder) {
  return read_file(Path{kUnitFolder} / kUnit).value_or("").find(start_line(folder)) != std::string::npos;
}

void remove_boot_unit(const Path& folder) {
  const Path unit = Path{kUnitFolder} / kUnit;
  if (exists(unit) && !has_boot_unit(folder)) return;
  if (exists(unit)) systemctl("disable", {kUnit});
  for (const Path& path : {unit, Path{kAgentDropIn}, Path{kProgram}}) std::filesystem::remove(path);
  ::rmdir(Path{kAgentDropIn}.parent_path().c_str());
  sync_filesystem(kUnitFolder);
  systemctl("daemon-reload");
}

}  // namespace headroom
