#include <fmt/core.h>
#include <gmock/gmock.h>

#include <list>
#include <set>

#include "core/eviction/executor.h"
#include "core/host/configuration.h"
#include "core/host/host.h"
#include "core/inventory/accounts.h"
#include "tests/support/stores.h"

namespace headroom::test {
namespace {

namespace fs = std::filesystem;

constexpr Bytes kPayload = mib(6);

/// A real store on a disk of its own, which can be given numbered pieces of data.
class Subject {
 public:
  virtual ~Subject() = default;
  virtual std::string source() const = 0;
  virtual void add(int piece) = 0;
  /// Puts it to use, until the end of the test.
  virtual void occupy(int piece) = 0;
  virtual bool has(int piece) const = 0;

  LoopFilesystem disk{"ext4", mib(600)};
  Bytes empty = disk.used().bytes;
};

class WithRegistry : public Subject {
 protected:
  std::string name(int piece) const { return fmt::format("{}/piece:{}", registry_.host(), piece); }
  std::string publish(int piece) const { return push(runnable_image(kPayload, piece), name(piece)); }
  std::string publish_base() const { return push(runnable_image(), registry_.host() + "/base:1"); }

 private:
  LabRegistry registry_;
};

/// Docker and Podman take the same commands.
template <typename Engine, auto... kOptions>
class Images : public WithRegistry {
 public:
  std::string source() const override { return engine_.source(); }
  void add(int piece) override { engine_.run({"pull", publish(piece)}); }
  void occupy(int piece) override { engine_.run({"create", "--network=none", name(piece), "/bin/busybox"}); }
  bool has(int piece) const override { return engine_.try_run({"image", "inspect", name(piece)}).exit_code == 0; }

 private:
  Engine engine_{kOptions..., disk / "engine"};
};

class ContainerdImages : public WithRegistry {
 public:
  std::string source() const override { return engine_.source(); }
  void add(int piece) override { engine_.run({"-n", "ci", "images", "pull", "--plain-http", publish(piece)}); }
  void occupy(int piece) override {
    engine_.run({"-n", "ci", "containers", "create", name(piece), fmt::format("c{}", piece), "/bin/busybox"});
  }
  bool has(int piece) const override {
    return engine_.run({"-n", "ci", "images", "ls", "-q"}).find(name(piece)) != std::string::npos;
  }

 private:
  LabContainerd engine_{disk / "engine"};
};

class Builds : public WithRegistry {
 public:
  void add(int piece) override { output_of(build(context(piece, ""))); }

  void occupy(int piece) override {
    WaitingStep step;
    builds_.emplace_back(build(context(piece, step.instruction())));
    step.await_start();
  }

  bool has(int piece) const override {
    return usage().find(fmt::format("COPY payload-{}", piece)) != std::string::npos;
  }

 protected:
  virtual Invocation build(const Path& context) const = 0;
  virtual std::string usage() const = 0;
  void end_builds() { builds_.clear(); }

 private:
  Path context(int piece, const std::string& more) const {
    return write_context(contexts_ / std::to_string(piece), base_, kPayload, piece, more);
  }

  Scratch contexts_;
  std::string base_ = publish_base();
  std::list<Process> builds_;
};

class StandaloneBuilds : public Builds {
 public:
  ~StandaloneBuilds() override { end_builds(); }
  std::string source() const override { return engine_.source(); }

 private:
  Invocation build(const Path& context) const override {
    return engine_.invocation({"build", "--frontend=dockerfile.v0", "--local", "context=" + context.native(), "--local",
                               "dockerfile=" + context.native()});
  }
  std::string usage() const override { return engine_.run({"du", "--verbose"}); }

  LabBuildkit engine_{disk / "engine"};
};

class ContainerBuilds : public Builds {
 public:
  ContainerBuilds() { docker_.add_builder("ci"); }
  ~ContainerBuilds() override { end_builds(); }
  std::string source() const override { return docker_.source(); }

 private:
  Invocation build(const Path& context) const override {
    return docker_.invocation({"buildx", "build", "--builder=ci", "--network=none", context});
  }
  std::string usage() const override { return docker_.run({"buildx", "du", "--builder=ci", "--verbose"}); }

  LabDocker docker_{DockerStore::containerd, disk / "engine"};
};

class Layouts : public Subject {
 public:
  std::string source() const override { return path_source("layout", disk / "*"); }
  void add(int piece) override {
    write_layout(folder(piece), make_image({noise_layer(kPayload, piece)}));
    write_layout(folder(piece), make_image({noise_layer(kib(8), piece)}));
  }
  void occupy(int piece) override { put(folder(piece) / "ingest/a/data", "part of a blob"); }
  bool has(int piece) const override {
    return fs::exists(folder(piece) / noise_layer(kPayload, piece).blob.descriptor.digest.blob_path());
  }

 private:
  Path folder(int piece) const { return disk / std::to_string(piece); }
};

class Directories : public Subject {
 public:
  std::string source() const override { return path_source("directory", disk / "work/*"); }
  void add(int piece) override { put(folder(piece) / "src/payload", noise(kPayload, piece)); }
  void occupy(int piece) override {
    users_.emplace_back(Invocation{.arguments = {"sleep", "600"}, .folder = folder(piece) / "src"});
  }
  bool has(int piece) const override { return fs::exists(folder(piece) / "src/payload"); }

 private:
  Path folder(int piece) const { return disk / "work" / std::to_string(piece); }
  std::list<Process> users_;
};

struct Kind {
  std::string name;
  std::unique_ptr<Subject> (*make)();

  friend std::ostream& operator<<(std::ostream& out, const Kind& kind) { return out << kind.name; }
};

template <typename Made>
Kind kind(std::string name) {
  return {std::move(name), []() -> std::unique_ptr<Subject> { return std::make_unique<Made>(); }};
}

class SourceContract : public testing::TestWithParam<Kind> {
 protected:
  Inventory scan() {
    Inventory inventory = host_.scan(Purpose::decide);
    EXPECT_THAT(inventory.warnings, testing::IsEmpty());
    std::set<std::pair<std::size_t, std::string>> ids;
    for (const Inventory::ItemFacts& item : inventory.items) {
      EXPECT_TRUE(ids.emplace(item.source, item.id).second) << item.id;
      EXPECT_GT(item.last_used, inventory.time - std::chrono::hours{1}) << item.name();
    }
    return inventory;
  }

  PrunePlan plan_everything(const Inventory& inventory) {
    const PruneGoal goal{Spaces(inventory.filesystems.size(), {gib(1)})};
    return plan_prune(inventory, Usage{inventory}, host_.holds(inventory), goal);
  }

  Execution carry_out(const PrunePlan& plan, const Inventory& inventory) { return host_.execute(plan, inventory, {}); }

  std::unique_ptr<Subject> subject = GetParam().make();

 private:
  Scratch state_;
  Host host_{parse_config("discover = false\nmin_age = 0\n" + subject->source(), "test"), state_.path()};
};

TEST_P(SourceContract, AccountsForItsDiskFreesWhatItPlansAndSparesWhatIsInUse) {
  subject->add(1);
  subject->add(2);
  subject->occupy(2);
  const Bytes before = subject->disk.used().bytes;
  Inventory inventory = scan();
  EXPECT_NEAR(static_cast<double>(draw_accounts(inventory).at(0).unaccounted), subject->empty.real(), mib(1).real());

  PrunePlan plan = plan_everything(inventory);
  EXPECT_TRUE(subject->has(1)) << "a survey changes nothing";
  const Execution done = carry_out(plan, inventory);
  for (const RemovalRecord& left : done.left) ADD_FAILURE() << left.name << " was left: " << left.reason;
  EXPECT_FALSE(subject->has(1));
  EXPECT_TRUE(subject->has(2));
  EXPECT_GE(plan.freed.at(0).bytes, kPayload);
  EXPECT_NEAR((before - subject->disk.used().bytes).real(), plan.freed.at(0).bytes.real(), mib(1).real());

  // The same plan again finds everything gone, which is no error.
  for (const RemovalRecord& left : carry_out(plan, inventory).left)
    EXPECT_THAT(left.reason, testing::HasSubstr("gone"));

  // What comes into use between the plan and its execution stays.
  subject->add(3);
  inventory = scan();
  plan = plan_everything(inventory);
  ASSERT_GE(plan.freed.at(0).bytes, kPayload);
  subject->occupy(3);
  EXPECT_THAT(carry_out(plan, inventory).left, testing::Not(testing::IsEmpty()));
  EXPECT_TRUE(subject->has(3));
}

INSTANTIATE_TEST_SUITE_P(
    Sources, SourceContract,
    testing::Values(kind<Images<LabDocker, DockerStore::classic>>("DockerClassic"),
                    kind<Images<LabDocker, DockerStore::containerd>>("DockerContainerd"),
                    kind<Images<LabDocker, DockerStore::current_classic>>("CurrentDockerClassic"),
                    kind<Images<LabDocker, DockerStore::current_containerd>>("CurrentDockerContainerd"),
                    kind<Images<LabPodman, PodmanRelease::current>>("CurrentPodman"), kind<Images<LabPodman>>("Podman"),
                    kind<ContainerdImages>("Containerd"), kind<StandaloneBuilds>("StandaloneWithBuildkitd"),
                    kind<ContainerBuilds>("ContainerWithBuildkitd"), kind<Layouts>("Layout"),
                    kind<Directories>("Directory")),
    testing::PrintToStringParamName());

}  // namespace
}  // namespace headroom::test
