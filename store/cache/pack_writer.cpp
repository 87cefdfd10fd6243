#include "store/cache/pack_writer.h"

namespace headroom::cache {

PackWriter::PackWriter(const Root& root, PieceIndex& index) : root_{root}, index_{index} {
  // From the clock, so that the number of a removed pack does not come back while a reader remembers its frames.
  const std::vector<PackId> packs = packs_on_disk(root);
  draft_.id = std::max(unix_nanos(wall_time()), packs.empty() ? 1 : packs.back() + 1);
}

bool PackWriter::has(std::int64_t key) {
  if (const std::scoped_lock lock{mutex_}; claimed_.contains(key)) return true;
  return index_.find({&key, 1}).front().has_value();
}

bool PackWriter::claim(std::int64_t key) {
  const std::scoped_lock lock{mutex_};
  return claimed_.insert(key).second;
}

void PackWriter::add(EncodedFrame frame, const std::vector<IndexedPiece>& pieces) {
  Draft full;
  {
    const std::scoped_lock lock{mutex_};
    if (draft_.size + frame.bytes.size() > kPackSize || draft_.frames.size() == kMostFrames) {
      full = std::exchange(draft_, {.id = draft_.id + 1});
    }
    for (IndexedPiece piece : pieces) {
      piece.place = {draft_.id, static_cast<std::uint32_t>(draft_.frames.size())};
      draft_.pieces.push_back(piece);
    }
    draft_.size += frame.bytes.size();
    draft_.frames.push_back(std::move(frame));
  }
  write(full);
}

Bytes PackWriter::finish() {
  write(draft_);
  return written_;
}

void PackWriter::write(const Draft& draft) {
  if (draft.frames.empty()) return;
  require_room(root_.path());
  root_.write(pack_path(root_, draft.id), encode_pack(draft.frames));
  index_.add(draft.pieces);
  const std::scoped_lock lock{mutex_};
  for (const IndexedPiece& piece : draft.pieces) claimed_.erase(piece.key);
  written_ += Bytes{draft.size};
}

void keep_reserve(const Root& root) {
  // Enough for a pack and the index's log, but in proportion to a small cache.
  constexpr Bytes kLargest = Bytes{kPackSize} + mib(1) + kib(256);
  Bytes wanted;
  for (const PackId pack : packs_on_disk(root)) {
    wanted = std::max(wanted, kib(128)) + size_on_disk(pack_path(root, pack)).scaled(0.1);
    if (wanted >= kLargest) break;
  }
  try {
    if (wanted == Bytes{}) {
      remove_entry(root.reserve());
    } else {
      File::create(root.reserve()).allocate(std::min(wanted, kLargest).count);
    }
  } catch (const Error& error) {
    if (error.kind() != ErrorKind::disk_full) throw;
  }
}

}  // namespace headroom::cache
