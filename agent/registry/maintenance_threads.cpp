#include "agent/registry/maintenance_threads.h"

#include <sys/resource.h>
#include <unistd.h>

#include <algorithm>

#include "base/log.h"
#include "base/text.h"
#include "core/host/cache_maintenance.h"
#include "os/filesystem.h"
#include "store/cache/parts.h"
#include "store/disk.h"

namespace headroom::registry {
namespace {

using namespace std::chrono_literals;

constexpr Duration kLull = 3s;
/// A runner that is never idle must not fill its disk with whole layers.
constexpr Duration kLongestDelay = 2min;
/// Nor may they take more than this share of what is available, or a prune would remove what could have stayed.
constexpr double kLargestBacklog = 0.05;
constexpr Duration kWeighingInterval = 1s;
constexpr Duration kCollectionInterval = 15min;
constexpr Duration kTrimmingInterval = 10s;

constexpr int kDeduplicationNice = 19;
/// Pushes wait while a collection removes names, so that must not starve.
constexpr int kCollectionNice = 10;

void be_nice(int nice) {
  const auto thread = static_cast<id_t>(::gettid());
  if (::getpriority(PRIO_PROCESS, thread) < nice) ::setpriority(PRIO_PROCESS, thread, nice);
}

bool backlog_crowds_disk(Cache& cache) try {
  const Path folder = cache.parts().root.pending();
  return cache::size_on_disk(folder) > filesystem_at(folder).available.bytes.scaled(kLargestBacklog);
} catch (const Error&) {  // Nothing has been stored yet.
  return false;
}

}  // namespace

MaintenanceThreads::MaintenanceThreads(Cache& cache, const Config& config, Path state_folder)
    : cache_{cache},
      config_{config},
      state_folder_{std::move(state_folder)},
      deduplicator_{std::bind_front(&MaintenanceThreads::deduplicate, this)},
      collector_{std::bind_front(&MaintenanceThreads::collect, this)} {}

void MaintenanceThreads::tick(Traffic& traffic, bool jobs_running) {
  if (changed_.exchange(false)) traffic.stored = true;
  const bool transferred = traffic.moved.exchange(false);
  if (transferred || jobs_running) since_busy_ = {};
  if (!backlog_ && !deduplicator_.busy()) backlog_age_ = {};
  if (transferred) backlog_ = true;
  if (since_weighing_.elapsed() >= kWeighingInterval) {
    since_weighing_ = {};
    crowds_disk_ = (backlog_ || deduplicator_.busy()) && backlog_crowds_disk(cache_);
  }
  const bool lull = since_busy_.elapsed() >= kLull;

  may_deduplicate_ = lull || backlog_age_.elapsed() >= kLongestDelay || crowds_disk_;
  if (may_deduplicate_ && !deduplicator_.busy() && backlog_.exchange(false)) deduplicator_.wake();
  if (since_collection_.elapsed() >= kCollectionInterval + (lull ? 0s : kLongestDelay)) {
    since_collection_ = {};
    collection_due_ = true;
    collector_.wake();
  } else if (since_trimming_.elapsed() >= kTrimmingInterval && !deduplicator_.busy() &&
             may_have_grown_.exchange(false)) {
    since_trimming_ = {};
    collector_.wake();
  }
}

void MaintenanceThreads::deduplicate(const std::stop_token& stop) {
  be_nice(kDeduplicationNice);
  use_idle_io_priority();
  may_have_grown_ = true;
  const std::size_t threads = std::clamp(std::thread::hardware_concurrency() / 2, 1U, 2U);
  while (cache_.deduplicate_next(stop, threads)) {
    changed_ = true;
    if (!may_deduplicate_) break;
  }
  // A prune interrupts this work, which then has to be taken up again.
  if (cache_.parts().root.exists() && !cache::digests_in(cache_.parts().root.pending()).empty()) backlog_ = true;
}

void MaintenanceThreads::collect(const std::stop_token& stop) {
  be_nice(kCollectionNice);
  const bool collects = collection_due_.exchange(false);
  Collection collection = collects ? cache_.collect(stop) : Collection{};
  const Trimming trimming = keep_cache_limit(cache_, config_, state_folder_, stop);
  collection += trimming.collection;
  if (collects || !trimming.tags.empty()) backlog_ = true;  // Takes up what was interrupted, or had failed.

  if (!std::exchange(has_warned_, !collection.warnings.empty())) {
    for (const std::string& warning : collection.warnings) log::write(log::Level::warning, warning);
  }
  for (const std::string& tag : trimming.tags) log::info("removed {} from the cache, which was over its limit", tag);
  if (collection.blobs + collection.uploads == 0) return;
  changed_ = true;
  log::info("the cache dropped {} and {}, which freed {}", counted(collection.blobs, "unused blob"),
            counted(collection.uploads, "abandoned upload"), to_string(collection.freed));
}

}  // namespace headroom::registry
