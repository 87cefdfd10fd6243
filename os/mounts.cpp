#include "os/mounts.h"

#include <algorithm>
#include <array>
#include <deque>
#include <future>
#include <mutex>
#include <thread>

#include "base/text.h"

namespace headroom {
namespace {

/// The mount table writes a space as "\040".
std::string unescape(std::string_view text) {
  std::string plain;
  while (!text.empty()) {
    const auto code = text.front() == '\\' ? parse_unsigned(text.substr(1, 3), 8) : std::nullopt;
    plain += code ? static_cast<char>(*code) : text.front();
    text.remove_prefix(code ? std::min<std::size_t>(4, text.size()) : 1);
  }
  return plain;
}

}  // namespace

bool lies_in(const Path& path, const Path& folder) {
  const std::string& outer = folder.native();
  const std::string& inner = path.native();
  return outer == "/" || (inner.starts_with(outer) && (inner.size() == outer.size() || inner[outer.size()] == '/'));
}

Path real_path(const Path& path) {
  std::error_code problem;
  const Path real = path.empty() ? path : std::filesystem::weakly_canonical(path, problem);
  return problem ? path : real;
}

const std::string* at_or_above(const PathMap& map, Path path) {
  for (;; path = path.parent_path()) {
    if (const auto found = map.find(path); found != map.end()) return &found->second;
    if (!path.has_relative_path()) return nullptr;
  }
}

const std::string* at_or_below(const PathMap& map, const std::string& path) {
  const auto found = map.contains(path) ? map.find(path) : map.lower_bound(path + "/");
  return found != map.end() && lies_in(found->first, path) ? &found->second : nullptr;
}

std::optional<std::string> Mount::option(std::string_view name) const {
  for (const std::string_view each : split(options, ',')) {
    const std::size_t end = std::min(each.find('='), each.size());
    if (each.substr(0, end) == name) return unescape(each.substr(std::min(end + 1, each.size())));
  }
  return std::nullopt;
}

MountTable::MountTable(std::string_view text) {
  for (const std::string_view line : split(text, '\n')) {
    const std::vector<std::string_view> fields = split(line, ' ');
    const auto dash = std::ranges::find(fields, "-");
    if (fields.size() < 5 || std::distance(dash, fields.end()) < 2) continue;
    mounts_.push_back({std::string{fields[2]}, unescape(fields[3]), unescape(fields[4]), std::string{dash[1]},
                       std::string{fields[0]},
                       std::distance(dash, fields.end()) > 3 ? std::string{fields.back()} : ""});
  }
}

MountTable MountTable::own() { return MountTable{read_file("/proc/self/mountinfo").value_or("")}; }

Mount MountTable::holding(const Path& path) const {
  // Of equal mount points, the last hides the others. In a chroot the table has no line for the root.
  const Mount* found = nullptr;
  for (const Mount& mount : mounts_) {
    if (lies_in(path, mount.point) && (found == nullptr || lies_in(mount.point, found->point))) found = &mount;
  }
  return found != nullptr ? *found : Mount{"root", "/", "/", "unknown"};
}

bool can_hang(std::string_view type) {
  constexpr std::array kRemote{"nfs", "nfs4",   "cifs",   "smb3", "ceph",    "9p",
                               "afs", "lustre", "beegfs", "gpfs", "virtiofs"};
  return type.starts_with("fuse") || std::ranges::count(kRemote, type) > 0;
}

DiskFigures figures_at(const Path& path) {
  struct statvfs figures {};
  return ::statvfs(path.c_str(), &figures) == 0 ? DiskFigures{figures} : std::nullopt;
}

DiskFigures figures_within(Duration patience, const Path& mount) {
  struct Question {
    std::shared_future<DiskFigures> answer;
    Stopwatch age;
  };
  static std::mutex mutex;
  static std::map<Path, Question> open;

  std::unique_lock lock{mutex};
  std::erase_if(
      open, [](const auto& entry) { return entry.second.answer.wait_for(Duration{}) == std::future_status::ready; });
  if (!open.contains(mount)) {
    std::packaged_task<DiskFigures()> ask{[mount] { return figures_at(mount); }};
    open[mount].answer = ask.get_future();
    std::thread{std::move(ask)}.detach();
  }
  const Question question = open[mount];
  lock.unlock();
  return question.answer.wait_for(patience - question.age.elapsed()) == std::future_status::ready
             ? question.answer.get()
             : std::nullopt;
}

bool answers(const Mount& mount) { return !can_hang(mount.type) || figures_within(kMountPatience, mount.point); }

Path MountTable::resolve(const Path& path) const {
  constexpr int kMostLinks = 40;
  Path real = "/";
  const Path whole = std::filesystem::absolute(path).relative_path();
  std::deque<Path> rest{whole.begin(), whole.end()};
  for (int links = 0; !rest.empty();) {
    const Path name = std::move(rest.front());
    rest.pop_front();
    if (name.empty() || name == ".") continue;
    real = name == ".." ? real.parent_path() : real / name;
    std::error_code no_link;
    const Path target = links == kMostLinks || !answers(holding(real)) ? Path{} : read_symlink(real, no_link);
    if (target.empty()) continue;
    ++links;
    real = real.parent_path();
    rest.insert(rest.begin(), target.begin(), target.end());
  }
  return real;
}

Mount MountTable::topmost(const Mount& mount) const {
  const auto rank = [](const Mount& each) {
    return std::tuple{std::distance(each.source.begin(), each.source.end()),
                      std::distance(each.point.begin(), each.point.end()), std::string_view{each.point.native()}};
  };
  const Mount* top = &mount;
  for (const Mount& other : mounts_) {
    std::error_code ignored;
    if (other.device == mount.device && rank(other) < rank(*top) && holding(other.point).device == mount.device &&
        (!answers(other) || std::filesystem::is_directory(other.point, ignored))) {
      top = &other;
    }
  }
  return *top;
}

std::string MountTable::locate(const Path& path) const {
  const Mount mount = holding(path);
  const auto without_root = [](const Path& folder) { return folder == "/" ? std::string{} : folder.native(); };
  return mount.device + without_root(mount.source) + without_root(path).substr(without_root(mount.point).size());
}

}  // namespace headroom
