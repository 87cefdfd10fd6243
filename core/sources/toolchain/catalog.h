#pragma once

#include <span>
#include <string>
#include <string_view>
#include <vector>

namespace headroom {

/// One place on GitHub's Ubuntu images. A toolchain that lies in several has an entry for each.
struct Toolchain {
  /// What its absence costs a job that has not asked to keep it. These are guesses, and serve only to rank.
  enum class Missed {
    fetched_again,  ///< A setup action downloads it, if the job wants it.
    rarely,
    sometimes,
    often,  ///< Also by jobs that only build images, which log in to their registry with it.
  };

  std::string_view name;
  std::string_view pattern;
  Missed missed;
};

std::span<const Toolchain> toolchains();

/// Each once, in the order of the alphabet.
std::vector<std::string> toolchain_names();

/// The name as the catalog has it. Throws a usage error that lists the names.
std::string parse_toolchain_name(const std::string& text);

/// The seconds that a job is expected to lose if so many files of this toolchain go: by waiting for their deletion, and
/// by missing them.
double toolchain_loss(std::string_view name, std::uint64_t files);

}  // namespace headroom
