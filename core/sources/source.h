#pragma once

#include <functional>
#include <memory>
#include <optional>
#include <stop_token>
#include <string>
#include <vector>

#include "core/config/source_config.h"
#include "model/engine.h"
#include "model/listing.h"

namespace headroom {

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
  bool discovered = false;  ///< Found on the host, rather than named by the operator.
  /// The user whose rootless Docker it is, or lies in. That user can make it say anything.
  std::optional<uid_t> owner;

  virtual ~Source() = default;

  virtual const SourceKind& kind() const = 0;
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

/// Whether a user can run and build in the source of this name, and so keep or remove its items without headroom. An
/// engine's name ends in its socket's address, or is its root.
bool may_use(uid_t user, const std::string& source);

/// `SourceKind::open` for a kind whose tables each stand for one source.
template <typename Implementation>
std::vector<std::shared_ptr<Source>> open_one(const SourceConfig& config) {
  return {std::make_shared<Implementation>(config)};
}

}  // namespace headroom
