#pragma once

#include <cstdlib>

#include "base/error.h"
#include "base/files.h"

namespace headroom {

/// A new folder that only this user can enter, removed with its content at the end.
class TemporaryFolder {
 public:
  TemporaryFolder() {
    std::string name = std::filesystem::temp_directory_path() / "headroom-XXXXXX";
    if (::mkdtemp(name.data()) == nullptr) throw errno_error("create", name);
    path_ = std::filesystem::absolute(name);
  }
  TemporaryFolder(const TemporaryFolder&) = delete;
  TemporaryFolder& operator=(const TemporaryFolder&) = delete;
  ~TemporaryFolder() {
    std::error_code ignored;
    std::filesystem::remove_all(path_, ignored);
  }

  const Path& path() const { return path_; }

 private:
  Path path_;
};

}  // namespace headroom
