#pragma once

#include "base/error.h"
#include "base/folder.h"
#include "core/config/config.h"
#include "core/sources/podman/store.h"
#include "core/sources/source.h"

namespace headroom {

extern const SourceKind kPodmanKind;

/// One user's Podman store: its images, with the intermediate ones that are its build cache. They are read from its
/// files, and removed through Podman's socket or, without one, by running podman as the store's owner.
class PodmanSource : public Source {
 public:
  explicit PodmanSource(SourceConfig config) : config_{std::move(config)} {}

  const SourceKind& kind() const override { return kPodmanKind; }
  std::string name() const override {
    return config_.root ? config_.root->native() : "unix://" + config_.socket.native();
  }

  Survey survey(Purpose purpose) override;
  Removal remove(const Item& item) override;

 private:
  Folder open_store();
  /// Nothing unless a container may be listed there. Throws if one may, and Podman does not say where that is.
  std::optional<Folder> open_run_root(const PodmanFolders& folders);
  PodmanContents read_store(PodmanFolders& folders, Purpose purpose);
  void note_failure(const Error& error);

  SourceConfig config_;
  std::optional<Path> root_ = config_.root;  ///< Asked of the socket unless given.
  std::optional<Path> run_root_;
  std::vector<Item> surveyed_;
  /// Why podman last failed to run, and when. Until it is tried again, plans are made without this source.
  std::optional<std::pair<std::string, Stopwatch>> failure_;
};

}  // namespace headroom
