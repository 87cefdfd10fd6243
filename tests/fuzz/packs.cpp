#include <algorithm>

#include "store/cache/codec/difference.h"
#include "store/cache/pack.h"
#include "store/state/packing.h"
#include "tests/fuzz/target.h"
#include "tests/support/layer_generator.h"

namespace headroom::fuzz {
namespace {

using namespace cache;

/// The first byte says what the rest is, as checksums and zstd would keep mutations of a pack from its inner layers.
enum Layer : char { kPack = 'p', kFrame = 'f', kFrameParts = 's', kFileList = 'l' };

void check_difference(Spelling base, Spelling wanted) {
  Difference difference;
  if (!find_difference(base, wanted, wanted.tokens.size() + 8, difference)) return;
  std::vector<Token> made;
  Tokens inserted = difference.inserted.span();
  const auto take = [](Tokens& from, std::size_t count) {
    require(count <= from.size(), "edits stay within their tokens");
    return std::exchange(from, from.subspan(count)).first(count);
  };
  for (const Edit& edit : difference.edits) {
    std::ranges::copy(take(base.tokens, edit.keep), std::back_inserter(made));
    take(base.tokens, edit.drop);
    std::ranges::copy(take(inserted, edit.insert), std::back_inserter(made));
  }
  std::ranges::copy(base.tokens, std::back_inserter(made));
  require(std::ranges::equal(made, wanted.tokens), "a difference turns one spelling into the other");
}

void check_tokens(const std::vector<Piece>& pieces) {
  Buffer<Token> earlier;
  for (const Piece& piece : pieces) {
    Buffer<Token> tokens;
    if (!unless_refused(ErrorKind::corrupt, [&] { return to_tokens(piece.streams, tokens), true; })) continue;
    Streams streams;
    Buffer<Token> again;
    to_streams(tokens.span(), streams);
    to_tokens(streams.views(), again);
    require(std::ranges::equal(tokens.span(), again.span()), "tokens read back from their streams");
    check_difference({earlier.span(), 0}, {tokens.span(), piece.lead});
    earlier = std::move(tokens);
  }
}

void round_trip(const Frame& frame) {
  FrameBuilder builder;
  for (const Piece& piece : frame.pieces()) builder.add(piece);
  const Frame again = Pack{file_of(encode_pack({{}, builder.encode()}))}.read(1);
  const auto same = [](const Piece& a, const Piece& b) {
    return a.id == b.id && a.content == b.content && a.lead == b.lead && a.streams == b.streams;
  };
  require(std::ranges::equal(frame.pieces(), again.pieces(), same), "pieces read back from their pack");
  check_tokens(frame.pieces());
}

/// Five streams, not yet compressed, and the table of pieces.
std::string frame_of(std::string_view input) {
  const std::vector<std::string_view> parts = parts_of(input, kStreams + 1);
  std::string frame;
  for (std::size_t i = 0; i < kStreams; ++i) put_compressed(frame, parts[i], 1);
  return frame.append(parts.back());
}

/// A layer's files and shared ranges, as the index packs them.
bool check_file_list(std::string_view input) {
  if (const auto ranges = unless_refused(ErrorKind::corrupt, [&] { return unpack_ranges(input); })) {
    require(pack(unpack_ranges(pack(*ranges))) == pack(*ranges), "ranges read back");
  }
  std::string field;
  put_compressed(field, input, 1);
  const std::string_view compressed = std::string_view{field}.substr(std::min(field.find("\x28\xb5"), field.size()));
  bool accepted = false;
  // More of a raw frame could rightly unpack to more than the fuzzer's memory.
  for (const std::string_view packed : {input.substr(0, 80), compressed}) {
    const auto files = unless_refused(ErrorKind::corrupt, [&] { return unpack_files(packed); });
    require(!files || pack(unpack_files(pack(*files))) == pack(*files), "files read back");
    accepted = accepted || files;
  }
  return accepted;
}

bool run(std::string_view input) {
  if (input.empty()) return false;
  const std::string_view rest = input.substr(1);
  if (input.front() == kFileList) return check_file_list(rest);
  const std::optional<Frame> frame = unless_refused(ErrorKind::corrupt, [&] {
    if (input.front() == kPack) return Pack{file_of(rest)}.read(0);
    return Frame{input.front() == kFrame ? std::string{rest} : frame_of(rest)};
  });
  if (frame) round_trip(*frame);
  return frame.has_value();
}

void add_frame_seeds(std::size_t tokens_each, std::vector<std::string>& seeds) {
  test::LayerGenerator dice{tokens_each};
  const auto below = [&](std::size_t bound) { return static_cast<std::uint32_t>(dice.below(bound)); };
  std::vector<Token> tokens(tokens_each);
  for (Token& token : tokens) token = below(9) == 0 ? match_token(3 + below(256), 1 + below(32768)) : 'a' + below(9);
  FrameBuilder builder;
  for (int i = 0; i < 3; ++i) {
    tokens[dice.below(tokens.size())] = 'z';
    Streams streams;
    to_streams(tokens, streams);
    builder.add({PieceId::of(streams.views()), i, 0, streams.views()});
  }
  const EncodedFrame frame = builder.encode();
  Fields fields{frame.bytes};
  const Streams streams = Streams::read(fields, kFrameSize);
  std::vector<std::string> parts;
  for (const std::string_view stream : streams.views()) parts.emplace_back(stream);
  parts.emplace_back(std::string_view{frame.bytes}.substr(fields.bytes(0).data() - frame.bytes.data()));
  seeds.push_back(char{kPack} + encode_pack({frame, {}}));
  seeds.push_back(char{kFrame} + frame.bytes);
  seeds.push_back(char{kFrameParts} + join_parts(parts));
}

}  // namespace

Target packs() {
  std::vector<std::string> seeds;
  for (const std::size_t tokens : {5, 60, 600}) add_frame_seeds(tokens, seeds);
  const std::vector<SharedRange> ranges{{SharedRange::Kind::extent, 4096, kib(8), 1, 2}};
  seeds.push_back(char{kFileList} + pack(std::vector<FileRecord>{{"a/b", kib(8), "hash", ranges}, {"c"}}));
  seeds.push_back(char{kFileList} + std::string{"\1\1a\2\1h"} + pack(ranges));
  return {seeds, run};
}

}  // namespace headroom::fuzz
