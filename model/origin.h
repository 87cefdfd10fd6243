#pragma once

#include <string>
#include <vector>

namespace headroom {

/// Where an item, a container or a volume came from, as far as that is known.
struct Origin {
  std::vector<std::string> projects;  ///< Those whose jobs made or used it: "acme/web".
  /// The project that its source label, its Git remote or its repository names. It counts where there is no other.
  std::string guessed_project;

  // Of a cache record.
  std::string dockerfile;
  std::string stage;
  std::string instruction;  ///< "RUN make"

  bool operator==(const Origin&) const = default;
};

}  // namespace headroom
