#pragma once

#include <map>
#include <string>
#include <vector>

#include "base/folder.h"
#include "core/config/config.h"
#include "core/sources/source.h"

namespace headroom {

extern const SourceKind kDirectoryKind;

/// Scratch space that the operator names by a pattern. Each matching folder or file is an item, and goes as a whole.
class DirectorySource : public Source {
 public:
  explicit DirectorySource(SourceConfig config) : config_{std::move(config)} {}

  const SourceKind& kind() const override { return kDirectoryKind; }
  std::string name() const override { return config_.path; }

  Survey survey(Purpose purpose) override;
  Removal remove(const Item& item) override { return remove_all({&item}).front(); }
  std::vector<Removal> remove_all(const std::vector<const Item*>& items) override;
  /// Looking at every process is the main cost of a removal, and serves a whole batch.
  std::size_t batch_size(const Item& /*item*/) const override { return 32; }

 private:
  class Guards;

  /// Looks into the match at `path`, for its last use and for reasons to keep it.
  virtual void examine(const Folder& root, const std::string& path, Item& item) const;
  /// Asked just before its removal.
  virtual bool was_used_meanwhile(const Folder& parent, const std::string& name, const Item& item) const;
  std::optional<std::string> reason_to_leave(const Item& item, const Folder& parent, const Guards& guards) const;

  SourceConfig config_;
  Path root_;
  std::map<std::string, ino_t> inodes_;  ///< By item id, as last surveyed.
};

}  // namespace headroom
