#include "store/cache/pieces.h"

#include <algorithm>

namespace headroom::cache {
namespace {

constexpr Bytes kKeptMemory = mib(32);
constexpr std::size_t kMostKept = 512;

}  // namespace

std::shared_ptr<const Piece> Pieces::read(std::int64_t key, FrameAddress place) {
  const SharedFrame frame = frame_at(place);
  const auto found = std::ranges::find(frame->pieces(), key, [](const Piece& piece) { return piece.id.key(); });
  if (found == frame->pieces().end()) throw damaged(pack_path(root_, place.pack), "it lacks a piece");
  return {frame, &*found};
}

void Pieces::drop_frames() {
  const std::scoped_lock lock{mutex_};
  kept_.clear();
}

Pieces::SharedFrame Pieces::frame_at(FrameAddress place) {
  std::unique_lock lock{mutex_};
  if (const auto found = std::ranges::find(kept_, place, &Kept::place); found != kept_.end()) {
    kept_.splice(kept_.begin(), kept_, found);
    const std::shared_future<SharedFrame> frame = found->frame;
    lock.unlock();
    return frame.get();
  }
  std::promise<SharedFrame> promise;
  kept_.push_front({place, promise.get_future().share()});
  lock.unlock();

  SharedFrame frame;
  try {
    const Path path = pack_path(root_, place.pack);
    const std::optional<Pack> pack = Pack::open(path);
    if (!pack) throw damaged(path, "it is missing");
    frame = std::make_shared<const Frame>(pack->read(place.frame));
  } catch (...) {
    promise.set_exception(std::current_exception());
    lock.lock();
    kept_.remove_if([&](const Kept& kept) { return kept.place == place; });
    throw;
  }
  promise.set_value(frame);

  lock.lock();
  std::size_t memory = 0;
  std::size_t count = 0;
  for (auto kept = kept_.begin(); kept != kept_.end();) {
    if (kept->place == place) kept->memory = frame->memory();
    memory += kept->memory;
    kept = memory > kKeptMemory.count || ++count > kMostKept ? kept_.erase(kept) : std::next(kept);
  }
  return frame;
}

}  // namespace headroom::cache
