#pragma once

#include <initializer_list>
#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "base/error.h"

namespace headroom {

/// A table of a TOML file that a user wrote. Every failure is a usage error that names the file, line and key.
class TomlTable {
 public:
  static TomlTable parse(std::string_view text, std::string_view file_name);

  /// Refuses any other key, and suggests the nearest known one.
  void allow_only(const std::vector<std::string_view>& keys) const;

  std::vector<std::string> keys() const;
  bool has(std::string_view key) const;
  std::optional<bool> boolean(std::string_view key) const;
  /// A string, or the digits of a number, so that `ballast = 0` and `ballast = "0"` read alike.
  std::optional<std::string> text(std::string_view key) const;
  /// A list of strings; one string counts as a list of one.
  std::vector<std::string> texts(std::string_view key) const;
  std::optional<TomlTable> table(std::string_view key) const;
  /// The entries of `[[key]]`.
  std::vector<TomlTable> tables(std::string_view key) const;

  /// `convert(text(key))`, with the key's place added to an error that it throws.
  template <typename Convert>
  auto parsed(std::string_view key, Convert convert) const -> std::optional<decltype(convert(std::string{}))> {
    const std::optional<std::string> value = text(key);
    if (!value) return std::nullopt;
    try {
      return convert(*value);
    } catch (const Error& cause) {
      throw error(key, cause.what(), Hint{cause.hint()});
    }
  }

  /// An error at the key's line, or at the table's where the key is absent.
  Error error(std::string_view key, std::string_view cause, Hint hint) const;

 private:
  struct Node;
  explicit TomlTable(std::shared_ptr<const Node> node) : node_{std::move(node)} {}
  std::shared_ptr<const Node> node_;
};

}  // namespace headroom
