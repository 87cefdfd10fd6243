#pragma once

#include "core/config/config.h"
#include "core/sources/client_program.h"
#include "core/sources/containerd/store.h"
#include "core/sources/source.h"

namespace headroom {

extern const SourceKind kContainerdKind;

/// Where a kubelet has its images and containers.
constexpr std::string_view kKubernetesNamespace = "k8s.io";

/// The images of a containerd, in all namespaces but Docker's. They are read from its files and removed through ctr,
/// as the daemon speaks only gRPC.
class ContainerdSource : public Source {
 public:
  /// Answers for the kubelet's namespace, in each survey and again before each removal.
  using AddPods = std::function<void(const Folder& root, const std::vector<ContainerdHolder>& holders, Survey& survey)>;

  explicit ContainerdSource(SourceConfig config, AddPods add_pods = {})
      : config_{std::move(config)},
        add_pods_{std::move(add_pods)},
        ctr_{local_client({"ctr", "--address", config_.socket})} {}

  const SourceKind& kind() const override { return kContainerdKind; }
  std::string name() const override { return "unix://" + config_.socket.native(); }

  Survey survey(Purpose purpose) override;
  Removal remove(const Item& item) override;

 private:
  Survey read_files() const;
  const char* root_key() const { return add_pods_ ? "containerd_root" : "root"; }

  SourceConfig config_;
  AddPods add_pods_;
  ClientProgram ctr_;
  Path root_;
  std::vector<Item> surveyed_;
};

}  // namespace headroom
