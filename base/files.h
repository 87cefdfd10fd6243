#pragma once

#include <unistd.h>

#include <filesystem>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <utility>

#include "base/bytes.h"

namespace headroom {

using Path = std::filesystem::path;

/// An open file descriptor, or none.
class Fd {
 public:
  Fd() = default;
  explicit Fd(int fd) : fd_{fd} {}
  Fd(Fd&& other) noexcept : fd_{std::exchange(other.fd_, -1)} {}
  Fd& operator=(Fd&& other) noexcept {
    std::swap(fd_, other.fd_);
    return *this;
  }
  ~Fd() {
    if (fd_ >= 0) ::close(fd_);
  }

  int get() const { return fd_; }
  explicit operator bool() const { return fd_ >= 0; }

 private:
  int fd_ = -1;
};

/// The most that is read into memory from one file, unless the caller says otherwise.
constexpr Bytes kReadLimit = mib(64);

/// Reads to the end, and throws past `limit`. Errors call the file `name`.
std::string read_all(const Fd& file, std::string_view name, Bytes limit = kReadLimit);

/// Fills `buffer` from `offset`, and returns how much there was: less only at the end of the file.
std::size_t read_at(const Fd& file, std::string_view name, std::uint64_t offset, std::span<char> buffer);

void write_all(const Fd& file, std::string_view name, std::string_view data);

/// Nothing if there is no such file. Follows symlinks: for paths that others control, use `Folder`.
std::optional<std::string> read_file(const Path& path, Bytes limit = kReadLimit);

/// Replaces the file as a whole and durably, or not at all.
void write_file(const Path& path, std::string_view data);

/// Nothing if the variable is unset or empty.
std::optional<std::string> environment(const char* name);

}  // namespace headroom
