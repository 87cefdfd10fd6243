#pragma once

#include <functional>
#include <optional>
#include <string>
#include <vector>

#include "core/planner/steps/build_spec.h"
#include "core/planner/steps/image_lookups.h"
#include "core/planner/steps/shell.h"
#include "oci/dockerfile.h"

namespace headroom {

/// A build's spec with its Dockerfile.
struct Target {
  BuildSpec spec;
  Dockerfile file;  ///< Empty for a pull, and for a bake target that nothing uses.

  /// Throws a usage error if the Dockerfile is missing or malformed.
  static Target load(BuildSpec spec);
};

struct ImageUse {
  ImageName image;
  Platform platform;
  std::string place;  ///< "Dockerfile, line 3"; empty for a pull.
};

/// A filesystem in the making: an image, or nothing, with steps on top. Both are positions in a graph.
struct RootFs {
  std::optional<std::size_t> image;
  std::optional<std::size_t> last_step;
};

/// Files from a folder on the caller's machine.
struct LocalFiles {
  Path folder;
  Path ignore_file;
  std::vector<std::string> patterns;
  std::vector<std::string> excludes;  ///< Of `--exclude`.
  /// The patterns are read as rules are in a .dockerignore. A builder fetches the context by those, and `--parents`
  /// copies by them.
  bool by_rules = false;
  Path destination;  ///< In the image, or where they are mounted.
};

/// An instruction that makes a layer.
struct Step {
  enum class Kind { run, copy, folder };

  Kind kind = Kind::run;
  std::string place;
  std::string stage;        ///< Its name, if it has one.
  std::string text;         ///< As `step_text` gives it.
  std::string key;          ///< Equal for steps that a builder carries out only once.
  std::string fingerprint;  ///< Of the text and the variables in scope; it outlasts changes elsewhere in the file.
  RootFs on;
  Platform platform;
  std::vector<RootFs> inputs;     ///< Stages and images that it copies from or mounts.
  std::vector<LocalFiles> files;  ///< That it copies or mounts.
  Bytes inline_files;             ///< From heredocs.
  bool downloads = false;         ///< It copies from a URL or a Git repository.
  bool unpacks_archives = false;  ///< It is an ADD.
  bool sees_variables = false;    ///< An ARG or ENV of the Dockerfile can change what it does.
  bool cross_compiles = false;    ///< Each target platform runs it anew, with the same text and on the same parent.
  Path folder;                    ///< The working folder of a RUN, or the destination of a COPY.
  std::vector<ShellCommand> commands;  ///< Of a RUN that may install Python packages, or change owners or modes.
  std::vector<Path> sources;           ///< What a COPY takes from its input.
  std::vector<Path> cache_mounts;
  bool has_secret = false;
  std::string user;  ///< Empty for root.
  bool needs_gpu = false;
};

/// A place where a Dockerfile names one architecture.
struct FixedArchitecture {
  std::string place;
  std::string text;
  std::string architecture;
};

/// What building one target for one platform takes: only what the target reaches.
struct BuildGraph {
  std::vector<ImageUse> images;
  std::vector<Step> steps;  ///< Each after those that it needs.
  RootFs result;
  std::vector<FixedArchitecture> fixed_architectures;

  /// The steps that lead to `root`, from the bottom.
  std::vector<std::size_t> steps_of(const RootFs& root) const;
};

/// A base's config, which can set variables and add instructions. Null where it is not known.
using ConfigSource = std::function<const ImageConfig*(const ImageUse&)>;

/// Follows a Dockerfile as BuildKit would on a builder of the platform `builder`. `targets` are those that a
/// `target:` context can name. Errors name the line.
BuildGraph make_build_graph(const Target& target, const std::vector<Target>& targets, const Platform& platform,
                            const Platform& builder, const ConfigSource& configs);

}  // namespace headroom
