#include "tests/fuzz/target.h"

#include <sys/mman.h>

#include "base/text.h"

namespace headroom::fuzz {

constexpr std::string_view kMark = "\xf5|\xf5|";

cache::File file_of(std::string_view content) {
  Fd fd{::memfd_create("input", MFD_CLOEXEC)};
  if (!fd) throw errno_error("create", "a file in memory");
  write_all(fd, "input", content);
  return {std::move(fd), "input"};
}

std::string join_parts(const std::vector<std::string>& parts) { return join(parts, kMark); }

std::vector<std::string_view> parts_of(std::string_view input, std::size_t count) {
  std::vector<std::string_view> parts(count);
  for (std::string_view& part : parts) {
    part = input.substr(0, input.find(kMark));
    input.remove_prefix(std::min(input.size(), part.size() + kMark.size()));
  }
  return parts;
}

}  // namespace headroom::fuzz
