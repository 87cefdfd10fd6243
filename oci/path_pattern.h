#pragma once

#include <memory>
#include <string>
#include <string_view>

namespace re2 {
class RE2;
}

namespace headroom {

/// A pattern for paths in a build context, anchored at its root. BuildKit has two kinds, and both work on characters
/// rather than bytes. A pattern that it would refuse throws a usage error.
class PathPattern {
 public:
  /// A line of a .dockerignore, without its `!`. Here `**` spans folders.
  static PathPattern of_rule(std::string_view text);
  /// A source of COPY or ADD. Here `**` is the same as `*`.
  static PathPattern of_source(std::string_view text);

  /// Whether it names the context itself.
  bool is_root() const { return expression_ == nullptr; }
  bool matches(std::string_view path) const;
  /// Whether it could match something in this folder.
  bool reaches_into(std::string_view folder) const;
  /// Whether it spells this folder out before its first wildcard.
  bool leads_through(std::string_view folder) const;

 private:
  PathPattern(const std::string& cleaned, const std::string& expression, bool spans_folders);

  std::shared_ptr<const re2::RE2> expression_;
  std::string plain_start_;
  std::size_t most_slashes_ = 0;  ///< In a path that it matches.
};

}  // namespace headroom
