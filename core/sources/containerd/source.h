#pragma once

#include "core/config/config.h"
#include "core/sources/client_program.h"
#include "core/sources/source.h"

namespace headroom {

extern const SourceKind kContainerdKind;

/// The images of a containerd, in all namespaces but Docker's. They are read from its files and removed through ctr,
/// as the daemon speaks only gRPC.
class ContainerdSource : public Source {
 public:
  explicit ContainerdSource(SourceConfig config)
      : config_{std::move(config)}, ctr_{local_client({"ctr", "--address", config_.socket})} {}

  const SourceKind& kind() const override { return kContainerdKind; }
  std::string name() const override { return "unix://" + config_.socket.native(); }

  Survey survey(Purpose purpose) override;
  Removal remove(const Item& item) override;

 private:
  Survey read_files() const;

  SourceConfig config_;
  ClientProgram ctr_;
  Path root_;
  std::vector<Item> surveyed_;
};

}  // namespace headroom
