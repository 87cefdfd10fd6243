#pragma once

#include <functional>
#include <map>
#include <memory>
#include <optional>
#include <stop_token>
#include <string>
#include <vector>

#include "model/listing.h"

namespace headroom {

/// The kinds of engine, by the copies that they keep of a layer.
enum class EngineKind { classic, containerd, buildkit, podman };

/// A container, as far as it says which job it belongs to.
struct ContainerFacts {
  std::string id;
  std::string name;
  std::string image;  ///< As it was asked for.
  std::string image_id;
  TimePoint created;
  bool running = false;
  std::map<std::string, std::string> labels;
  std::vector<Path> mounts;  ///< The host's side.
};

/// The limits within which BuildKit's own collector keeps a cache. Zero means none.
struct Collector {
  Bytes reserved;  ///< It leaves this much alone.
  Bytes max_used;
  Bytes min_free;  ///< On the disk.

  bool operator==(const Collector&) const = default;
};

/// Where an engine that pulls and builds puts what.
struct Engine {
  EngineKind kind = EngineKind::containerd;
  Path snapshots;   ///< Unpacked layers.
  Path blobs;       ///< Compressed layers, also those that are only passing through.
  Path scratch;     ///< Build contexts and spooled archives.
  Path manifests;   ///< Where a pull's manifest arrives, ahead of its layers. Empty if there is no such folder.
  Path containers;  ///< Has a folder for each container, named by its id. Likewise.
  Path steps;       ///< The same for each build step that runs.
  /// Safe from any thread, also after the source has gone. It may be slow, and may throw.
  std::function<std::optional<ContainerFacts>(const std::string& id)> find_container;
  std::vector<Collector> collectors;  ///< One for each rule that can take recent cache.
};

enum class Purpose {
  account,   ///< Sizes and owners. A source may skip slow questions about what is in use.
  decide,    ///< Every hold must be known.
  catch_up,  ///< Keeps the index current, so that the next decision is quick.
};

/// A source's answer to "what do you have?".
struct Survey {
  Listing listing;
  std::optional<Engine> engine;
  /// Why some of its holds or sizes could not be read, with the remedy. Nothing is removed from such a source.
  std::optional<std::string> problem;
  std::vector<std::string> warnings;  ///< Trouble that costs only the items it names.
  std::vector<ContainerFacts> containers;
};

/// How one removal ended.
struct Removal {
  /// Why the item was left, if it was: the host has moved on since the plan.
  std::optional<std::string> left;
};

/// A sign of life from a source.
struct Activity {
  std::string used;  ///< The id or name of an item that was used, or empty.
  TimePoint time;
};

/// A place that holds cache. `follow` runs on a thread of its own; other calls come one at a time. Every call bounds
/// its waits, and a failure costs only this source.
class Source {
 public:
  virtual ~Source() = default;

  /// "docker", "layout"
  virtual std::string kind() const = 0;
  /// Unique on the host and stable over time: a socket's address, a path pattern.
  virtual std::string name() const = 0;

  /// Changes nothing, and measures nothing that a scan can measure. Throws if there is nothing to show.
  virtual Survey survey(Purpose purpose) = 0;

  /// `paused` says whether the brake is holding the build steps that write, which then cannot end during a removal.
  /// It may be empty.
  virtual void ask_brake_by(const std::function<bool()>& /*paused*/) {}

  /// Removes an item of the last survey, after checking that nothing has come to hold or use it since. An item that
  /// is already gone counts as removed. A `disk_full` error is retried after releasing ballast.
  virtual Removal remove(const Item& item) = 0;

  /// Removes several items of the last survey, children before their parents, where that is cheaper than one by one.
  virtual std::vector<Removal> remove_all(const std::vector<const Item*>& items);
  /// How many items of this kind `remove_all` should get at once.
  virtual std::size_t batch_size(const Item& /*item*/) const { return 1; }

  /// Reports activity until stopped, reconnecting by itself. Returns at once where a source has no events.
  virtual void follow(const std::stop_token& /*stop*/, const std::function<void(const Activity&)>& /*report*/) {}
};

}  // namespace headroom
