#include <gmock/gmock.h>

#include <deque>
#include <random>

#include "core/host/configuration.h"
#include "core/host/prune.h"
#include "os/process_tree.h"
#include "tests/support/scratch.h"
#include "tests/support/stores.h"

namespace headroom::test {
namespace {

using namespace std::chrono_literals;
namespace fs = std::filesystem;

/// An engine that deletes whatever it is asked to, so that only headroom's holds keep anything.
struct RecklessEngine {
  enum class Health { sound, half_readable, down, vanished, refusing };
  struct Image {
    Item item;
    bool must_stay = false;  ///< By the test's own account.
    bool gone = false;
  };

  Path root;
  Health health = Health::sound;
  std::vector<Image> images;
  std::vector<ContainerFacts> containers;
};

/// By their roots, which stand in the configuration.
std::map<Path, RecklessEngine> engines;

class RecklessSource : public Source {
 public:
  static const SourceKind kKind;

  explicit RecklessSource(const SourceConfig& config) : engine_{engines.at(*config.root)} {}
  const SourceKind& kind() const override { return kKind; }
  std::string name() const override { return engine_.root; }

  Survey survey(Purpose /*purpose*/) override {
    if (engine_.health == RecklessEngine::Health::down) throw Error{ErrorKind::unreachable, "it is down"};
    Survey survey{.listing = {.roots = {engine_.root}}, .engine = Engine{}, .containers = engine_.containers};
    const bool half = engine_.health == RecklessEngine::Health::half_readable;
    if (half) survey.problem = "its holds cannot be read";
    std::map<std::size_t, std::size_t> positions;
    for (std::size_t i = 0; i < engine_.images.size(); ++i) {
      if (engine_.images[i].gone) continue;
      Item item = engine_.images[i].item;
      positions[i] = survey.listing.items.size();
      for (std::size_t& parent : item.parents) parent = positions.at(parent);
      item.layers = {survey.listing.layers.size()};
      if (half) item.hold.reset();
      survey.listing.layers.push_back({.root = engine_.root, .path = item.id, .owner = "images", .stamp = "1"});
      survey.listing.items.push_back(item);
    }
    return survey;
  }

  Removal remove(const Item& item) override {
    if (engine_.health == RecklessEngine::Health::refusing) throw Error{ErrorKind::unreachable, "it has just died"};
    EXPECT_EQ(engine_.health, RecklessEngine::Health::sound) << item.name();
    for (RecklessEngine::Image& image : engine_.images) image.gone = image.gone || image.item.id == item.id;
    fs::remove(engine_.root / item.id);
    return {};
  }

 private:
  RecklessEngine& engine_;
};

const SourceKind RecklessSource::kKind{"reckless", SourceKind::Role::engine, nullptr, open_one<RecklessSource>};

/// Engines and scratch folders side by side under one pattern, with pins, a job and a real ledger.
class RandomHost {
 public:
  explicit RandomHost(std::uint64_t seed) : random_{seed} {
    engines.clear();
    fs::create_directory(state_);
    for (int i = 0; i < 6; ++i)
      folders_[put(work_ / fmt::format("folder{}/data", i), noise(kib(8), i)).parent_path()] = false;
    for (std::size_t i = 0, count = 1 + below(3); i < count; ++i) add_engine(work_ / fmt::format("engine{}/root", i));
    make_old(work_);
    Ledger::in(state_).update_leases([&](std::vector<Lease>& leases) { leases.push_back(job_); });
  }

  /// Returns how many items went.
  std::size_t prune_once() {
    Config config =
        parse_config("discover = false\n" + path_source("directory", work_ / "*") +
                         "[http]\nlisten = ':5959'\n"
                         "tls_certificate = '/c'\ntls_key = '/k'\n[[http.user]]\nname = 'a'\npassword_file = '/p'",
                     "test");
    for (auto& [root, engine] : engines) {
      engine.health = below(2) == 0 ? RecklessEngine::Health::sound : static_cast<RecklessEngine::Health>(below(5));
      // Discovery loses an engine only after it has found it.
      if (engine.health == RecklessEngine::Health::vanished && !seen_.contains(root))
        engine.health = RecklessEngine::Health::down;
      if (engine.health == RecklessEngine::Health::vanished) continue;
      if (engine.health != RecklessEngine::Health::down) seen_.insert(root);
      config.sources.push_back({.kind = &RecklessSource::kKind, .root = root});
    }
    Host host{config, state_};
    const Space more{kib(16) * (1 + below(12))};
    const bool is_emergency = below(2) == 0;
    const auto room = [&](const Filesystem& disk) {
      const Space wanted = disk.available + more;
      return is_emergency ? Room{wanted, {}, wanted, wanted} : Room{wanted};
    };
    try {
      return prune(host, {room}).removed.size();
    } catch (const Error& error) {
      EXPECT_THAT(error.what(), testing::StartsWith("nothing was removed"));
      return 0;
    }
  }

  void expect_nothing_lost() const {
    for (const auto& [folder, must_stay] : folders_) EXPECT_TRUE(!must_stay || fs::exists(folder / "data")) << folder;
    for (const auto& [root, engine] : engines) {
      for (const RecklessEngine::Image& image : engine.images) {
        EXPECT_FALSE(image.gone && image.must_stay) << image.item.name();
        EXPECT_EQ(fs::exists(root / image.item.id), !image.gone) << image.item.name();
        for (const std::size_t parent : image.item.parents) EXPECT_TRUE(image.gone || !engine.images[parent].gone);
      }
    }
  }

 private:
  std::size_t below(std::size_t limit) { return random_() % limit; }

  void add_engine(const Path& root) {
    RecklessEngine& engine = engines[root] = {root};
    for (std::size_t i = 0; i < 8; ++i) engine.images.push_back(make_image(root, i));
    const auto folder = std::next(folders_.begin(), static_cast<std::ptrdiff_t>(below(folders_.size())));
    folder->second = true;
    engine.containers.push_back(
        {.id = "c", .name = "stopped", .mounts = {folder->first / (below(2) == 0 ? "" : "data")}});
  }

  RecklessEngine::Image make_image(const Path& root, std::size_t position) {
    const std::string id = fmt::format("image{}", images_++);
    put(root / id, noise(kib(8), images_));
    Item item{.id = id, .names = {id + ":1"}, .restore = Restore::pull, .repositories = {"example.com/" + id}};
    item.last_used = wall_time() - std::array<Duration, 3>{5s, 2min, 24h}.at(below(3));
    if (position > 0 && below(3) == 0) item.parents = {below(position)};
    switch (below(10)) {
      case 0:
        item.hold = in_use("used by a container");
        break;
      case 1:
        Ledger::in(state_).pin(id, wall_time());
        break;
      case 2:
        job_.claims.images.insert(id + ":1");
        break;
      case 3:
        item.restore = Restore::never;
        break;
      case 4:
        item.repositories = {"runner-1:5959/" + id};
        break;
      default:
        return {item};
    }
    return {item, true};
  }

  std::mt19937_64 random_;
  Scratch scratch_;
  Path state_ = scratch_ / "state";
  Path work_ = scratch_ / "work";
  std::map<Path, bool> folders_;  ///< With whether each must stay.
  std::set<Path> seen_;
  std::size_t images_ = 0;
  // It begins after every use, so it holds only what it names.
  Lease job_{.job = "job",
             .process = read_process(::getpid()).value().id,
             .asked = wall_time(),
             .admitted = wall_time(),
             .expires = wall_time() + 1h};
};

TEST(Safety, NoPruneTakesAHeldItemOrALastCopyWhileSourcesFailAtRandom) {
  constexpr std::uint64_t kHosts = 60;
  std::size_t removed = 0;
  for (std::uint64_t seed = 1; seed <= kHosts && !HasFailure(); ++seed) {
    SCOPED_TRACE(fmt::format("seed {}", seed));
    RandomHost host{seed};
    for (int round = 0; round < 4; ++round) {
      removed += host.prune_once();
      host.expect_nothing_lost();
    }
  }
  EXPECT_GT(removed, 3 * kHosts);
}

}  // namespace

}  // namespace headroom::test
