#pragma once

#include <functional>
#include <memory>
#include <mutex>
#include <optional>
#include <span>
#include <unordered_map>
#include <vector>

#include "oci/digest.h"
#include "store/cache/cache_folder.h"

namespace headroom::cache {

/// A pack's number, which names its file and is never used again.
using PackId = std::int64_t;

Path pack_path(const CacheFolder& root, PackId pack);
std::vector<PackId> packs_on_disk(const CacheFolder& root);

/// Where a piece lies.
struct FrameAddress {
  PackId pack = 0;
  std::uint32_t frame = 0;

  bool operator==(const FrameAddress&) const = default;
};

struct IndexedPiece {
  std::int64_t key = 0;
  std::int64_t content = 0;
  std::uint64_t size = 0;  ///< Of its streams.
  FrameAddress place;
};

/// The SQLite file that says which pack has which piece. It holds nothing that the packs do not: one that is missing,
/// or cannot be opened, is rebuilt from them on first use. Safe from any thread. Changing it takes the packs' lock.
class PieceIndex {
 public:
  explicit PieceIndex(const CacheFolder& root);
  ~PieceIndex();

  /// One answer for each key.
  std::vector<std::optional<FrameAddress>> find(std::span<const std::int64_t> keys);
  /// A few pieces with this content, those of the latest packs first.
  std::vector<IndexedPiece> spellings_of(std::int64_t content);
  /// In the order of their keys. `visit` must not use the index.
  void for_each(const std::function<void(const IndexedPiece&)>& visit);

  /// The pieces' packs must be durable.
  void add(std::span<const IndexedPiece> pieces);
  /// Works in small steps, so that it needs little free space.
  void forget(std::span<const std::int64_t> keys);

  /// The packs that a recipe needs, which take long to work out and so are remembered.
  std::unordered_map<std::string, std::vector<PackId>> packs_by_recipe();
  void remember_packs(const Digest& recipe, const std::vector<PackId>& packs);
  void forget_packs_except(const std::vector<Digest>& recipes);

  /// Gives back the room of its log, and of its rows if many have gone.
  void shrink();
  /// Throws a `corrupt` error if SQLite finds the file damaged.
  void check();
  /// Starts over from the packs' sound frames.
  void rebuild();

 private:
  struct Connection;

  /// Runs `use(connection)` under the mutex, on the file that now has the index's name.
  template <typename Use>
  auto connected(Use use);
  void connect(bool afresh);

  const CacheFolder& root_;
  std::mutex mutex_;
  std::unique_ptr<Connection> connection_;
};

}  // namespace headroom::cache
