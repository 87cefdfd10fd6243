#include "store/cache/pack_writer.h"

namespace headroom::cache {

PackWriter::PackWriter(const CacheFolder& root, PieceIndex& index) : root_{root}, index_{index} {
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
  write(std::move(full));
}

Bytes PackWriter::finish() {
  write(std::exchange(draft_, {}));
  commit(std::exchange(staged_, {}));
  return written_;
}

void PackWriter::write(Draft draft) {
  constexpr std::size_t kMostStaged = 32;
  if (draft.frames.empty()) return;
  require_room(root_.path());
  auto file = std::make_unique<StagedFile>(root_.staging());
  file->file().append(encode_pack(draft.frames));
  file->file().start_writeback();
  // Waiting for the disk costs less for many packs at once. But tokens are found as a base only once they are indexed.
  const bool has_bases = draft.pieces.front().content != 0;
  std::vector<Staged> due;
  {
    const std::scoped_lock lock{mutex_};
    written_ += Bytes{draft.size};
    staged_.push_back({draft.id, std::move(file), std::move(draft.pieces)});
    if (has_bases || staged_.size() == kMostStaged) due.swap(staged_);
  }
  commit(due);
}

void PackWriter::commit(const std::vector<Staged>& packs) {
  if (packs.empty()) return;
  std::vector<IndexedPiece> pieces;
  for (const Staged& pack : packs) pack.file->file().sync();
  for (const Staged& pack : packs) {
    move_file(pack.file->file().path(), pack_path(root_, pack.id));
    pieces.insert(pieces.end(), pack.pieces.begin(), pack.pieces.end());
  }
  sync_folder(root_.packs());
  index_.add(pieces);
  const std::scoped_lock lock{mutex_};
  for (const IndexedPiece& piece : pieces) claimed_.erase(piece.key);
}

void keep_reserve(const CacheFolder& root) {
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
