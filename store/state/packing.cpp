#include "store/state/packing.h"

#include <zstd.h>

#include <memory>

#include "base/error.h"

namespace headroom {
namespace {

constexpr Bytes kLargestList = gib(2);

[[noreturn]] void fail() { throw Error{ErrorKind::corrupt, "a layer's record in the index is damaged"}; }

struct Writer {
  std::string bytes;

  void number(std::uint64_t value) {
    for (; value >= 0x80; value >>= 7) bytes += static_cast<char>(value | 0x80);
    bytes += static_cast<char>(value);
  }
  void text(std::string_view value) {
    number(value.size());
    bytes += value;
  }
  void ranges(const std::vector<SharedRange>& all) {
    number(all.size());
    for (const SharedRange& range : all) {
      number(static_cast<std::uint64_t>(range.kind));
      number(range.start);
      number(range.length.count);
      number(range.links_elsewhere);
      number(range.links_here);
    }
  }
};

struct Reader {
  std::string_view rest;

  std::uint64_t number() {
    std::uint64_t value = 0;
    for (int shift = 0; shift < 64 && !rest.empty(); shift += 7) {
      const auto byte = static_cast<unsigned char>(rest.front());
      rest.remove_prefix(1);
      value |= static_cast<std::uint64_t>(byte & 0x7f) << shift;
      if (byte < 0x80) return value;
    }
    fail();
  }
  /// A number of things that each take at least a byte.
  std::size_t count() {
    const std::uint64_t value = number();
    if (value > rest.size()) fail();
    return value;
  }
  std::string text() {
    const std::size_t length = count();
    std::string value{rest.substr(0, length)};
    rest.remove_prefix(length);
    return value;
  }
  std::vector<SharedRange> ranges() {
    std::vector<SharedRange> all;
    for (std::size_t left = count(); left > 0; --left) {
      all.push_back({number() == 0 ? SharedRange::Kind::extent : SharedRange::Kind::inode, number(), Bytes{number()},
                     static_cast<std::uint32_t>(number()), static_cast<std::uint32_t>(number())});
    }
    return all;
  }
};

/// Takes memory as the bytes come, since the frame's checksum does not cover the size that it states.
std::string decompress(std::string_view packed) {
  constexpr int kWindowBits = 23;
  thread_local const std::unique_ptr<ZSTD_DCtx, decltype(&ZSTD_freeDCtx)> context{ZSTD_createDCtx(), ZSTD_freeDCtx};
  if (!context) throw std::bad_alloc{};
  ZSTD_DCtx_reset(context.get(), ZSTD_reset_session_only);
  ZSTD_DCtx_setParameter(context.get(), ZSTD_d_windowLogMax, kWindowBits);
  ZSTD_inBuffer in{packed.data(), packed.size(), 0};
  std::string bytes(packed.size() * 8, '\0');
  for (std::size_t filled = 0;; bytes.resize(bytes.size() * 2)) {
    ZSTD_outBuffer out{bytes.data(), bytes.size(), filled};
    const std::size_t wanted = ZSTD_decompressStream(context.get(), &out, &in);
    filled = out.pos;
    if (wanted == 0) {
      bytes.resize(filled);
      return bytes;
    }
    if (ZSTD_isError(wanted) != 0 || filled < bytes.size() || filled == 0 || filled > kLargestList.count) fail();
  }
}

}  // namespace

std::string pack(const std::vector<FileRecord>& files) {
  Writer writer;
  writer.number(files.size());
  for (const FileRecord& file : files) {
    writer.text(file.path);
    writer.number(file.size.count);
    writer.text(file.hash);
    writer.ranges(file.shared);
  }
  thread_local const std::unique_ptr<ZSTD_CCtx, decltype(&ZSTD_freeCCtx)> context{ZSTD_createCCtx(), ZSTD_freeCCtx};
  ZSTD_CCtx_setParameter(context.get(), ZSTD_c_compressionLevel, 1);
  ZSTD_CCtx_setParameter(context.get(), ZSTD_c_checksumFlag, 1);
  std::string packed(ZSTD_compressBound(writer.bytes.size()), '\0');
  const std::size_t length =
      ZSTD_compress2(context.get(), packed.data(), packed.size(), writer.bytes.data(), writer.bytes.size());
  if (ZSTD_isError(length) != 0) throw Error{ErrorKind::failed, ZSTD_getErrorName(length)};
  packed.resize(length);
  return packed;
}

std::string pack(const std::vector<SharedRange>& ranges) {
  Writer writer;
  writer.ranges(ranges);
  return std::move(writer.bytes);
}

std::vector<FileRecord> unpack_files(std::string_view packed) {
  const std::string bytes = decompress(packed);
  Reader reader{bytes};
  std::vector<FileRecord> files;
  for (std::size_t left = reader.count(); left > 0; --left) {
    files.push_back({reader.text(), Bytes{reader.number()}, reader.text(), reader.ranges()});
  }
  return files;
}

std::vector<SharedRange> unpack_ranges(std::string_view packed) { return Reader{packed}.ranges(); }

}  // namespace headroom
