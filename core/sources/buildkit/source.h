#pragma once

#include <memory>
#include <string>
#include <vector>

#include "core/config/config.h"
#include "core/sources/client_program.h"
#include "core/sources/source.h"

namespace headroom {

extern const SourceKind kBuilderKind;

/// A BuildKit daemon with a store of its own. Its cache records are read from its files, and pruned by id through
/// buildctl, as the daemon speaks only gRPC.
class BuilderSource : public Source {
 public:
  const SourceKind& kind() const override { return kBuilderKind; }

  Survey survey(Purpose purpose) override;
  Removal remove(const Item& item) override { return remove_all({&item}).front(); }
  std::vector<Removal> remove_all(const std::vector<const Item*>& records) override;
  std::size_t batch_size(const Item& item) const override { return item.debris ? 1 : 100; }

  /// The policy changes only when the daemon restarts and asking is slow, so an answer serves for some minutes.
  std::vector<Collector> collectors();

 protected:
  /// The daemon's state folder on this host. Throws if that cannot be told.
  virtual Path find_root() = 0;
  virtual ClientProgram buildctl() = 0;

 private:
  TimePoint surveyed_;
  std::vector<Collector> collectors_;
  bool survives_prunes_ = false;  ///< It is known to be BuildKit 0.23 or later.
  std::optional<Stopwatch> since_asked_;
};

/// buildkitd on a socket of this host.
class StandaloneBuilder : public BuilderSource {
 public:
  explicit StandaloneBuilder(SourceConfig config) : config_{std::move(config)} {}
  std::string name() const override { return "unix://" + config_.socket.native(); }

 private:
  Path find_root() override;
  ClientProgram buildctl() override { return local_client({"buildctl", "--addr", name()}); }

  SourceConfig config_;
};

}  // namespace headroom
