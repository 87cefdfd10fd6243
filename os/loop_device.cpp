#include "os/loop_device.h"

#include <fcntl.h>
#include <fmt/core.h>
#include <linux/loop.h>
#include <sys/ioctl.h>
#include <sys/stat.h>

#include "base/error.h"
#include "base/text.h"

namespace headroom {
namespace {

Fd open_control() { return Fd{::open("/dev/loop-control", O_RDWR | O_CLOEXEC)}; }

/// With direct I/O, so that what is written is in the page cache once rather than twice.
bool configure(const Fd& device, const Fd& file) {
  loop_config config{.fd = static_cast<std::uint32_t>(file.get()), .block_size = 4096};
  config.info.lo_flags = LO_FLAGS_AUTOCLEAR | LO_FLAGS_DIRECT_IO;
  if (::ioctl(device.get(), LOOP_CONFIGURE, &config) == 0) return true;
  if (errno != EINVAL && errno != ENOTTY) return false;
  // Before Linux 5.8.
  if (::ioctl(device.get(), LOOP_SET_FD, file.get()) != 0) return false;
  ::ioctl(device.get(), LOOP_SET_DIRECT_IO, 1UL);
  return ::ioctl(device.get(), LOOP_SET_STATUS64, &config.info) == 0;
}

}  // namespace

LoopDevice::LoopDevice(const Fd& file, const Path& name) {
  if (!find(file, name)) attach(file, name);
}

bool LoopDevice::find(const Fd& file, const Path& name) {
  struct stat status {};
  if (::fstat(file.get(), &status) != 0) throw errno_error("examine", name.native());
  for (const auto& entry : std::filesystem::directory_iterator{"/sys/block"}) {
    // Other files' devices are not opened, as that would hold up their detaching.
    try {
      if (Path{trim(read_file(entry.path() / "loop/backing_file").value_or(""))}.filename() != name.filename())
        continue;
    } catch (const Error&) {
      continue;  // It has just been detached.
    }
    path_ = "/dev" / entry.path().filename();
    device_ = Fd{::open(path_.c_str(), O_RDWR | O_CLOEXEC)};
    loop_info64 info{};
    if (device_ && ::ioctl(device_.get(), LOOP_GET_STATUS64, &info) == 0 && info.lo_device == status.st_dev &&
        info.lo_inode == status.st_ino) {
      return true;
    }
  }
  return false;
}

void LoopDevice::attach(const Fd& file, const Path& name) {
  constexpr int kTries = 100;
  const Fd control = open_control();
  for (int tries = 0; control && tries < kTries; ++tries) {
    const int number = ::ioctl(control.get(), LOOP_CTL_GET_FREE);
    if (number < 0) break;
    path_ = fmt::format("/dev/loop{}", number);
    device_ = Fd{::open(path_.c_str(), O_RDWR | O_CLOEXEC)};
    if (device_ && configure(device_, file)) return;
    if (errno != EBUSY && errno != ENXIO) break;  // Otherwise another process was quicker.
  }
  throw errno_error("get a loop device for", name.native());
}

void LoopDevice::follow_length() const {
  if (::ioctl(device_.get(), LOOP_SET_CAPACITY, 0) != 0) throw errno_error("resize", path_.native());
}

bool LoopDevice::are_available() { return static_cast<bool>(open_control()); }

}  // namespace headroom
