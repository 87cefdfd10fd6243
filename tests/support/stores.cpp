#include "tests/support/stores.h"

#include <fmt/core.h>

#include <atomic>
#include <csignal>

#include "base/error.h"
#include "os/processes.h"

namespace headroom::test {

Image runnable_image(Bytes payload, std::uint64_t seed) {
  static const TestLayer busybox = make_layer({{"bin/busybox", read_file(busybox_path()).value(), 0755}});
  return make_image(payload == Bytes{} ? std::vector{busybox} : std::vector{busybox, noise_layer(payload, seed)});
}

std::string path_source(const std::string& kind, const Path& pattern) {
  return fmt::format("[[source]]\nkind = \"{}\"\npath = \"{}\"\n", kind, pattern.native());
}

void make_old(const Path& path) {
  output_of({.arguments = {"find", path, "-exec", "touch", "--no-dereference", "--date=2 days ago", "{}", "+"}});
}

Path write_context(const Path& folder, const std::string& base, Bytes payload, std::uint64_t seed,
                   const std::string& more) {
  const std::string file = fmt::format("payload-{}", seed);
  put(folder / file, noise(payload, seed));
  put(folder / "Dockerfile", fmt::format("FROM {}\nCOPY {} /\n{}\n", base, file, more));
  return folder;
}

WaitingStep::WaitingStep() {
  static std::atomic<int> next = 7001;
  seconds_ = std::to_string(next++);
}

std::string WaitingStep::instruction() const {
  return fmt::format(R"(RUN ["/bin/busybox", "sh", "-c", "/bin/busybox sleep {} || true"])", seconds_);
}

void WaitingStep::await_start() {
  const std::string command = fmt::format("/bin/busybox{0}sleep{0}{1}{0}", '\0', seconds_);
  const bool started = eventually([&] {
    for (const RunningProcess& process : running_processes()) {
      if (process.read("cmdline") == command) pid_ = process.pid;
    }
    return pid_ != 0;
  });
  if (!started) throw Error{ErrorKind::failed, "no build reached the waiting step"};
}

void WaitingStep::end() const {
  if (pid_ != 0) ::kill(pid_, SIGKILL);
}

Json item_named(const Json& du, const std::string& name) {
  for (const Json& item : du["items"].elements()) {
    if (item["name"].string() == name) return item;
  }
  throw Error{ErrorKind::failed, fmt::format("no item is called {} in {}", name, du.pretty())};
}

std::vector<std::string> removed_names(const Json& prune) {
  std::vector<std::string> names;
  for (const Json& removal : prune["removed"].elements()) names.push_back(removal["name"].string());
  return names;
}

}  // namespace headroom::test
