#include "core/jobs/ownership.h"

#include <algorithm>

#include "core/jobs/ci.h"
#include "core/jobs/pod_jobs.h"
#include "model/naming.h"
#include "oci/reference.h"
#include "os/mounts.h"

namespace headroom {
namespace {

/// An engine writes its times a moment before a command starts to wait for it, or after that has ended.
constexpr Duration kSlack = std::chrono::milliseconds{500};

template <typename Claimed>
Owners find_owners(const std::vector<Lease>& leases, TimePoint time, Claimed claimed) {
  Owners known{.known = true};
  Owners present;
  for (const Lease& lease : leases) {
    // A pod has only what it writes itself. The node's source holds the images that it names.
    if (!ran_at(lease, time) || is_of_pod(lease)) continue;
    present.leases.push_back(&lease);
    if (claimed(lease)) known.leases.push_back(&lease);
  }
  return known.leases.empty() ? present : known;
}

/// For a job that is known by its containers or its pod.
Owners owners_by_run(const std::string& run, const std::vector<Lease>& leases) {
  Owners owners{.known = true};
  for (const Lease& lease : leases) {
    if (lease.run == run && !lease.process) owners.leases.push_back(&lease);
  }
  return owners;
}

bool is_among(const Lease& lease, const Owners& owners) {
  return owners.known && std::ranges::count(owners.leases, &lease) > 0;
}

/// A command that runs in a top-level folder does not work in all that lies below it.
bool is_in_workspace(const Item& item, const Lease& lease) {
  if (item.kind != ItemKind::directory || std::distance(lease.workspace.begin(), lease.workspace.end()) < 3)
    return false;
  return lies_in(item.id, lease.workspace) || lies_in(lease.workspace, item.id);
}

/// A record of just one image that was last used during its maker's build is not put down to other builds of that time.
Owners users_of(const Inventory::ItemFacts& item, const Owners& makers, const std::vector<Lease>& leases) {
  const auto was_building = [&](const Lease* lease) { return built_at(*lease, item.last_used); };
  const bool only_for_its_image = item.images.size() == 1 && item.restore == Restore::rebuild && makers.known;
  return only_for_its_image && std::ranges::all_of(makers.leases, was_building)
             ? makers
             : owners_of(item, item.last_used, leases);
}

/// A build looks its bases up a moment before it takes hold of them, and BuildKit before 0.23 fails it if their
/// records go in between.
bool may_be_looking_up(const Item& item, const Lease& lease, TimePoint now) {
  constexpr Duration kStartOfBuild = std::chrono::seconds{10};
  if (item.kind != ItemKind::build_cache || item.restore != Restore::pull || lease.claims.builds.empty()) return false;
  const Claims::Span& build = lease.claims.builds.back();
  return build.to == TimePoint::max() && now - build.from < kStartOfBuild && !lease.is_build;
}

}  // namespace

bool ran_at(const Lease& lease, TimePoint time) {
  return lease.admitted && time >= *lease.admitted && (!lease.ended || time <= *lease.ended + kSlack);
}

bool built_at(const Lease& lease, TimePoint time) {
  return std::ranges::any_of(lease.claims.builds,
                             [&](const auto& span) { return time >= span.from && time - kSlack <= span.to; });
}

bool is_named(const Item& item, const std::set<std::string>& names) {
  if (names.contains(item.id)) return true;
  return !names.empty() && item.kind == ItemKind::image &&
         std::ranges::any_of(words_for(item), [&](const std::string& word) { return names.contains(word); });
}

bool is_claimed(const Item& item, const Lease& lease) {
  return is_named(item, lease.claims.images) || is_in_workspace(item, lease);
}

Owners owners_of(const Item& item, TimePoint time, const std::vector<Lease>& leases) {
  return find_owners(leases, time, [&](const Lease& lease) {
    return item.kind == ItemKind::build_cache ? built_at(lease, time) : is_named(item, lease.claims.images);
  });
}

Owners makers_of(const Inventory& inventory, const Inventory::ItemFacts& item, const std::vector<Lease>& leases) {
  if (item.kind == ItemKind::pod) return owners_by_run(item.id, leases);
  const Owners makers = owners_of(item, item.arrived, leases);
  Owners proven{.known = true};
  std::ranges::copy_if(makers.leases, std::back_inserter(proven.leases), [&](const Lease* lease) {
    return std::ranges::any_of(item.images, [&](std::size_t position) {
      const Item& image = inventory.items[position];
      return is_named(image, lease->claims.built) && built_at(*lease, image.arrived);
    });
  });
  return proven.leases.empty() ? makers : proven;
}

Owners owners_of(const ContainerFacts& container, const std::vector<Lease>& leases) {
  if (!container.pod.empty()) return owners_by_run(run_of_pod(container.pod), leases);
  if (const std::optional<JobIdentity> job = job_of(container)) return owners_by_run(job->run, leases);
  // The engine gives the time in whole seconds.
  return find_owners(leases, container.created + std::chrono::seconds{1} - kSlack, [&](const Lease& lease) {
    const auto in_workspace = [&](const Path& mounted) {
      return !lease.workspace.empty() && lies_in(mounted, lease.workspace);
    };
    return lease.claims.images.contains(familiar_name(container.image)) ||
           std::ranges::any_of(container.mounts, in_workspace);
  });
}

JobTies::JobTies(const Inventory& inventory, const Inventory::ItemFacts& item, const std::vector<Lease>& leases)
    : item_{item},
      leases_{leases},
      makers_{makers_of(inventory, item, leases)},
      users_{users_of(item, makers_, leases)} {}

const Lease* JobTies::holder(TimePoint now) const {
  const bool released = is_released();
  const auto holder = std::ranges::find_if(leases_, [&](const Lease& lease) {
    if (lease.ended || (released && is_among(lease, users_))) return false;
    return is_claimed(item_, lease) || may_be_looking_up(item_, lease, now) || is_among(lease, users_) ||
           is_among(lease, makers_);
  });
  return holder == leases_.end() ? nullptr : &*holder;
}

const Lease* JobTies::possible_user() const {
  for (const Owners* owners : {&users_, &makers_}) {
    const auto running = std::ranges::find_if(owners->leases, &Lease::running);
    if (running != owners->leases.end() && !is_released()) return *running;
  }
  return nullptr;
}

bool JobTies::is_released() const {
  const auto released = std::ranges::find_if(makers_.leases, &Lease::released);
  if (!makers_.known || !users_.known || released == makers_.leases.end()) return false;
  const auto agrees = [&](const Lease* lease) {
    return lease->id == (*released)->parent || (lease->released && lease->family() == (*released)->family());
  };
  return std::ranges::all_of(makers_.leases, agrees) && std::ranges::all_of(users_.leases, agrees);
}

bool JobTies::is_of_one_ended_job() const {
  const auto agrees = [&](const Lease* lease) {
    return lease->ended && lease->family() == makers_.leases.front()->family();
  };
  return makers_.known && users_.known && std::ranges::all_of(makers_.leases, agrees) &&
         std::ranges::all_of(users_.leases, agrees);
}

}  // namespace headroom
