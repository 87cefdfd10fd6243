#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>

#include "base/buffer.h"
#include "base/error.h"

/// The fields that binary records are made of.
namespace headroom {

/// The `corrupt` error of the codecs, which do not know the file's name.
Error malformed(std::string_view cause);

/// The CRC-32 of gzip.
std::uint32_t checksum(std::string_view data);

/// LEB128.
void put_number(std::string& out, std::uint64_t number);
/// Takes one off the front of `data`. Nothing if it is cut short or too long.
std::optional<std::uint64_t> take_number(std::string_view& data);
/// The low `size` bytes, least significant first.
void put_fixed(std::string& out, std::uint64_t number, std::size_t size);
/// Its size and, unless that is zero, the size of a zstd frame and that frame.
void put_compressed(std::string& out, std::string_view data, int level);

/// Takes fields off the front of some bytes, and throws where they end early or exceed their bound.
class Fields {
 public:
  explicit Fields(std::string_view data) : data_{data} {}

  bool empty() const { return data_.empty(); }
  std::string_view bytes(std::size_t count);
  std::uint64_t number(std::uint64_t most = UINT64_MAX);
  std::uint32_t count() { return static_cast<std::uint32_t>(number(UINT32_MAX)); }
  std::uint64_t fixed(std::size_t size);
  Buffer<char> compressed(std::size_t most);

 private:
  std::string_view data_;
};

}  // namespace headroom
