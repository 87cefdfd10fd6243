#pragma once

#include <optional>
#include <set>
#include <string>
#include <vector>

#include "core/planner/python/python_steps.h"
#include "core/planner/sizes/estimate.h"
#include "core/planner/sizes/precedents.h"
#include "core/planner/steps/context.h"

namespace headroom {

/// A layer or a build context that has to be on the builder. Engines differ in how many copies of it they make.
struct Payload {
  enum class Kind { pulled, built, context };

  Kind kind = Kind::pulled;
  std::string key;    ///< Payloads with one key are unpacked once: a chain ID, or a step's key.
  std::string blob;   ///< The same for its compressed form.
  std::string image;  ///< The one that a pulled payload comes with.
  Estimate unpacked;
  Estimate compressed;
  Estimate passing;  ///< What its step writes and removes again.
  Estimate in_cache_mounts;
  Estimate below;            ///< The files of the layers under it that it does not replace.
  std::string derived_from;  ///< The place of the step whose guessed size its own rests on, if that is another.
  bool in_result = false;
  std::string record;            ///< The record in this host's builder that spares the step, if there is one.
  bool record_may_miss = false;  ///< The step sees a variable that may have changed since.
  Bytes kept;  ///< Of a context: a copy of about its size, which this host's builder probably has to update only.

  /// For people, and for history.
  std::string place;
  std::string text;
  std::string fingerprint;
  std::string origin;
};

struct Base {
  std::string ref;
  Platform platform;
  std::optional<Bytes> compressed;
  std::optional<Bytes> unpacked;  ///< The length of its tars.
  Evidence evidence = Evidence::assumed;
  bool present = false;  ///< This host has all of it.
};

/// Where a build's result goes.
struct Exports {
  enum class Cache { none, result, all_stages };

  bool image = false;       ///< Its layers are compressed.
  bool unpack = false;      ///< An engine with the containerd store also unpacks them.
  bool load = false;        ///< Into the image store, where the builder is not that store's own.
  bool files = false;       ///< Unpacked, into the working folder.
  bool archive = false;     ///< Compressed, into the working folder.
  bool by_default = false;  ///< No output was named: an engine's own builder keeps the image.
  Cache cache = Cache::none;
  bool local_cache = false;

  static Exports of(const BuildSpec& spec, const EngineState& engine);
};

/// All that one target needs for one platform, on a builder of one platform.
struct Demand {
  Platform platform;
  bool is_pull = false;
  Exports exports;
  std::vector<Payload> payloads;  ///< In the order in which they arrive.
  std::vector<Base> bases;
  std::set<Platform> executes;  ///< Those whose programs it runs.
  bool needs_gpu = false;
  std::optional<Bytes> memory;
  std::optional<Duration> duration;
  bool duration_emulated = false;
  std::optional<ImageLayer> largest_layer;

  std::vector<std::string> lacking;  ///< Bases that do not exist for their platform.
  std::vector<std::string> unknown;  ///< Bases that could not be read.
  std::vector<std::string> warnings;
  std::vector<FixedArchitecture> fixed_architectures;
};

struct DemandFacts {
  const Target& target;
  const Platform& platform;
  const BuildGraph& graph;
  const std::vector<std::optional<Match>>& matches;
  const EngineState& engine;  ///< This host's; empty for a what-if.
  PythonSteps& python;
};

/// An install that an earlier build has run word for word needs no index.
bool is_worth_working_out(std::size_t step, const std::optional<Match>& match, const PythonSteps& python);

/// Gives each base and step its size.
Demand make_demand(const DemandFacts& facts, ImageLookups& lookups, Contexts& contexts);

}  // namespace headroom
