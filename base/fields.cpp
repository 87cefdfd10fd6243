#include "base/fields.h"

#include <isa-l/crc.h>
#include <protozero/buffer_string.hpp>
#include <protozero/varint.hpp>
#include <zstd.h>

namespace headroom {

Error malformed(std::string_view cause) { return Error{ErrorKind::corrupt, std::string{cause}}; }

std::uint32_t checksum(std::string_view data) {
  return crc32_gzip_refl(0, reinterpret_cast<const unsigned char*>(data.data()), data.size());
}

void put_number(std::string& out, std::uint64_t number) { protozero::add_varint_to_buffer(&out, number); }

std::optional<std::uint64_t> take_number(std::string_view& data) try {
  const char* next = data.data();
  const std::uint64_t number = protozero::decode_varint(&next, next + data.size());
  data.remove_prefix(next - data.data());
  return number;
} catch (const protozero::exception&) {
  return std::nullopt;
}

void put_fixed(std::string& out, std::uint64_t number, std::size_t size) {
  for (std::size_t i = 0; i < size; ++i) out += static_cast<char>(number >> (8 * i));
}

void put_compressed(std::string& out, std::string_view data, int level) {
  put_number(out, data.size());
  if (data.empty()) return;
  thread_local const std::unique_ptr<ZSTD_CCtx, decltype(&ZSTD_freeCCtx)> context{ZSTD_createCCtx(), ZSTD_freeCCtx};
  if (!context) throw std::bad_alloc{};
  Buffer<char> frame;
  const std::size_t bound = ZSTD_compressBound(data.size());
  const std::size_t size = ZSTD_compressCCtx(context.get(), frame.room(bound), bound, data.data(), data.size(), level);
  if (ZSTD_isError(size) != 0) throw Error{ErrorKind::failed, std::string{"zstd failed: "} + ZSTD_getErrorName(size)};
  put_number(out, size);
  out.append(frame.data(), size);
}

std::string_view Fields::bytes(std::size_t count) {
  if (count > data_.size()) throw malformed("a field is cut short");
  const std::string_view taken = data_.substr(0, count);
  data_.remove_prefix(count);
  return taken;
}

std::uint64_t Fields::number(std::uint64_t most) {
  if (const auto value = take_number(data_); value && *value <= most) return *value;
  throw malformed("a number is out of range");
}

std::uint64_t Fields::fixed(std::size_t size) {
  std::uint64_t value = 0;
  unsigned shift = 0;
  for (const char byte : bytes(size)) value |= std::uint64_t{static_cast<unsigned char>(byte)} << 8 * shift++;
  return value;
}

Buffer<char> Fields::compressed(std::size_t most) {
  Buffer<char> data;
  const std::size_t size = number(most);
  if (size == 0) return data;
  const std::string_view frame = bytes(count());
  thread_local const std::unique_ptr<ZSTD_DCtx, decltype(&ZSTD_freeDCtx)> context{ZSTD_createDCtx(), ZSTD_freeDCtx};
  if (!context) throw std::bad_alloc{};
  char* const start = data.room(size);
  if (ZSTD_decompressDCtx(context.get(), start, size, frame.data(), frame.size()) != size) {
    throw malformed("a stream does not decompress");
  }
  data.end_at(start + size);
  return data;
}

}  // namespace headroom
