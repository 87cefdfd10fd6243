#include "tests/support/private_root.h"

#include "tests/support/program.h"

namespace headroom::test {

PrivateRoot::PrivateRoot(DockerStore store, Bytes size, const std::vector<Disk>& further) {
  output_of(script("make", {"docker-" + name_of(store), std::to_string(size.count)}));
  for (const Disk& disk : further) output_of(script("disk", {disk.folder, std::to_string(disk.size.count), disk.type}));
  add_program(program_path());
  output_of(script("up"));
}

// What a failure leaves behind ends with the lab.
PrivateRoot::~PrivateRoot() { run_process(script("remove")); }

void PrivateRoot::leave(const Path& folder, Bytes free) const {
  output_of(script("leave", {folder, std::to_string(free.count)}));
}

void PrivateRoot::add_program(const Path& program) const { output_of(script("add", {program})); }

void PrivateRoot::reboot() const {
  output_of(script("down"));
  output_of(script("up"));
}

Invocation PrivateRoot::invocation(const std::vector<std::string>& arguments) const { return script("run", arguments); }

Invocation PrivateRoot::script(const std::string& verb, const std::vector<std::string>& arguments) const {
  Invocation made{.arguments = {source_folder() / "scripts/lab-root", verb, run_.path()},
                  .timeout = std::chrono::minutes{5}};
  made.arguments.insert(made.arguments.end(), arguments.begin(), arguments.end());
  return made;
}

}  // namespace headroom::test
