#include "store/cache/deduplicate.h"

#include "base/log.h"
#include "base/parallel.h"
#include "store/cache/recipe_reader.h"
#include "store/cache/segment_maker.h"

namespace headroom::cache {
namespace {

/// Reading a blob apart is the work of one thread, which keeps no more than these busy.
constexpr std::size_t kMostThreads = 3;
/// A first build gains nothing yet, so it may take this much more room than it did whole.
constexpr double kLargestGrowth = 1.25;
constexpr double kReadBackShare = 0.25;

/// Hands a blob's batches to several threads.
class Work {
 public:
  Work(Splitter& splitter, const File& blob, const Pace& pace) : splitter_{splitter}, blob_{blob}, pace_{pace} {}

  /// The batch's number, or nothing if there are no more.
  std::optional<std::size_t> next(Batch& batch) {
    const std::scoped_lock lock{mutex_};
    try {
      if (outcome_ || !splitter_.next(batch)) return std::nullopt;
    } catch (const Error& error) {
      if (error.kind() != ErrorKind::corrupt) throw;
      log::debug("{} stays whole: {}", blob_.path().native(), error.what());
      outcome_ = Outcome::better_whole;
      return std::nullopt;
    }
    const double split = Bytes{batch.in_blob.end}.real() / Bytes{blob_.size()}.real();
    if (!pace_.proceed(split * (1 - kReadBackShare))) outcome_ = Outcome::given_up;
    return batches_++;
  }

  void give_up() {
    const std::scoped_lock lock{mutex_};
    outcome_ = Outcome::given_up;
  }

  /// Set if the work ended early.
  std::optional<Outcome> outcome() const { return outcome_; }

 private:
  Splitter& splitter_;
  const File& blob_;
  const Pace& pace_;
  std::mutex mutex_;
  std::size_t batches_ = 0;
  std::optional<Outcome> outcome_;
};

Outcome write_recipe(const CacheFolder& root, Pieces& pieces, Splitter& splitter, const File& blob, File& recipe_file,
                     const Pace& pace) {
  PackWriter packs{root, pieces.index()};
  RecipeWriter recipe{recipe_file};
  Work work{splitter, blob, pace};
  const std::size_t threads = std::clamp<std::size_t>(pace.threads, 1, kMostThreads);
  parallel_for(threads, threads, [&](std::size_t) {
    SegmentMaker maker{blob, pieces, packs};
    Batch batch;
    try {
      while (const std::optional<std::size_t> number = work.next(batch)) recipe.add(*number, maker.make(batch));
    } catch (...) {
      work.give_up();
      throw;
    }
  });
  if (work.outcome()) return *work.outcome();
  recipe.finish();
  const Bytes added = packs.finish() + Bytes{recipe_file.size()};
  return added <= Bytes{blob.size()}.scaled(kLargestGrowth) ? Outcome::deduplicated : Outcome::better_whole;
}

Outcome read_back(Pieces& pieces, const Path& recipe, const Digest& digest, const Pace& pace) {
  try {
    const std::size_t ahead = pace.threads > 1 ? std::min(pace.threads, kMostThreads) : 0;
    const std::unique_ptr<BlobReader> reader = read_recipe(Recipe{File::open(recipe).value()}, pieces, ahead);
    Bytes done;
    const std::optional<Digest> made = digest_of(*reader, digest.algorithm(), [&](Bytes part) {
      done += part;
      return pace.proceed(1 - kReadBackShare * (1 - done.real() / reader->size().real()));
    });
    if (!made) return Outcome::given_up;
    if (made == digest) return Outcome::deduplicated;
    log::debug("not using a recipe of {}: it reads back to another digest", digest.string());
  } catch (const Error& error) {
    if (error.kind() != ErrorKind::corrupt) throw;
    log::warning("not using a recipe of {}: {}", digest.string(), error.describe());
  }
  return Outcome::better_whole;
}

/// For a blob that was pushed again: its recipe stays if that is sound, and is removed if not.
Outcome try_old_recipe(Cache::Parts& parts, const Digest& digest, const Pace& pace) {
  const Path recipe = parts.blobs.path(Form::recipe, digest);
  if (!status_of(recipe)) return Outcome::better_whole;
  Pieces pieces{parts.root};
  const Outcome outcome = read_back(pieces, recipe, digest, pace);
  if (outcome == Outcome::given_up) return outcome;
  // The new copy has to be durable before the old one goes, and the old one before the new one does.
  sync_folder(outcome == Outcome::deduplicated ? parts.root.recipes() : parts.root.pending());
  if (outcome == Outcome::deduplicated) return outcome;
  remove_durably(recipe);
  pieces.index().forget_packs_except(digests_in(parts.root.recipes()));
  return outcome;
}

}  // namespace

Outcome deduplicate(Cache::Parts& parts, const File& blob, const Digest& digest, const Pace& pace) {
  const std::unique_ptr<Splitter> splitter = Splitter::of(blob);
  if (!splitter) return Outcome::better_whole;
  require_room(parts.root.path());
  StagedFile recipe{parts.root.staging()};
  // With an index connection and frames of its own, so that no pull waits for a mutex that low-priority work holds.
  Pieces pieces{parts.root};
  Outcome outcome = write_recipe(parts.root, pieces, *splitter, blob, recipe.file(), pace);
  pieces.drop_frames();  // It is the disk that has to have them.
  if (outcome == Outcome::deduplicated) outcome = read_back(pieces, recipe.file().path(), digest, pace);
  if (outcome != Outcome::deduplicated) return outcome;
  keep_reserve(parts.root);
  pieces.index().shrink();
  recipe.commit(parts.blobs.path(Form::recipe, digest));
  return outcome;
}

std::vector<Digest> pending_blobs(Cache::Parts& parts) {
  std::multimap<Bytes, Digest> by_size;
  for (const Digest& digest : digests_in(parts.root.pending()))
    by_size.emplace(parts.blobs.size_if_sound(digest), digest);
  std::vector<Digest> digests;
  for (const auto& [size, digest] : by_size) digests.push_back(digest);
  return digests;
}

Outcome settle(Cache::Parts& parts, const Digest& digest, const Pace& pace) {
  const Path original = parts.blobs.path(Form::pending, digest);
  const std::optional<File> blob = File::open(original);
  if (!blob) return Outcome::given_up;
  Outcome outcome = try_old_recipe(parts, digest, pace);
  if (outcome == Outcome::better_whole) outcome = deduplicate(parts, *blob, digest, pace);
  if (outcome == Outcome::deduplicated) {
    remove_durably(parts.blobs.path(Form::whole, digest));  // An older copy would be read before the recipe.
    remove_entry(original);
  }
  if (outcome == Outcome::better_whole) {
    move_file(original, parts.blobs.path(Form::whole, digest));
    sync_folder(parts.root.whole());
  }
  return outcome;
}

}  // namespace headroom::cache
