#include "tests/support/fault_trial.h"

#include <fmt/core.h>
#include <gmock/gmock.h>

#include "base/error.h"
#include "tests/support/scratch.h"
#include "tests/support/watched_disk.h"

namespace headroom::test {
namespace {

using Lasting = Promises::Lasting;

/// Coprime to the few changes that one kind of write takes, so that the sample meets each of them.
constexpr std::size_t kQuickStride = 7;

std::size_t rounds() { return std::stoul(environment("HEADROOM_FAULT_ROUNDS").value_or("0")); }
std::size_t stride() { return rounds() > 0 ? 1 : kQuickStride; }

/// Images of the disk, each with what it has to hold. They can be examined only once nothing is watched.
class Evidence {
 public:
  explicit Evidence(std::size_t seed) : dice_(seed) {}

  void add(WatchedDisk& disk, Survival survival, const Promises& promises, const std::string& when) {
    const Lasting event = survival == Survival::everything ? Lasting::through_a_kill : Lasting::through_a_power_cut;
    cases_.try_emplace({disk.image(survival, dice_), promises.after(event)},
                       fmt::format("{}, survival {}", when, static_cast<int>(survival)));
  }

  /// Returns how many differed.
  std::size_t examine(const FaultTrial& trial) const {
    for (const auto& [key, when] : cases_) {
      SCOPED_TRACE(when);
      const Scratch scratch;
      restore(key.first, scratch.path());
      Facts facts;
      EXPECT_NO_THROW(facts = trial.examine(scratch.path()));
      for (const auto& [name, values] : key.second) EXPECT_THAT(values, testing::Contains(facts[name])) << name;
      if (testing::Test::HasFailure()) break;
    }
    return cases_.size();
  }

 private:
  std::mt19937 dice_;
  std::map<std::pair<DiskImage, Promises::Allowed>, std::string> cases_;
};

void record(std::size_t changes, std::size_t images) {
  EXPECT_GT(changes, 0U);
  testing::Test::RecordProperty("changes", static_cast<int>(changes));
  testing::Test::RecordProperty("images", static_cast<int>(images));
}

}  // namespace

void Promises::step(const Facts& effects, const std::function<void()>& operation, Lasting lasting) {
  for (const auto& [name, value] : effects) {
    for (Allowed* allowed : {&after_kill_, &after_cut_}) {
      allowed->try_emplace(name, std::set<std::string>{""}).first->second.insert(value);
    }
  }
  try {
    operation();
  } catch (const Error&) {
    if (!on_failure) throw;
    on_failure();
    operation();
  }
  for (const auto& [name, value] : effects) {
    after_kill_[name] = {value};
    if (lasting == Lasting::through_a_power_cut) after_cut_[name] = {value};
  }
}

void FaultTrial::cut_each_change() const {
  std::size_t changes = 0;
  std::size_t images = 0;
  for (std::size_t round = 0; round < std::max<std::size_t>(rounds(), 1) && !testing::Test::HasFailure(); ++round) {
    const Scratch scratch;
    prepare(scratch.path());
    Evidence evidence{round};
    {
      Promises promises;
      std::optional<WatchedDisk> disk;
      const auto cut = [&] {
        const std::string when = fmt::format("round {}, cut before change {}", round, changes);
        evidence.add(*disk, Survival::random, promises, when);
        if (round > 0) return;
        for (const Survival survival : {Survival::nothing, Survival::names, Survival::everything}) {
          evidence.add(*disk, survival, promises, when);
        }
      };
      changes = 0;
      disk.emplace(scratch.path(), [&] {
        if (changes % stride() == 0) cut();
        ++changes;
      });
      work(scratch.path(), promises);
      cut();
    }
    images += evidence.examine(*this);
  }
  record(changes, images);
}

void FaultTrial::fail_each_change() const {
  std::size_t images = 0;
  for (std::size_t failing = 0; !testing::Test::HasFailure(); failing += stride()) {
    const std::string when = fmt::format("change {} failed", failing);
    const Scratch scratch;
    prepare(scratch.path());
    Evidence evidence{failing};
    std::size_t changes = 0;
    {
      WatchedDisk disk{scratch.path(), [&] {
                         if (changes++ == failing)
                           throw Error{failing % 2 == 0 ? ErrorKind::failed : ErrorKind::disk_full, "injected"};
                       }};
      Promises promises;
      promises.on_failure = [&] { evidence.add(disk, Survival::everything, promises, when + " just now"); };
      ASSERT_NO_THROW(work(scratch.path(), promises)) << when;
      for (const Survival survival : {Survival::nothing, Survival::everything})
        evidence.add(disk, survival, promises, when);
    }
    images += evidence.examine(*this);
    if (changes <= failing) return record(changes, images);
  }
}

}  // namespace headroom::test
