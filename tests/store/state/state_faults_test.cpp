#include <gmock/gmock.h>

#include "base/parallel.h"
#include "base/text.h"
#include "store/state/index.h"
#include "store/state/ledger.h"
#include "store/state/ledger_repair.h"
#include "tests/support/cache_contents.h"
#include "tests/support/fault_trial.h"
#include "tests/support/scratch.h"

namespace headroom::test {
namespace {

using Lasting = Promises::Lasting;

void keep_books(const Path& folder, Promises& promises) {
  std::optional<Ledger> ledger;
  std::optional<Ledger> leases_ledger;
  promises.step({}, [&] { ledger.emplace(folder / Ledger::kFileName); });
  promises.step({}, [&] { leases_ledger.emplace(folder / Ledger::kFileName); });
  const auto change_leases = [&](const Facts& effects, const std::function<void(std::vector<Lease>&)>& change) {
    promises.step(
        effects, [&] { leases_ledger->update_leases(change); }, Lasting::through_a_kill);
  };
  for (const std::string name : {"a", "b"}) {
    promises.step({{"pin " + name, "set"}}, [&] { ledger->pin(name, {}); });
    change_leases({{"lease " + name, "open"}},
                  [&](auto& leases) { leases.push_back({.job = name, .admitted = TimePoint{}}); });
    promises.step({{"removals of " + name, "40"}}, [&] {
      ledger->record({40, RemovalRecord{.name = name, .reason = noise({200}, 1)}});
    });
  }
  change_leases({{"lease a", ""}}, [](auto& leases) { leases.at(0).ended = TimePoint{}; });
  promises.step({{"pin a", ""}}, [&] { ledger->unpin("a"); });
}

Facts read_books(const Path& folder) {
  const Path file = folder / Ledger::kFileName;
  EXPECT_EQ(ledger_damage(file), std::nullopt);
  Facts facts;
  Ledger ledger{file};
  for (const std::string& pin : ledger.pins()) facts["pin " + pin] = "set";
  for (const Lease& lease : Ledger{file}.open_leases()) facts["lease " + lease.job] += "open";
  std::map<std::string, int> removals;
  for (const RemovalRecord& removal : ledger.removals()) {
    facts["removals of " + removal.name] = std::to_string(++removals[removal.name]);
  }
  return facts;
}

const FaultTrial kLedgerTrial{keep_books, read_books};

TEST(LedgerFaults, APowerCutLosesNoPinAndAKillNoLease) { kLedgerTrial.cut_each_change(); }
TEST(LedgerFaults, AnyChangeMayFail) { kLedgerTrial.fail_each_change(); }

const FaultTrial kRepairTrial{
    .work =
        [](const Path& folder, Promises& promises) {
          const Path file = folder / Ledger::kFileName;
          promises.step({{"pins", "kept"}}, [] {});
          promises.step({{"repaired", "yes"}}, [&] { repair_ledger(file, wall_time()); });
        },
    .examine =
        [](const Path& folder) {
          const Path file = folder / Ledger::kFileName;
          const bool repaired = !ledger_damage(file);
          if (!repaired) repair_ledger(file, wall_time());
          return Facts{{"repaired", repaired ? "yes" : ""}, {"pins", join(Ledger{file}.pins(), " ")}};
        },
    .prepare =
        [](const Path& folder) {
          Ledger{folder / Ledger::kFileName}.pin("kept", {});
          damage(folder / Ledger::kFileName, 0);
        }};

TEST(LedgerFaults, ARepairThatIsCutLosesNoPin) { kRepairTrial.cut_each_change(); }
TEST(LedgerFaults, ARepairThatFailsLosesNoPin) { kRepairTrial.fail_each_change(); }

TEST(LedgerFaults, ManyMayBeTheFirstToOpenIt) {
  for (int round = 0; round < 5; ++round) {
    const Scratch scratch;
    parallel_for(8, 8, [&](std::size_t i) { Ledger{scratch / "ledger.db"}.pin(std::to_string(i), {}); });
    EXPECT_EQ(Ledger{scratch / "ledger.db"}.pins().size(), 8U);
  }
}

std::vector<FileRecord> files_of(const std::string& stamp) {
  return {{noise(kib(6), stamp.size()), kib(8), stamp, {{.start = 4096, .length = kib(4) * stamp.size()}}}};
}

/// The index promises nothing but never to fail, and to hold no half of a layer.
void keep_index(const Path& folder, Promises& /*promises*/) {
  Index index{folder / "index.db"};
  for (const std::string stamp : {"1", "22"}) {
    const Index::Batch batch{index};
    for (const char* key : {"a", "b"}) index.save_layer(key, stamp, {mib(1), 1}, files_of(stamp));
  }
  index.forget_layer("a");
  index.save_layer("c", "333", {mib(1), 1}, files_of("333"));
  index.return_to_disk();
  EXPECT_EQ(index.trouble(), std::nullopt);
}

Facts read_index(const Path& folder) {
  Index index{folder / "index.db"};
  for (const auto& [key, measurement] : index.measurements()) {
    EXPECT_EQ(index.files(key), files_of(measurement.stamp));
    EXPECT_EQ(measurement.shared, files_of(measurement.stamp).front().shared);
  }
  index.save_layer("new", "1", {}, files_of("1"));
  EXPECT_EQ(index.trouble(), std::nullopt);
  EXPECT_FALSE(exists(folder / "index.db.damaged"));
  return {};
}

const FaultTrial kIndexTrial{keep_index, read_index};

TEST(IndexFaults, APowerCutLeavesWholeLayers) { kIndexTrial.cut_each_change(); }
TEST(IndexFaults, AnyChangeMayFail) { kIndexTrial.fail_each_change(); }

}  // namespace
}  // namespace headroom::test
