#include <fmt/core.h>
#include <gmock/gmock.h>

#include <list>
#include <set>

#include "agent/http/server.h"
#include "core/eviction/executor.h"
#include "core/host/configuration.h"
#include "core/host/host.h"
#include "core/inventory/accounts.h"
#include "core/kubernetes/pod_watch.h"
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

/// A real containerd, with only as much of a cluster as says which pods are pending. Nothing but that holds an image.
class NodeImages : public WithRegistry {
 public:
  NodeImages() {
    fs::create_directories(disk / "kubelet/pods");
    put(account_ / "token", "any");
  }
  ~NodeImages() override { add_event(""); }

  std::string source() const override {
    return fmt::format(
        "[kubernetes]\nnode = 'node'\napi = 'http://{}'\naccount = '{}'\n"
        "[[source]]\nkind = 'kubernetes'\nhost = '{}'\nroot = '{}/kubelet'\n",
        api_.address().string(), account_.path().native(), engine_.socket().native(), disk.path().native());
  }
  void add(int piece) override { engine_.run({"-n", "k8s.io", "images", "pull", "--plain-http", publish(piece)}); }
  void occupy(int piece) override {
    watch_ = PodWatch::shared(parse_config(source(), "test").kubernetes);
    add_event(fmt::format(R"({{"type": "ADDED", "object": {{"metadata": {{"uid": "{}", "resourceVersion": "{}"}}, )"
                          R"("spec": {{"containers": [{{"image": "{}"}}]}}}}}})"
                          "\n",
                          piece, events_.size() + 1, name(piece)));
    ASSERT_TRUE(eventually([&] { return watch_->pods()->by_uid.contains(std::to_string(piece)); }));
  }
  bool has(int piece) const override {
    return engine_.run({"-n", "k8s.io", "images", "ls", "-q"}).find(name(piece)) != std::string::npos;
  }

 private:
  /// An empty one ends the last watch.
  void add_event(std::string line) {
    const std::lock_guard lock{mutex_};
    events_.push_back(std::move(line));
    added_.notify_all();
  }

  http::Answer answer(const http::Request& request) {
    if (request.path.ends_with("/configz")) return http::plain_text(200, R"({"kubeletconfig": {}})");
    if (request.path != "/api/v1/pods") return http::plain_text(403, "no");
    if (!request.parameter("watch")) return http::plain_text(200, R"({"metadata": {"resourceVersion": "0"}})");
    const std::size_t seen = std::stoul(request.parameter("resourceVersion").value());
    std::unique_lock lock{mutex_};
    added_.wait(lock, [&] { return events_.size() > seen; });
    return http::Response{.body = events_[seen]};
  }

  LabContainerd engine_{disk / "engine"};
  Scratch account_;
  std::mutex mutex_;
  std::condition_variable added_;
  std::vector<std::string> events_;
  http::Server api_{{.port = 0}, {}, std::bind_front(&NodeImages::answer, this)};
  std::shared_ptr<PodWatch> watch_;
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
                    kind<ContainerdImages>("Containerd"), kind<NodeImages>("Node"),
                    kind<StandaloneBuilds>("StandaloneWithBuildkitd"), kind<ContainerBuilds>("ContainerWithBuildkitd"),
                    kind<Layouts>("Layout"), kind<Directories>("Directory")),
    testing::PrintToStringParamName());

}  // namespace
}  // namespace headroom::test
