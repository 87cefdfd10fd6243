#include <gmock/gmock.h>
#include <sys/mman.h>
#include <sys/wait.h>

#include <array>
#include <atomic>
#include <csignal>
#include <thread>

#include "base/scope_exit.h"
#include "core/sources/cache/source.h"
#include "store/cache/verify.h"
#include "store/state/ledger.h"
#include "store/state/ledger_repair.h"
#include "tests/support/cache_contents.h"
#include "tests/support/layer_generator.h"
#include "tests/support/scratch.h"

namespace headroom::test {
namespace {

using namespace std::chrono_literals;

enum Activity : std::size_t { kPush, kLease, kDeduplication, kCollection, kPrune, kActivities };
constexpr std::array<const char*, kActivities> kActivityNames{"push", "lease", "deduplication", "collection", "prune"};
/// So many of the latest jobs keep their lease and their tag.
constexpr std::size_t kKept = 3;

/// Shared between the test and the process that it kills.
struct Progress {
  std::atomic<std::size_t> leased;  ///< Jobs whose lease was acknowledged,
  std::atomic<std::size_t> pushed;  ///< and whose image was.
  std::atomic<std::size_t> pruned;
  std::array<std::atomic<bool>, kActivities> under_way;
};

/// Jobs take a lease and push an image with their number as its tag, while the cache is deduplicated, collected, and
/// pruned of the tags that no lease holds.
class Workload {
 public:
  Workload(const Scratch& state, const std::vector<Image>& images, Progress& progress)
      : folder_{state / "cache"}, ledger_file_{state / Ledger::kFileName}, images_{images}, progress_{progress} {}

  [[noreturn]] void run() noexcept {
    const std::jthread upkeep{[&] {
      for (;; sleep_for(10ms)) {
        during(kDeduplication, [&] { deduplicate_all(cache_); });
        during(kCollection, [&] { cache_.collect(); });
      }
    }};
    const std::jthread pruner{[&] {
      while (sleep_for(30ms)) during(kPrune, [&] { prune(); });
    }};
    for (Ledger ledger{ledger_file_};; sleep_for(15ms)) run_job(ledger, progress_.pushed);
  }

 private:
  void during(Activity activity, const std::function<void()>& action) {
    progress_.under_way[activity] = true;
    const ScopeExit ended{[&] { progress_.under_way[activity] = false; }};
    action();
  }

  void run_job(Ledger& ledger, std::size_t number) {
    during(kLease, [&] {
      ledger.update_leases([&](std::vector<Lease>& leases) {
        for (Lease& lease : leases) {
          if (std::stoul(lease.run) + kKept < number) lease.ended = wall_time();
        }
        const std::string run = std::to_string(number);
        if (std::ranges::count(leases, run, &Lease::run) == 0) leases.push_back({.run = run, .admitted = wall_time()});
      });
    });
    progress_.leased = number + 1;
    try {
      during(kPush, [&] { store_image(cache_, images_[number % images_.size()], std::to_string(number)); });
      progress_.pushed = number + 1;
    } catch (const Error& error) {
      // On a slow machine, a layer's grace can end before its manifest comes.
      if (std::string_view{error.what()} != "the cache refused a manifest") throw;
    }
  }

  void prune() {
    CacheSource source{folder_, kGraces};
    const Survey survey = source.survey(Purpose::decide);
    const std::vector<Lease> leases = Ledger{ledger_file_}.open_leases();
    std::vector<const Item*> items;
    std::vector<RemovalRecord> records;
    for (const Item& item : survey.listing.items) {
      if (std::ranges::any_of(leases, [&](const Lease& lease) { return item.id == "app:" + lease.run; })) continue;
      items.push_back(&item);
      records.push_back({.kind = item.kind, .id = item.id});
    }
    if (items.empty()) return;
    source.remove_all(items);
    Ledger{ledger_file_}.record(records);
    ++progress_.pruned;
  }

  static constexpr Graces kGraces{.use = 100ms, .upload = 100ms};
  Path folder_;
  Path ledger_file_;
  Cache cache_{folder_, kGraces};
  const std::vector<Image>& images_;
  Progress& progress_;
};

void expect_nothing_lost(const Scratch& state, const std::vector<Image>& images, const Progress& progress) {
  ASSERT_EQ(ledger_damage(state / Ledger::kFileName), std::nullopt);
  const std::vector<Lease> leases = Ledger{state / Ledger::kFileName}.open_leases();
  for (std::size_t job = excess(progress.pushed, kKept); job < progress.leased; ++job) {
    EXPECT_EQ(std::ranges::count(leases, std::to_string(job), &Lease::run), 1) << "job " << job;
  }
  Cache cache{state / "cache"};
  EXPECT_THAT(verify_cache(cache, false).damage, testing::IsEmpty());
  for (std::size_t job = excess(progress.pushed, kKept); job < progress.pushed; ++job) {
    EXPECT_TRUE(cache.manifest("app", std::to_string(job), Reading::brief)) << "job " << job;
    EXPECT_TRUE(holds_image(cache, images[job % images.size()])) << "job " << job;
  }
}

/// `HEADROOM_KILLS=1000` makes a long trial of it.
TEST(Kills, LoseNoAcknowledgedImageAndNoLease) {
  std::vector<Image> images;  // Rebuilds that share most of their files, so that removing one leaves packs partly used.
  for (int i = 0; i < 24; ++i) images.push_back(prose_image(2 * i, 2 * i + 6));
  const Scratch state;
  void* const shared = ::mmap(nullptr, sizeof(Progress), PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0);
  ASSERT_NE(shared, MAP_FAILED);
  const ScopeExit unmap{[&] { ::munmap(shared, sizeof(Progress)); }};
  Progress& progress = *new (shared) Progress{};

  LayerGenerator dice{1};
  std::array<int, kActivities> interrupted{};
  const int wanted = std::stoi(environment("HEADROOM_KILLS").value_or("25"));
  int kills = 0;
  for (; (kills < wanted || progress.pushed < 2 * kKept) && !HasFailure(); ++kills) {
    SCOPED_TRACE(kills);
    const pid_t child = ::fork();
    ASSERT_GE(child, 0);
    if (child == 0) Workload{state, images, progress}.run();
    // On a slow host, lives get longer until enough pushes fit into them.
    sleep_for(std::chrono::microseconds{dice.below(200'000)} * std::max(1, kills - wanted));
    ::kill(child, SIGKILL);
    int status = 0;
    ::waitpid(child, &status, 0);
    ASSERT_EQ(WTERMSIG(status), SIGKILL);
    for (std::size_t i = 0; i < kActivities; ++i) interrupted[i] += progress.under_way[i].exchange(false) ? 1 : 0;
    expect_nothing_lost(state, images, progress);
  }
  RecordProperty("kills", kills);
  RecordProperty("images", static_cast<int>(progress.pushed));
  RecordProperty("prunes", static_cast<int>(progress.pruned));
  for (std::size_t i = 0; i < kActivities; ++i)
    RecordProperty(std::string{"kills_in_"} + kActivityNames[i], interrupted[i]);
}

}  // namespace
}  // namespace headroom::test
