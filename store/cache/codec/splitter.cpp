#include "store/cache/codec/splitter.h"

#include "oci/archive.h"
#include "store/cache/codec/deflate_writer.h"

namespace headroom::cache {
namespace {

class TarSplitter : public Splitter {
 public:
  explicit TarSplitter(const File& file) : file_{file}, size_{file.size()} {}

  bool next(Batch& batch) override {
    if (settled_ == size_) return false;
    const std::size_t count = std::min<std::uint64_t>(kSegmentContent, size_ - settled_);
    batch.content.clear();
    char* const start = batch.content.room(count);
    if (read_at(file_.fd(), file_.path().native(), settled_, {start, count}) != count)
      throw malformed("the file shrank");
    batch.content.end_at(start + count);
    batch.content_at = settled_;
    batch.pieces.clear();
    cutter_.add(view(batch.content).substr(seen_ - settled_), batch.pieces);
    seen_ = settled_ + count;
    if (seen_ == size_) cutter_.flush(batch.pieces);
    batch.in_blob = {settled_, cutter_.settled()};
    settled_ = cutter_.settled();
    return true;
  }

 private:
  const File& file_;
  std::uint64_t size_;
  Cutter cutter_;
  std::uint64_t seen_ = 0;
  std::uint64_t settled_ = 0;
};

class GzipSplitter : public Splitter {
 public:
  explicit GzipSplitter(const File& file) : file_{file}, inflater_{file} {}

  bool next(Batch& batch) override {
    if (ended_) return false;
    begin_with_rest(batch);
    const std::size_t seen = batch.content.size();
    ended_ = !inflater_.inflate(batch, kSegmentContent, kMostStretches);
    cutter_.add(view(batch.content).substr(seen), batch.pieces);
    if (ended_ || batch.stretches.size() >= kMostStretches) cutter_.flush(batch.pieces);
    if (cutter_.settled() > unpacking_limit({inflater_.position() / 8}).count)
      throw malformed("it unpacks to too much");
    keep_rest(batch);
    return true;
  }

 private:
  void begin_with_rest(Batch& batch) {
    batch.stretches = std::move(rest_.stretches);
    batch.tokens.clear();
    batch.tokens.append(rest_.tokens.span());
    batch.content.clear();
    batch.content.append(rest_.content.span());
    batch.in_blob = rest_.in_blob;
    batch.content_at = rest_.content_at;
    batch.tokens_at = rest_.tokens_at;
    batch.pieces.clear();
  }

  /// Ends the batch with the last token before the open piece, and keeps what follows for the next.
  void keep_rest(Batch& batch) {
    const Tokens tokens = batch.tokens.span();
    const std::uint64_t content_end = batch.content_at + batch.content.size();
    std::size_t count = tokens.size();
    rest_.tokens_at = content_end;
    while (rest_.tokens_at > cutter_.settled()) rest_.tokens_at -= length_of(tokens[--count]);
    rest_.content_at = std::min(rest_.tokens_at, excess(content_end, kDeflateWindow));
    rest_.content.clear();
    rest_.content.append(batch.content_of({rest_.content_at, content_end}));
    rest_.tokens.clear();
    rest_.tokens.append(tokens.subspan(count));
    batch.tokens.end_at(tokens.data() + count);
    batch.in_blob.end = rest_.in_blob.begin = split_stretches(batch) / 8;
  }

  /// Leaves the batch the stretches of the tokens that it still has, and returns the bit at which they end.
  std::uint64_t split_stretches(Batch& batch) {
    std::vector<Stretch>& stretches = batch.stretches;
    auto last = stretches.end() - 1;
    auto moved = static_cast<std::uint32_t>(rest_.tokens.size());
    for (; moved > last->tokens; --last) moved -= last->tokens;
    last->tokens -= moved;

    rest_.stretches.clear();
    std::uint64_t end = last->tokens_at;
    const auto header = std::find_if(std::make_reverse_iterator(last + 1), stretches.rend(),
                                     [](const Stretch& stretch) { return stretch.kind != Stretch::Kind::verbatim; });
    if (header != stretches.rend()) {
      BlockCodes codes;
      codes.set(header->bits);
      for (const Token token : batch.tokens.span().last(last->tokens)) end += codes.spell(token).count;
      rest_.stretches.push_back({.kind = Stretch::Kind::recalled, .bits = header->bits});
    }
    const std::string shared_byte = file_.read(end / 8, end % 8 == 0 ? 0 : 1);
    rest_.stretches.push_back({.bits = take_bits({shared_byte}, end % 8), .tokens = moved, .tokens_at = end});
    rest_.stretches.insert(rest_.stretches.end(), last + 1, stretches.end());
    stretches.erase(last + 1, stretches.end());
    return end;
  }

  const File& file_;
  Inflater inflater_;
  Cutter cutter_;
  Batch rest_;
  bool ended_ = false;
};

}  // namespace

std::unique_ptr<Splitter> Splitter::of(const File& file) {
  const std::string start = file.read(0, std::min<std::uint64_t>(kTarBlock, file.size()));
  if (is_tar_header(start)) return std::make_unique<TarSplitter>(file);
  if (is_gzip(start)) return std::make_unique<GzipSplitter>(file);
  return nullptr;
}

}  // namespace headroom::cache
