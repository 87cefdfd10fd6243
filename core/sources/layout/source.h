#pragma once

#include <map>
#include <set>
#include <string>

#include "base/folder.h"
#include "core/sources/source.h"

namespace headroom {

extern const SourceKind kLayoutKind;

/// OCI layout folders, such as buildx's `type=local` cache. Each layout's unreachable blobs are one item; whatever its
/// index leads to always stays.
class LayoutSource : public Source {
 public:
  /// Each match of the path that has an index.json is a layout.
  explicit LayoutSource(const SourceConfig& config) : pattern_{config.path} {}

  const SourceKind& kind() const override { return kLayoutKind; }
  std::string name() const override { return pattern_; }
  Survey survey(Purpose purpose) override;
  Removal remove(const Item& item) override;

 private:
  struct Garbage {
    std::string layout;           ///< Beneath `root_`.
    std::set<std::string> paths;  ///< Beneath the layout.
  };

  void list(const Folder& layout, const std::string& path, Survey& survey);

  std::string pattern_;
  Path root_;
  std::map<std::string, Garbage> garbage_;  ///< By item id, as last surveyed.
};

}  // namespace headroom
