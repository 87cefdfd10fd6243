#pragma once

#include <string>

#include "core/sources/directory/source.h"
#include "core/sources/toolchain/catalog.h"

namespace headroom {

/// Its `SourceConfig::path` is a name from the catalog.
extern const SourceKind kToolchainKind;

/// What one entry of the catalog matches on a machine that was made from GitHub's runner image. An item's last name is
/// its toolchain's.
class ToolchainSource : public DirectorySource {
 public:
  explicit ToolchainSource(const Toolchain& toolchain);

  const SourceKind& kind() const override { return kToolchainKind; }
  /// A `directory` source may have the same pattern.
  std::string name() const override { return std::string{toolchain_.name} + ":" + DirectorySource::name(); }

  Survey survey(Purpose purpose) override;

 private:
  void examine(const Folder& root, const std::string& path, Item& item) const override;
  bool was_used_meanwhile(const Folder& parent, const std::string& name, const Item& item) const override;

  Toolchain toolchain_;
};

}  // namespace headroom
