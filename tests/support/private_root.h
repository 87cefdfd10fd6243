#pragma once

#include <string>
#include <vector>

#include "tests/support/lab.h"

namespace headroom::test {

/// A Debian system of its own, through scripts/lab-root: real systemd, loop disks, Docker as a service, the program as
/// /usr/local/bin/headroom, and a user `runner` with sudo. It shares the lab's loopback, so it reaches a `LabRegistry`.
///
/// Whatever discovers disks or engines, or deletes by a preset, is tested in one of these and nowhere else.
class PrivateRoot {
 public:
  struct Disk {
    Path folder;
    Bytes size;
    std::string type = "ext4";
  };

  /// Returns once it has booted. The system takes about 160 MB of the root disk's `size`.
  PrivateRoot(DockerStore store, Bytes size, const std::vector<Disk>& further = {});
  ~PrivateRoot();

  /// Where the test finds one of its paths. What the system has mounted itself does not show there.
  Path outside(const Path& inside) const { return run_ / "root" / inside.relative_path(); }
  /// Fills the disk of `folder` until so much is free.
  void leave(const Path& folder, Bytes free) const;
  /// Puts a program on its PATH. That takes no room on its disks.
  void add_program(const Path& program) const;
  void reboot() const;

  /// A command in it, as root, in `/`, and with only HOME and PATH set.
  Invocation invocation(const std::vector<std::string>& arguments) const;
  ProcessResult try_run(const std::vector<std::string>& arguments) const { return run_process(invocation(arguments)); }
  /// The command's stdout. Throws unless it succeeds.
  std::string run(const std::vector<std::string>& arguments) const { return output_of(invocation(arguments)); }

 private:
  Invocation script(const std::string& verb, const std::vector<std::string>& arguments = {}) const;

  Scratch run_;
};

}  // namespace headroom::test
