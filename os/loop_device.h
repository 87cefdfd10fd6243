#pragma once

#include "base/files.h"

namespace headroom {

/// A file as a block device. It is detached once it is neither open nor mounted, also if this process is killed.
class LoopDevice {
 public:
  /// Takes the device that the file has already, if any: two devices would each cache it in their own way.
  LoopDevice(const Fd& file, const Path& name);

  const Path& path() const { return path_; }
  /// Takes on the file's length, after that has changed.
  void follow_length() const;

  static bool are_available();

 private:
  bool find(const Fd& file, const Path& name);
  void attach(const Fd& file, const Path& name);

  Fd device_;
  Path path_;
};

}  // namespace headroom
