#pragma once

#include <map>
#include <optional>
#include <set>
#include <string>
#include <vector>

#include "base/files.h"
#include "oci/expansion.h"
#include "oci/platform.h"
#include "oci/reference.h"

namespace headroom {

/// An output or a cache, as buildx takes it: `type=registry,ref=…`.
class Attributes {
 public:
  Attributes(std::initializer_list<std::pair<const std::string, std::string>> values = {}) : values_{values} {}
  /// A value without `=` is a folder to write to.
  static Attributes parse_output(std::string_view text);
  /// A value without `=` is an image name.
  static Attributes parse_cache(std::string_view text);
  /// Likewise, but such a value may be several names, with commas between them.
  static std::vector<Attributes> parse_caches(std::string_view text);

  /// Empty if absent.
  std::string get(const std::string& key) const { return values_.contains(key) ? values_.at(key) : ""; }
  void set(const std::string& key, const std::string& value) { values_[key] = value; }
  std::string type() const { return get("type"); }
  std::string string() const;

 private:
  static Attributes parse(std::string_view text);
  std::map<std::string, std::string> values_;
};

/// A field of a list that buildx reads as CSV.
std::string csv_field(const std::string& text);

/// One build as `docker buildx build` or a bake target states it, or else a pull.
struct BuildSpec {
  std::string name = "default";  ///< Unique in its plan.
  std::vector<Reference> pulls;  ///< If there are any, nothing is built.

  std::string context = ".";
  std::string dockerfile;                      ///< Empty: the context's own.
  std::optional<std::string> dockerfile_text;  ///< In place of the file.
  std::optional<Path> ignore_file;             ///< In place of the usual one.
  std::string target;                          ///< A stage.
  std::vector<Platform> platforms;             ///< Empty: the builder's own.
  Variables args;
  std::set<std::string> args_from_environment;  ///< Their values may be secret, and are never printed.
  std::map<std::string, std::string> contexts;
  std::vector<Reference> tags;
  std::vector<Attributes> outputs;
  std::vector<Attributes> cache_from;
  std::vector<Attributes> cache_to;
  bool no_cache = false;
  std::vector<std::string> uncached_stages;  ///< As a bake or Compose file names them.
  bool push_flag = false;                    ///< It is pushed by `--push`, rather than by an output of its own.
  std::vector<std::string> other_flags;      ///< Further flags of `buildx build`, which CI jobs get as they are.

  std::optional<Reference> previous;
  bool only_as_context = false;  ///< A bake target that is built only for others.

  /// Takes `NAME=VALUE`, or `NAME` for the value that the environment has.
  void add_arg(const std::string& text);
  /// Takes `NAME=VALUE`.
  void add_context(const std::string& text);
  /// The `name` of an image output counts as a tag.
  void add_output(const Attributes& output);

  /// Of `other_flags`: whether one is just `flag`, and the VALUE of each that is `flag=VALUE`.
  bool has_flag(std::string_view flag) const;
  std::vector<std::string> values_of(std::string_view flag) const;

  /// Whether `--no-cache` or `--no-cache-filter` has this stage built anew.
  bool rebuilds(const std::string& stage) const;
  Path dockerfile_path() const;
  bool pushes() const;
};

/// Those of `all` that a bake target uses as contexts, directly or through one another.
std::vector<BuildSpec> linked_targets(const BuildSpec& target, const std::vector<BuildSpec>& all);

/// Whether a context or an ADD source is a URL or a Git address.
bool is_remote(std::string_view source);

}  // namespace headroom
