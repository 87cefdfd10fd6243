#include "os/filesystem.h"

#include <fcntl.h>
#include <fmt/core.h>
#include <sys/statvfs.h>

#include <algorithm>
#include <future>
#include <map>
#include <mutex>
#include <thread>

#include "base/clock.h"
#include "base/error.h"

namespace headroom {
namespace {

using namespace std::chrono_literals;

constexpr Duration kPatience = 2s;

using Figures = std::optional<struct statvfs>;

Figures figures_at(const Path& path) {
  struct statvfs figures {};
  return ::statvfs(path.c_str(), &figures) == 0 ? Figures{figures} : std::nullopt;
}

/// Asks from a thread of its own, which is left behind if it hangs. Until that ends, later calls wait no longer than
/// the first did.
Figures figures_within_patience(const Path& mount) {
  struct Question {
    std::shared_future<Figures> answer;
    Stopwatch age;
  };
  static std::mutex mutex;
  static std::map<Path, Question> open;

  std::unique_lock lock{mutex};
  std::erase_if(open, [](const auto& entry) { return entry.second.answer.wait_for(0s) == std::future_status::ready; });
  if (!open.contains(mount)) {
    std::packaged_task<Figures()> ask{[mount] { return figures_at(mount); }};
    open[mount].answer = ask.get_future();
    std::thread{std::move(ask)}.detach();
  }
  const Question question = open[mount];
  lock.unlock();
  if (question.answer.wait_for(kPatience - question.age.elapsed()) == std::future_status::ready &&
      question.answer.get())
    return question.answer.get();
  throw Error{ErrorKind::unreachable, fmt::format("the filesystem at {} does not answer", mount.native()),
              Hint{"bring its server back, or unmount it"}};
}

}  // namespace

void Filesystem::refresh() {
  if (type.empty()) type = MountTable::own().holding(mount).type;
  Figures found = can_hang(type) ? figures_within_patience(mount) : figures_at(place);
  if (!found) found = figures_at(mount);
  if (!found) throw errno_error("read the free space of", mount.native());
  const struct statvfs& figures = *found;
  block = {figures.f_frsize};
  size = {block * figures.f_blocks, figures.f_files};
  used = size - Space{block * figures.f_bfree, figures.f_ffree};
  available = {block * figures.f_bavail, figures.f_favail};
}

void Filesystem::settle() {
  if (!shares_extents()) return refresh();
  const Fd folder{::open(mount.c_str(), O_RDONLY | O_DIRECTORY | O_CLOEXEC)};
  // btrfs gives space back when its transaction commits. xfs needs only time, and each look speeds it up.
  if (folder && type == "btrfs") ::syncfs(folder.get());
  refresh();
  int calm = 0;
  for (const Stopwatch waited; calm < 4 && waited.elapsed() < 10s;) {
    const Space before = available;
    sleep_for(40ms);
    refresh();
    calm = available.bytes > before.bytes ? 0 : calm + 1;
  }
}

std::size_t Filesystems::add(const Path& path) {
  Path place = mounts_.resolve(path);
  const Mount mount = mounts_.holding(place);
  for (std::error_code absent; !can_hang(mount.type) && place.has_relative_path() && !exists(place, absent);)
    place = place.parent_path();
  const auto known = std::ranges::find(found_, mount.device, &Filesystem::id);
  if (known != found_.end()) return known - found_.begin();
  Filesystem filesystem{.id = mount.device, .mount = mounts_.topmost(mount).point, .place = place, .type = mount.type};
  filesystem.refresh();
  found_.push_back(std::move(filesystem));
  return found_.size() - 1;
}

Filesystem filesystem_at(const Path& path) {
  Filesystems filesystems;
  const std::size_t position = filesystems.add(path);
  return filesystems.all().at(position);
}

}  // namespace headroom
