// Kills the clients and daemons of each engine at random moments of their work, and sees whether headroom explains what
// is left, prunes as it plans, and spares a pull and a build that are still running.
//
//   debris_benchmark [KILLS_PER_ENGINE [classic|containerd|container|podman]...]

#include "core/sources/debris.h"

#include <fmt/core.h>

#include <random>

#include "base/error.h"
#include "base/text.h"
#include "os/filesystem.h"
#include "tests/support/docker_host.h"
#include "tests/support/fake_registry.h"
#include "tests/support/stores.h"

namespace headroom::test {
namespace {

using namespace std::chrono_literals;
using Words = std::vector<std::string>;

constexpr Bytes kPayload = mib(40);

class Trial {
 public:
  explicit Trial(std::string name) : name_{std::move(name)} {
    // Podman downloads there.
    create_directory(disk_ / "tmp");
    output_of({{"mount", "--bind", disk_ / "tmp", "/var/tmp"}});
    if (name_ == "podman") {
      podman_.emplace(PodmanRelease::current, disk_ / "storage");
    } else {
      docker_.emplace(name_ == "containerd" ? DockerStore::current_containerd : DockerStore::current_classic,
                      disk_.path());
    }
    if (name_ == "container") docker_->add_builder("ci");
    headroom_.configure("min_age = 0\n" +
                        (podman_ ? podman_->source() + "remove_idle.build_containers = 0\n" : docker_->source()));
    empty_ = used();
  }
  ~Trial() { run_process({{"umount", "/var/tmp"}}); }

  /// Whether all went as it should.
  bool run(int kills) {
    for (int done = 0; done < kills;) done += interrupt(++works_) ? 1 : 0;
    // Under systemd, the service ends when it is idle. What one that stays may have made is debris only after an hour.
    sleep_for(2s);
    if (podman_) podman_->restart();

    FakeRegistry slow{[](const FakeRegistry::Request& request) {
      return request.target == "/v2/" ? std::optional{HttpResponse{200}} : std::nullopt;
    }};
    slow.stall_after(mib(4));
    const std::string slow_image = slow.add("slow:1", make_image({busybox_layer(), noise_layer(mib(8), 0)}));
    const Scratch context;
    WaitingStep step;
    put(context / "waits/Dockerfile", fmt::format("FROM {}\n{}\n", base_, step.instruction()));
    Process pull{engine().invocation(pull_of(slow_image, context / "pulls"))};
    Process build{engine().invocation(build_of(context / "waits", "waits"))};
    step.await_start();
    sleep_for(kQuiet + 2s);
    if (!pull.running()) throw Error{ErrorKind::failed, "the pull did not last: " + pull.err()};
    const Bytes found_before = debris();
    const Json report = headroom({"prune", "--free=100%"});
    const Bytes pruned = found_before - debris();
    slow.stall_after({});
    step.end();
    bool unharmed = true;
    for (Process* work : {&pull, &build}) {
      const ProcessResult result = work->wait();
      unharmed = unharmed && result.exit_code == 0;
      if (result.exit_code != 0) fmt::print(stderr, "{}", result.err);
    }

    // What the engine's own commands cannot free is lost.
    const Words images = lines_of({"images", "--quiet"});
    for (const std::string& image : images) engine().try_run({"rmi", image});
    if (docker_)
      docker_->run(
          {"buildx", "prune", "--all", "--force", name_ == "container" ? "--builder=ci" : "--builder=default"});
    sleep_for(kQuiet + 2s);
    const Bytes left = used() - empty_;
    const Bytes named = debris() + named_by_doctor();
    const double lost = (pruned + left).real();
    const double planned = report["planned_bytes"].number();
    const double freed = report["freed_bytes"].number();
    fmt::print(
        "{}: {} kills lost {}, of which {} was pruned and {} is named; {} ({:.2f}%) is neither. The prune planned "
        "{:.1f} MiB "
        "and freed {:+.2f}% more. The running pull and build were {}.\n",
        name_, kills, to_string(pruned + left), to_string(pruned), to_string(named), to_string(left - named),
        100 * (left - named).real() / std::max(lost, 1.0), planned / mib(1).real(), 100 * (freed / planned - 1),
        unharmed ? "unharmed" : "HARMED");
    if (environment("HEADROOM_VERBOSE"))
      fmt::print("{}\n{}\n", report.dump(), output_of({{"du", "-xh", "--threshold=1M", disk_.path()}}));
    return unharmed;
  }

 private:
  const LabDaemon& engine() const { return podman_ ? static_cast<const LabDaemon&>(*podman_) : *docker_; }

  Words lines_of(const Words& arguments) const {
    const std::string output = engine().run(arguments);
    const std::vector<std::string_view> lines = split(output, '\n');
    return {lines.begin(), lines.end()};
  }

  /// But for the engine's databases, which grow with any use.
  Bytes used() const {
    Bytes databases;
    const std::string sizes = output_of({{"find", disk_.path(), "-xdev", "-name", "*.db", "-printf", "%k\\n"}});
    for (const std::string_view size : split(sizes, '\n')) databases += kib(parse_unsigned(size).value());
    return disk_.used().bytes - databases;
  }

  Json headroom(Words arguments) const {
    arguments.insert(arguments.begin(), "--json");
    return Json::parse(run_process(engine().aimed_here(headroom_.invocation(arguments))).out, "headroom's answer");
  }

  /// What debris alone holds.
  Bytes debris() const {
    Bytes sum;
    for (const Json& filesystem : headroom({"status"})["filesystems"].elements()) {
      for (const Json& owner : filesystem["owners"].elements()) {
        if (owner["kind"].string() == "debris") sum += owner["bytes"].bytes();
      }
    }
    for (const Json& item : headroom({"du"})["items"].elements()) {
      if (item["kind"].string() == "build-container") sum += item["exclusive"].bytes();
    }
    return sum;
  }

  /// What comes free by its commands for the mounts and the temporary folders, which hold what no item has.
  Bytes named_by_doctor() const {
    const Bytes before = used();
    for (const Json& finding : headroom({"doctor"})["findings"].elements()) {
      if (environment("HEADROOM_VERBOSE")) fmt::print("{}\n", finding.pretty());
      for (const std::string& line : finding["details"].strings()) {
        if (line.starts_with("  umount ")) run_process({{"sh", "-c", line + " && rmdir " + line.substr(9)}});
        if (line.starts_with("  rm ") && finding["check"].string() == "temporary-folders")
          output_of({{"sh", "-c", line}});
      }
    }
    return before - used();
  }

  Words build_of(const Path& context, const std::string& tag) const {
    Words words{"build", "--network=none", fmt::format("--tag={}/{}", registry_.host(), tag), context};
    if (name_ == "container") words.insert(words.end(), {"--builder=ci", "--push"});
    return words;
  }

  /// A container builder pulls only for a build.
  Words pull_of(const std::string& image, const Path& context) const {
    put(context / "Dockerfile", fmt::format("FROM {}\nRUN true\n", image));
    return name_ == "container" ? build_of(context, "pulled") : Words{"pull", image};
  }

  /// False if the work ended before the moment had come.
  bool interrupt(int number) {
    const Scratch folder;
    const auto image = [&] { return make_image({busybox_layer(), noise_layer(kPayload, number)}); };
    Words work;
    Bytes from;
    Bytes span = kPayload * 2;
    if (number % 4 == 0) {
      work = pull_of(push(image(), fmt::format("{}/pulled:{}", registry_.host(), number)), folder.path());
    } else if (number % 4 == 1 && name_ != "container") {
      write_layout(folder / "layout", image());
      registry_.run(
          {"--insecure-policy", "copy", "oci:" + (folder / "layout").native(),
           fmt::format("docker-archive:{}:{}/loaded:{}", (folder / "image.tar").native(), "localhost", number)});
      work = {"load", "--input", folder / "image.tar"};
    } else {
      put(folder / "Dockerfile",
          fmt::format("FROM {}\nRUN head -c {} /dev/urandom >/{}\n", base_, kPayload.count, number));
      work = build_of(folder.path(), fmt::format("built:{}", number));
      span = kPayload;
      if (number % 4 == 3) from = kPayload;  // In the export.
    }
    // The classic store exports without writing, so there the time decides.
    const bool by_time = name_ == "classic" && from > Bytes{};
    const Bytes start = disk_.used().bytes;
    const Bytes moment = start + from + span.scaled(by_time ? 0 : chance());
    Process client{engine().invocation(work)};
    while (filesystem_at(disk_.path()).used.bytes < moment) {
      if (!client.running()) return false;
      sleep_for(2ms);
    }
    if (by_time) sleep_for(std::chrono::duration_cast<Duration>(300ms * chance()));
    if (!client.running()) return false;
    strike(client);
    return true;
  }

  void strike(Process& client) {
    const double victim = podman_ ? 0 : chance();
    if (victim >= 0.5 && name_ == "container") {
      docker_->run({"kill", "buildx_buildkit_ci0"});
    } else if (victim >= 0.5) {
      ::kill(docker_->pid("dockerd"), SIGKILL);
      if (victim >= 0.75) ::kill(docker_->pid("containerd"), SIGKILL);
    }
    ::kill(-client.pid(), SIGKILL);
    client.wait();
    if (victim < 0.5) return;
    name_ == "container" ? static_cast<void>(docker_->run({"buildx", "inspect", "--bootstrap", "ci"}))
                         : docker_->restart();
  }

  double chance() { return std::uniform_real_distribution{}(dice_); }

  std::string name_;
  LoopFilesystem disk_{"ext4-in-memory", gib(5)};
  LabRegistry registry_;
  std::string base_ = push(make_image({busybox_layer()}), registry_.host() + "/base:1");
  std::optional<LabDocker> docker_;
  std::optional<LabPodman> podman_;
  Headroom headroom_;
  Bytes empty_;
  int works_ = 0;
  std::mt19937 dice_{1};
};

}  // namespace
}  // namespace headroom::test

int main(int argc, char** argv) try {
  headroom::test::enter_lab(argv);
  std::vector<std::string> engines{argv + std::min(argc, 2), argv + argc};
  if (engines.empty()) engines = {"classic", "containerd", "container", "podman"};
  bool well = true;
  for (const std::string& engine : engines)
    well = headroom::test::Trial{engine}.run(argc > 1 ? std::stoi(argv[1]) : 25) && well;
  return well ? 0 : 1;
} catch (const std::exception& error) {
  std::fprintf(stderr, "%s\n", error.what());
  return 1;
}
