#pragma once

#include "base/folder.h"
#include "core/config/config.h"
#include "core/sources/containerd/debris.h"
#include "core/sources/docker/api.h"
#include "core/sources/source.h"

namespace headroom {

extern const SourceKind kDockerKind;

/// A Docker engine: its images and its own builder's cache, in either image store.
class DockerSource : public Source {
 public:
  explicit DockerSource(const SourceConfig& config)
      : api_{config.socket, config.owner}, containerd_root_{config.containerd_root}, remove_idle_{config.remove_idle} {}

  const SourceKind& kind() const override { return kDockerKind; }
  std::string name() const override { return "unix://" + api_.socket().native(); }

  Survey survey(Purpose purpose) override;
  void ask_brake_by(const std::function<bool()>& paused) override { steps_paused_ = paused; }
  Removal remove(const Item& item) override;
  std::vector<Removal> remove_all(const std::vector<const Item*>& items) override;
  std::size_t batch_size(const Item& item) const override;
  void follow(const std::stop_token& stop, const std::function<void(const Activity&)>& report) override;

 private:
  Survey read_files(const Json& info, const std::vector<DockerContainer>& containers, Purpose purpose);
  /// Adds what the brake and the pruner need to know of the engine itself.
  void describe_engine(const Folder& root, const Json& info, Survey& survey);
  std::optional<TimePoint> fragile_at();
  Removal remove_debris(const Item& item);

  DockerApi api_;
  std::optional<Path> containerd_root_;
  RemoveIdle remove_idle_;
  Path root_;
  std::optional<ContainerdDebris> containerd_debris_;
  TimePoint surveyed_;
  bool containerd_store_ = false;
  std::function<bool()> steps_paused_;
  bool build_leases_may_remain_ = false;
};

}  // namespace headroom
