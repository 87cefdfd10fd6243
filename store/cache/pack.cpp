#include "store/cache/pack.h"

#include <openssl/evp.h>

#include <memory>

namespace headroom::cache {
namespace {

constexpr std::string_view kMagic = "HRPACK1\n";
constexpr std::size_t kPrefixSize = kMagic.size() + 4;
constexpr std::size_t kEntrySize = 12;
constexpr std::size_t kMostPieces = 8192;
/// Bounds what a damaged file can make a reader allocate. The largest piece has a third more streams than content.
constexpr std::size_t kLargestFrame = 4 << 20;

/// Not `Hasher`, which costs too much for each of many small files.
PieceId sha256_prefix(std::string_view first, const StreamViews& rest) {
  static const std::unique_ptr<EVP_MD, decltype(&EVP_MD_free)> sha256{EVP_MD_fetch(nullptr, "SHA256", nullptr),
                                                                      EVP_MD_free};
  thread_local const std::unique_ptr<EVP_MD_CTX, decltype(&EVP_MD_CTX_free)> context{EVP_MD_CTX_new(), EVP_MD_CTX_free};
  if (!context || EVP_DigestInit_ex(context.get(), sha256.get(), nullptr) != 1) {
    throw Error{ErrorKind::failed, "OpenSSL cannot compute sha256"};
  }
  EVP_DigestUpdate(context.get(), first.data(), first.size());
  for (const std::string_view part : rest) EVP_DigestUpdate(context.get(), part.data(), part.size());
  std::array<unsigned char, EVP_MAX_MD_SIZE> hash{};
  EVP_DigestFinal_ex(context.get(), hash.data(), nullptr);
  PieceId id;
  std::copy_n(hash.begin(), id.bytes.size(), id.bytes.begin());
  return id;
}

/// The last three streams are equally long.
void put_sizes(std::string& out, const StreamViews& streams) {
  for (const Stream stream : {kLiterals, kRuns, kLengths}) put_number(out, streams[stream].size());
}

}  // namespace

PieceId PieceId::of(const StreamViews& streams) {
  std::string sizes;
  put_sizes(sizes, streams);
  return sha256_prefix(sizes, streams);
}

PieceId PieceId::read(Fields& fields) {
  PieceId id;
  std::ranges::copy(fields.bytes(id.bytes.size()), id.bytes.begin());
  return id;
}

std::int64_t PieceId::key() const { return static_cast<std::int64_t>(Fields{text()}.fixed(8)); }

std::int64_t content_key(std::string_view content) {
  // A file that is made anew in each build, such as Python's bytecode, often differs only by a time in its header.
  constexpr std::size_t kHeader = 64;
  return static_cast<std::int64_t>(content.size() << 32 |
                                   checksum(content.substr(std::min(kHeader, content.size() / 2))));
}

bool FrameBuilder::has_room_for(const Piece& piece) const {
  return empty() || (count_ < kMostPieces && total_size(streams_.views()) + total_size(piece.streams) <= kFrameSize);
}

void FrameBuilder::add(const Piece& piece) {
  table_ += piece.id.text();
  put_number(table_, piece.content);
  put_number(table_, piece.lead);
  put_sizes(table_, piece.streams);
  streams_.append(piece.streams);
  ++count_;
}

EncodedFrame FrameBuilder::encode() {
  EncodedFrame frame{.piece_bytes = total_size(streams_.views())};
  if (empty()) return frame;
  streams_.write(frame.bytes);
  frame.bytes += table_;
  table_.clear();
  streams_.clear();
  count_ = 0;
  return frame;
}

Frame::Frame(std::string_view encoded) {
  if (encoded.empty()) return;
  Fields fields{encoded};
  streams_ = Streams::read(fields, kLargestFrame);
  StreamViews left = streams_.views();
  while (!fields.empty()) {
    if (pieces_.size() == kMostPieces) throw malformed("a frame has too many pieces");
    Piece& piece = pieces_.emplace_back(Piece{.id = PieceId::read(fields)});
    piece.content = static_cast<std::int64_t>(fields.number(INT64_MAX));
    piece.lead = static_cast<std::uint32_t>(fields.number(kLongestMatch));
    std::size_t size = 0;
    for (std::size_t stream = 0; stream < kStreams; ++stream) {
      if (stream <= kLengths) size = fields.count();
      if (size > left[stream].size()) throw malformed("a piece lies outside its frame");
      piece.streams[stream] = left[stream].substr(0, size);
      left[stream].remove_prefix(size);
    }
  }
}

std::string encode_pack(const std::vector<EncodedFrame>& frames) {
  std::string pack{kMagic};
  put_fixed(pack, frames.size(), 4);
  for (const EncodedFrame& frame : frames) {
    put_fixed(pack, frame.bytes.size(), 4);
    put_fixed(pack, frame.piece_bytes, 4);
    put_fixed(pack, checksum(frame.bytes), 4);
  }
  put_fixed(pack, checksum(pack), 4);
  for (const EncodedFrame& frame : frames) pack += frame.bytes;
  return pack;
}

std::optional<Pack> Pack::open(const Path& path) {
  std::optional<File> file = File::open(path);
  if (!file) return std::nullopt;
  return Pack{std::move(*file)};
}

Pack::Pack(File file) : file_{std::move(file)} {
  const std::string prefix = file_.read(0, kPrefixSize);
  const std::size_t count = Fields{std::string_view{prefix}.substr(kMagic.size())}.fixed(4);
  if (!prefix.starts_with(kMagic) || count > kMostFrames) throw damaged(file_.path(), "it does not start like a pack");
  const std::string table = file_.read(kPrefixSize, count * kEntrySize + 4);
  Fields fields{table};
  std::uint64_t offset = prefix.size() + table.size();
  for (std::size_t i = 0; i < count; ++i) {
    entries_.push_back({offset, fields.fixed(4), fields.fixed(4), fields.fixed(4)});
    offset += entries_.back().size;
  }
  if (fields.fixed(4) != checksum(prefix + table.substr(0, count * kEntrySize))) {
    throw damaged(file_.path(), "its table fails its checksum");
  }
}

std::uint64_t Pack::piece_bytes() const {
  std::uint64_t total = 0;
  for (const Entry& entry : entries_) total += entry.piece_bytes;
  return total;
}

EncodedFrame Pack::read_encoded(std::size_t number) const {
  if (number >= frames() || entries_[number].size > kLargestFrame) throw damaged(file_.path(), "it lacks a frame");
  const Entry& entry = entries_[number];
  EncodedFrame frame{file_.read(entry.offset, entry.size), entry.piece_bytes};
  if (checksum(frame.bytes) != entry.checksum) throw damaged(file_.path(), "a frame fails its checksum");
  return frame;
}

Frame Pack::read(std::size_t number) const {
  return decoding(file_.path(), [&] { return Frame{read_encoded(number).bytes}; });
}

}  // namespace headroom::cache
