#pragma once

#include <optional>
#include <string>
#include <vector>

#include "model/lease.h"

namespace headroom {

/// A command line of docker, buildx or podman, taken apart as far as headroom needs.
struct EngineCommand {
  struct Flag {
    std::string name;  ///< In its long form, where that is known.
    std::optional<std::string> value;
  };

  std::vector<std::string> head;  ///< Up to and with the verb: `docker --context x buildx build`.
  std::string program;            ///< "docker" or "podman"
  std::string verb;               ///< "build", "bake", "pull", "run" and so on.
  std::vector<Flag> flags;        ///< Of a build, a bake, a pull or an up.
  std::vector<std::string> operands;
  bool compose = false;

  static bool is_client(std::string_view program);
  /// Nothing for any other program.
  static std::optional<EngineCommand> parse(const std::vector<std::string>& words);

  bool builds() const { return verb == "build" || verb == "bake"; }
  /// Whether it only checks, or says what it would do.
  bool is_dry_run() const;
  /// Whether a build takes its Dockerfile or its context from standard input.
  bool reads_input() const;
  std::vector<std::string> values(std::string_view flag) const;
  /// Whether a switch is on.
  bool has(std::string_view flag) const;
  std::vector<std::string> words() const;
  /// A command of the same client, for the same engine: `docker --context x REST`.
  std::vector<std::string> client_with(const std::vector<std::string>& rest) const;
};

/// Adds the images that a command names to what its job has claimed. Whether a word is an image is for the engine to
/// say, so every word that could be one is kept.
void add_claims(const EngineCommand& command, Claims& claims);

}  // namespace headroom
