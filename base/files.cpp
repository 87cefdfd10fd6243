#include "base/files.h"

#include <fcntl.h>
#include <fmt/core.h>

#include <array>
#include <cerrno>
#include <cstdlib>

#include "base/error.h"

namespace headroom {

std::string read_all(const Fd& file, std::string_view name, Bytes limit) {
  std::string data;
  std::array<char, 65536> buffer;
  while (true) {
    const ssize_t got = TEMP_FAILURE_RETRY(::read(file.get(), buffer.data(), buffer.size()));
    if (got < 0) throw errno_error("read", name);
    if (got == 0) return data;
    data.append(buffer.data(), got);
    if (data.size() > limit.count) {
      throw Error{ErrorKind::corrupt, fmt::format("{} is larger than the limit of {}", name, to_string(limit)),
                  Hint{"check that it is the right file"}};
    }
  }
}

std::size_t read_at(const Fd& file, std::string_view name, std::uint64_t offset, std::span<char> buffer) {
  std::size_t filled = 0;
  while (filled < buffer.size()) {
    const ssize_t got =
        TEMP_FAILURE_RETRY(::pread(file.get(), buffer.data() + filled, buffer.size() - filled, offset + filled));
    if (got < 0) throw errno_error("read", name);
    if (got == 0) break;
    filled += got;
  }
  return filled;
}

void write_all(const Fd& file, std::string_view name, std::string_view data) {
  while (!data.empty()) {
    const ssize_t put = TEMP_FAILURE_RETRY(::write(file.get(), data.data(), data.size()));
    if (put < 0) throw errno_error("write", name);
    data.remove_prefix(put);
  }
}

std::optional<std::string> read_file(const Path& path, Bytes limit) {
  const Fd file{::open(path.c_str(), O_RDONLY | O_CLOEXEC)};
  if (file) return read_all(file, path.native(), limit);
  if (errno == ENOENT || errno == ENOTDIR) return std::nullopt;
  throw errno_error("open", path.native());
}

void write_file(const Path& path, std::string_view data) {
  const std::string staged = fmt::format("{}.{}.part", path.native(), ::gettid());
  const Fd file{::open(staged.c_str(), O_WRONLY | O_CREAT | O_TRUNC | O_NOFOLLOW | O_CLOEXEC, 0666)};
  if (!file) throw errno_error("write", path.native());
  try {
    write_all(file, path.native(), data);
    if (::fsync(file.get()) != 0 || ::rename(staged.c_str(), path.c_str()) != 0) {
      throw errno_error("write", path.native());
    }
  } catch (const Error&) {
    ::unlink(staged.c_str());
    throw;
  }
}

std::optional<std::string> environment(const char* name) {
  const char* value = std::getenv(name);
  if (value == nullptr || *value == '\0') return std::nullopt;
  return value;
}

}  // namespace headroom
