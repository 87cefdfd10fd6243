#pragma once

#include <map>
#include <set>
#include <string>
#include <vector>

#include "core/inventory/inventory.h"
#include "store/state/index.h"

namespace headroom {

/// A pull, a tag and a run within this time are one use.
constexpr Duration kOneUse = std::chrono::minutes{1};

/// Begins the name under which a build step is remembered, and no tag or path.
constexpr char kStepMark = '@';

/// What `recent_uses` are worth after a further `time`.
double faded(double recent_uses, Duration time);

/// The uses of one source's items, also of those that are gone. Touches neither disk nor clock.
class UseMemory {
 public:
  explicit UseMemory(UseRecords records = {});

  /// Takes in what a source says of an item, and returns whether that was a new use. An item that is new by its id
  /// takes over the uses of the last one with this `name`: that of any image, but only that of a removed cache
  /// record, as the steps of unrelated builds can read the same.
  bool observe(const Item& item, const std::string& name);
  void mark_gone(const std::string& id);
  /// Forgets the removed items that were last used long before `now`, or are too many.
  void forget_old(TimePoint now);

  /// Gives the item what is remembered of it.
  void recall(Item& item) const;

  const UseRecords& records() const { return records_; }
  /// The ids whose records were added, changed or forgotten.
  const std::set<std::string>& changed() const { return changed_; }

  static constexpr std::size_t kMostGone = 5000;

 private:
  UseRecord inherit(const Item& item, const std::string& name);
  void offer_as_forerunner(const std::string& id);

  UseRecords records_;
  std::unordered_map<std::string, std::string> forerunners_;  ///< Ids by name.
  std::set<std::string> changed_;
};

/// Marks the cache records whose step was built again on the same parent, as `COPY . .` is for each commit.
void mark_superseded_steps(std::vector<Inventory::ItemFacts>& items);

/// Raises `last_used` of the items that are `reported` by id, by name, or by the digest or chain ID of a layer. A
/// layer stands for the smallest item that holds it and whose unpacked layers were all used, so an image that only
/// shares a base with what was built is not used.
void apply_reports(const std::map<std::string, TimePoint>& reported, Listing& listing);

/// What a scan made of one item.
struct Sighting {
  bool used = false;        ///< Since the scan before.
  std::string name;         ///< As in `UseRecord`.
  bool used_again = false;  ///< Too soon after the last use to count as another.
};

/// Adds to the index the uses that a source's items show, and gives the items all that it remembers. An item with no
/// known use counts as used `now`, when it is first seen.
std::vector<Sighting> record_uses(Index& index, const std::string& source, std::vector<Item>& items, TimePoint now);

/// Gives the items the uses that the index remembers.
void recall_uses(Index& index, const std::string& source, std::vector<Item>& items);

}  // namespace headroom
