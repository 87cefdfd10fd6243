#include "core/eviction/selection.h"

#include <algorithm>
#include <queue>

namespace headroom {
namespace {

/// Groups up to this size are priced again as soon as one of their items goes. Larger ones wait for their turn, or
/// a base with 10,000 holders would be priced 10,000 times.
constexpr std::size_t kSmallGroup = 16;

/// A group that has become dearer keeps its turn if it is this close to the next, which bounds how often a large one is
/// priced.
constexpr double kNearEnough = 1.05;

std::size_t open_figures(const Spaces& missing) {
  std::size_t count = 0;
  for (const Space& space : missing) count += (space.bytes > Bytes{} ? 1 : 0) + (space.inodes > 0 ? 1 : 0);
  return count;
}

/// Chunks by the price of their groups, cheapest first. Most are priced only once, so those are sorted rather than
/// heaped, which also tells what to load into the cache ahead of its turn.
class Offers {
 public:
  using Offer = std::pair<double, std::size_t>;

  explicit Offers(std::vector<Offer> first) : sorted_{std::move(first)} { std::ranges::sort(sorted_, std::greater{}); }

  bool empty() const { return sorted_.empty() && later_.empty(); }
  const Offer& top() const { return later_is_next() ? later_.top() : sorted_.back(); }
  void pop() { later_is_next() ? later_.pop() : sorted_.pop_back(); }
  void emplace(double price, std::size_t chunk) { later_.emplace(price, chunk); }

  std::optional<std::size_t> ahead(std::size_t turns) const {
    return turns < sorted_.size() ? std::optional{sorted_[sorted_.size() - 1 - turns].second} : std::nullopt;
  }

 private:
  bool later_is_next() const { return sorted_.empty() || (!later_.empty() && later_.top() < sorted_.back()); }

  std::vector<Offer> sorted_;
  std::priority_queue<Offer, std::vector<Offer>, std::greater<>> later_;
};

/// In the order of price, a large host's chunks lie all over memory. Each stage needs what the one before has loaded.
void prefetch(const Offers& offers, const Usage& usage, const Lists& children) {
  if (const auto chunk = offers.ahead(6)) __builtin_prefetch(&usage.chunks()[*chunk].holders);
  if (const auto chunk = offers.ahead(4)) __builtin_prefetch(usage.chunks()[*chunk].holders.data());
  if (const auto chunk = offers.ahead(2)) {
    const std::size_t holder = usage.chunks()[*chunk].holders.front();
    __builtin_prefetch(usage.chunks_of(holder).data());
    __builtin_prefetch(children[holder].data());
  }
}

}  // namespace

Spaces missing_of(const Spaces& target, const Spaces& freed) {
  Spaces missing = target;
  for (std::size_t i = 0; i < missing.size(); ++i) missing[i] -= freed[i];
  return missing;
}

Selection::Selection(const Inventory& inventory, const Usage& usage, const Policy& policy)
    : usage_{usage},
      policy_{policy},
      tally_{usage},
      added_for_(inventory.items.size()),
      visited_(inventory.items.size()) {
  const std::size_t count = inventory.items.size();
  parents_ = {count, [&](const auto& add) {
                for (std::size_t item = 0; item < count; ++item) {
                  for (const std::size_t parent : inventory.items[item].parents) add(item, parent);
                }
              }};
  children_ = {count, [&](const auto& add) {
                 for (std::size_t item = 0; item < count; ++item) {
                   for (const std::size_t parent : parents_[item]) add(parent, item);
                 }
               }};
}

const Selection::Group& Selection::closure(std::span<const std::size_t> start, const Lists& edges, bool removed) {
  ++closures_;
  found_.clear();
  const auto enter = [&](std::size_t item) {
    if (tally_.removed(item) == removed && std::exchange(visited_[item], closures_) != closures_)
      path_.emplace_back(item, 0);
  };
  for (const std::size_t first : start) {
    for (enter(first); !path_.empty();) {
      const auto [item, followed] = path_.back();
      if (followed < edges[item].size()) {
        ++path_.back().second;
        enter(edges[item][followed]);
      } else {
        found_.push_back(item);
        path_.pop_back();
      }
    }
  }
  return found_;
}

std::optional<double> Selection::price(const Group& group, const Spaces& missing) {
  freed_chunks_.clear();
  double share = 0;
  for (const std::size_t item : group) {
    tally_.remove(item);
    for (const std::size_t each : usage_.chunks_of(item)) {
      if (!tally_.is_free(each)) continue;
      freed_chunks_.push_back(each);
      const Space size = usage_.chunks()[each].size;
      const Space wanted = missing[usage_.chunks()[each].filesystem];
      if (wanted.bytes > Bytes{}) share += size.bytes.real() / wanted.bytes.real();
      if (wanted.inodes > 0) share += static_cast<double>(size.inodes) / static_cast<double>(wanted.inodes);
    }
  }
  for (const std::size_t item : group) tally_.restore(item);
  if (share == 0) return std::nullopt;
  return policy_.stake_in(freed_chunks_).loss / share;
}

void Selection::grow(const std::vector<bool>& allowed, const Spaces& target, const std::vector<bool>& wanted) {
  std::vector<std::size_t> candidates;
  for (std::size_t i = 0; i < usage_.chunks().size(); ++i) {
    const Usage::Chunk& chunk = usage_.chunks()[i];
    if (chunk.held || chunk.size.empty() || (!wanted.empty() && !wanted[i])) continue;
    if (std::ranges::all_of(chunk.holders, [&](std::size_t item) { return allowed[item]; })) candidates.push_back(i);
  }
  while (open_figures(missing_of(target, freed())) > 0 && grow_once(candidates, target)) continue;
}

bool Selection::grow_once(const std::vector<std::size_t>& candidates, const Spaces& target) {
  const Spaces missing = missing_of(target, freed());
  std::vector<bool> is_candidate(usage_.chunks().size());
  std::vector<Offers::Offer> first;
  for (const std::size_t chunk : candidates) {
    is_candidate[chunk] = true;
    if (const std::optional<double> cost = price(group_of(chunk), missing)) first.emplace_back(*cost, chunk);
  }

  for (Offers offers{std::move(first)}; !offers.empty();) {
    prefetch(offers, usage_, children_);
    const auto [offered, chunk] = offers.top();
    offers.pop();
    if (tally_.is_free(chunk)) continue;
    const Group& group = group_of(chunk);
    const std::optional<double> cost = price(group, missing);
    if (!cost) continue;
    if (*cost > offered && !offers.empty() && *cost > offers.top().first * kNearEnough) {
      offers.emplace(*cost, chunk);
      continue;
    }
    std::vector<std::size_t> touched;
    for (const std::size_t item : group) {
      tally_.remove(item);
      order_.push_back(item);
      added_for_[item] = chunk;
      touched.insert(touched.end(), usage_.chunks_of(item).begin(), usage_.chunks_of(item).end());
    }
    if (open_figures(missing_of(target, freed())) < open_figures(missing)) return true;
    std::ranges::sort(touched);
    touched.erase(std::unique(touched.begin(), touched.end()), touched.end());
    for (const std::size_t other : touched) {
      if (!is_candidate[other] || tally_.is_free(other) || usage_.chunks()[other].holders.size() > kSmallGroup)
        continue;
      if (const std::optional<double> now = price(group_of(other), missing)) offers.emplace(*now, other);
    }
  }
  return false;
}

void Selection::trim(const Spaces& target) {
  // Where the target is out of reach, what has been freed of it must stay freed.
  const Spaces needed = missing_of(target, missing_of(target, freed()));
  for (auto item = order_.rbegin(); item != order_.rend(); ++item) {
    const Group& staying = closure({&*item, 1}, parents_, true);
    for (const std::size_t each : staying) tally_.restore(each);
    if (total(missing_of(needed, freed())).empty()) continue;
    for (const std::size_t each : staying) tally_.remove(each);
  }
  std::erase_if(order_, [&](std::size_t item) { return !tally_.removed(item); });
}

}  // namespace headroom
