#include "store/state/packing.h"

#include <zstd.h>

#include <memory>

#include "base/fields.h"

namespace headroom {
namespace {

constexpr Bytes kLargestList = gib(2);
constexpr std::string_view kDamaged = "a layer's record in the index is damaged";

void put_text(std::string& out, std::string_view text) {
  put_number(out, text.size());
  out += text;
}

void put_ranges(std::string& out, const std::vector<SharedRange>& ranges) {
  put_number(out, ranges.size());
  for (const SharedRange& range : ranges) {
    put_number(out, static_cast<std::uint64_t>(range.kind));
    put_number(out, range.start);
    put_number(out, range.length.count);
    put_number(out, range.links_elsewhere);
    put_number(out, range.links_here);
  }
}

std::string take_text(Fields& fields) { return std::string{fields.bytes(fields.number())}; }

std::vector<SharedRange> take_ranges(Fields& fields) {
  std::vector<SharedRange> ranges;
  for (std::uint64_t left = fields.number(); left > 0; --left) {
    ranges.push_back({fields.number() == 0 ? SharedRange::Kind::extent : SharedRange::Kind::inode, fields.number(),
                      Bytes{fields.number()}, fields.count(), fields.count()});
  }
  return ranges;
}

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
    if (ZSTD_isError(wanted) != 0 || filled < bytes.size() || filled == 0 || filled > kLargestList.count) {
      throw malformed("it does not decompress");
    }
  }
}

}  // namespace

std::string pack(const std::vector<FileRecord>& files) {
  std::string bytes;
  put_number(bytes, files.size());
  for (const FileRecord& file : files) {
    put_text(bytes, file.path);
    put_number(bytes, file.size.count);
    put_text(bytes, file.hash);
    put_ranges(bytes, file.shared);
  }
  thread_local const std::unique_ptr<ZSTD_CCtx, decltype(&ZSTD_freeCCtx)> context{ZSTD_createCCtx(), ZSTD_freeCCtx};
  ZSTD_CCtx_setParameter(context.get(), ZSTD_c_compressionLevel, 1);
  ZSTD_CCtx_setParameter(context.get(), ZSTD_c_checksumFlag, 1);
  std::string packed(ZSTD_compressBound(bytes.size()), '\0');
  const std::size_t length = ZSTD_compress2(context.get(), packed.data(), packed.size(), bytes.data(), bytes.size());
  if (ZSTD_isError(length) != 0) throw Error{ErrorKind::failed, ZSTD_getErrorName(length)};
  packed.resize(length);
  return packed;
}

std::string pack(const std::vector<SharedRange>& ranges) {
  std::string bytes;
  put_ranges(bytes, ranges);
  return bytes;
}

std::vector<FileRecord> unpack_files(std::string_view packed) try {
  const std::string bytes = decompress(packed);
  Fields fields{bytes};
  std::vector<FileRecord> files;
  for (std::uint64_t left = fields.number(); left > 0; --left) {
    files.push_back({take_text(fields), Bytes{fields.number()}, take_text(fields), take_ranges(fields)});
  }
  return files;
} catch (const Error& error) {
  throw error.within(kDamaged);
}

std::vector<SharedRange> unpack_ranges(std::string_view packed) try {
  Fields fields{packed};
  return take_ranges(fields);
} catch (const Error& error) {
  throw error.within(kDamaged);
}

}  // namespace headroom
