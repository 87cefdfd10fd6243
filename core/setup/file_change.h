#pragma once

#include <optional>
#include <string>
#include <vector>

#include "base/files.h"

namespace headroom {

/// A piece of text that takes the place of another, which is usually empty.
struct Edit {
  std::string removed;
  std::string added;

  bool operator==(const Edit&) const = default;
};

/// A file of settings, and whose it is. It is only ever read and written with that user's rights.
struct SettingsFile {
  /// The journal has these by their numbers.
  enum class Reader { headroom, docker, builder, buildkitd, containerd, podman };

  Path path;
  Reader reader = Reader::headroom;
  uid_t user = ::geteuid();
  gid_t group = ::getegid();

  std::optional<std::string> read() const;
  /// Replaces it as a whole, and keeps its owner, its mode and a link to it. Makes the folders above it.
  void write(const std::string& text) const;
  /// Also removes the folders above it that this leaves empty, as far as they lie below `kept`.
  void remove(const Path& kept) const;
  /// The nearest folder above it that exists.
  Path existing_folder() const;
  /// Throws unless its reader could parse this.
  void check(const std::string& text) const;
};

/// Edits to one file, which leave the rest of its bytes as they are.
struct FileChange {
  /// Reads the file. Throws unless that is absent or sound.
  explicit FileChange(SettingsFile settings);

  /// `added` gets the file's kind of line ends.
  void replace(std::size_t at, std::size_t count, const std::string& added);
  /// Adds whole lines, after an empty one.
  void append(const std::string& lines);

  SettingsFile file;
  std::optional<std::string> before;
  std::optional<std::string> after;  ///< Nothing if there is to be no file.
  std::vector<Edit> edits;
};

/// Where each line of `text` starts, and what it says without its comment, its spaces and a byte order mark.
std::vector<std::pair<std::size_t, std::string>> bare_lines(std::string_view text);

}  // namespace headroom
