#include "core/eviction/holds.h"

#include <fmt/core.h>

#include <algorithm>
#include <array>

#include "core/jobs/leases.h"
#include "core/jobs/ownership.h"
#include "core/sources/kubernetes/images.h"
#include "core/sources/kubernetes/source.h"
#include "core/sources/toolchain/hosted_runner.h"
#include "core/sources/toolchain/source.h"
#include "model/naming.h"
#include "os/mounts.h"
#include "store/state/ledger.h"
#include "store/state/pin_copy.h"

namespace headroom {
namespace {

using Kind = Hold::Kind;
using MaybeHold = std::optional<Hold>;

/// An item, with all that a rule may look at.
struct Case {
  const Inventory& inventory;
  const KeepRules& rules;
  std::size_t position;
  TimePoint now = inventory.time;
  const Inventory::ItemFacts& item = inventory.items[position];

  Duration age() const { return std::max(now - item.last_used, Duration{}); }
  bool is_only_copy() const { return item.restore == Restore::never && !rules.built_by_jobs.contains(item.id); }
};

const std::string* pin_on(const Item& item, const std::vector<std::string>& patterns) {
  const auto pin =
      std::ranges::find_if(patterns, [&](const std::string& pattern) { return names_item(pattern, item); });
  return pin == patterns.end() ? nullptr : &*pin;
}

MaybeHold source_is_unreadable(const Case& of) {
  if (!of.inventory.sources[of.item.source].problem) return std::nullopt;
  return Hold{Kind::source_unreadable, "its source cannot be read in full"};
}

/// Removing it would take that data along, past its own holds.
MaybeHold has_data_of_another_source(const Case& of) {
  if (!of.item.contains.empty()) return in_use("it holds data of " + of.item.contains);
  const std::string* owner =
      of.item.kind == ItemKind::directory ? at_or_below(of.inventory.homes, of.item.id) : nullptr;
  return owner != nullptr ? MaybeHold{in_use("it holds data of " + *owner)} : std::nullopt;
}

/// A pattern that is too wide reaches into an engine's root, a layout or the state folder.
MaybeHold lies_in_another_source(const Case& of) {
  if (of.item.kind != ItemKind::directory) return std::nullopt;
  if (Path{of.item.id}.parent_path() == of.inventory.state_folder) return in_use("it lies in headroom's state folder");
  if (const std::string* owner = at_or_above(of.inventory.homes, of.item.id))
    return in_use("it lies in the data of " + *owner);
  return std::nullopt;
}

/// By a container, a running build, a process, an export or a grace, as the source itself has found.
MaybeHold source_uses_it(const Case& of) {
  return of.item.hold && of.item.hold->kind == Kind::in_use ? of.item.hold : std::nullopt;
}

MaybeHold only_a_person_can_remove_it(const Case& of) {
  if (!of.item.debris || !of.item.debris->manual) return std::nullopt;
  return Hold{Kind::manual, "its engine cannot remove it; headroom doctor says what can"};
}

/// A container that is not running has no mount that the kernel would show. Those of an engine that is down count too.
MaybeHold container_mounts_it(const Case& of) {
  if (of.item.kind != ItemKind::directory) return std::nullopt;
  if (const std::string* container = at_or_below(of.inventory.mounted, of.item.id))
    return in_use("mounted by container " + *container);
  if (!of.inventory.opaque_engine) return std::nullopt;
  return in_use(fmt::format("a container of {} may mount it; start that engine, or take it out of the configuration",
                            *of.inventory.opaque_engine));
}

MaybeHold work_at_hand_needs_it(const Case& of) {
  return of.rules.needed.contains(of.position) ? MaybeHold{in_use("the work at hand needs it")} : std::nullopt;
}

/// A pinned image also keeps the cache records that it was made of.
MaybeHold is_pinned(const Case& of) {
  if (of.rules.ledger_problem) return Hold{Kind::pinned, "the pins cannot be read"};
  if (const std::string* pin = pin_on(of.item, of.rules.pins)) return Hold{Kind::pinned, "pinned by " + *pin};
  for (const std::size_t position : of.item.images) {
    const Item& image = of.inventory.items[position];
    if (pin_on(image, of.rules.pins) != nullptr)
      return Hold{Kind::pinned, "a stage of the pinned image " + image.name()};
  }
  return std::nullopt;
}

MaybeHold is_the_only_copy(const Case& of) {
  // Every name goes with the item, so `prune_unpushed` must cover each.
  const auto is_expendable = [&](const std::string& name) {
    return pin_on({.kind = of.item.kind, .id = of.item.id, .names = {name}}, of.rules.prune_unpushed) != nullptr;
  };
  if (!of.is_only_copy() || of.item.kind == ItemKind::pod ||
      (!of.item.names.empty() && std::ranges::all_of(of.item.names, is_expendable)))
    return std::nullopt;
  return Hold{Kind::only_copy, of.item.repositories.empty()
                                   ? "no registry is known to have it"
                                   : "only headroom's own cache is known to have it, and may drop it"};
}

MaybeHold job_holds_it(const Case& of) {
  if (of.rules.leases.empty()) return std::nullopt;
  const JobTies ties{of.inventory, of.item, of.rules.leases};
  if (const Lease* job = ties.holder(of.now)) return Hold{Kind::leased, "held by the job " + job->job};

  // A pod can use only the images that it names, and the source holds those.
  if (of.inventory.sources[of.item.source].kind == &kKubernetesKind && is_kubelets_image(of.item)) return std::nullopt;

  // Build cache and the like cost only time to lose. An image may be about to be run or pushed, by any job that ran
  // when it was made or used.
  const bool job_may_need_it = of.item.kind == ItemKind::image || of.item.kind == ItemKind::kind_cluster ||
                               of.item.kind == ItemKind::ci_container || of.item.kind == ItemKind::anonymous_volume ||
                               of.item.kind == ItemKind::build_container;
  const bool can_be_pulled_again = of.item.restore == Restore::pull && of.age() >= of.rules.min_age;
  const Lease* job = job_may_need_it && !can_be_pulled_again ? ties.possible_user() : nullptr;
  if (job == nullptr) return std::nullopt;
  return Hold{Kind::leased, "used while the job " + job->job + " ran, which has not ended"};
}

/// Toolchains are sources only on a machine that lives for one job. There, its start takes the place of `min_age`.
bool goes_by_the_machines_start(const Case& of) {
  return (of.item.kind == ItemKind::image || of.item.kind == ItemKind::build_cache) &&
         std::ranges::count(of.inventory.sources, &kToolchainKind, &Inventory::SourceFacts::kind) > 0;
}

/// The runner pulls or builds the images of container actions before the first step, and needs them until the last.
MaybeHold belongs_to_the_machines_job(const Case& of) {
  if (!goes_by_the_machines_start(of) || of.item.last_used < machine_started()) return std::nullopt;
  return Hold{Kind::leased, "pulled, built or used since this machine started"};
}

MaybeHold removal_may_fail_a_build(const Case& of) {
  return of.item.hold && of.item.hold->kind == Kind::may_fail_a_build ? of.item.hold : std::nullopt;
}

/// The one hold that can yield, and only for what can come back.
MaybeHold is_young(const Case& of) {
  if (of.age() >= of.rules.min_age || goes_by_the_machines_start(of)) return std::nullopt;
  const JobTies ties{of.inventory, of.item, of.rules.leases};
  if (ties.is_released()) return std::nullopt;
  if (const Duration ahead = of.item.last_used - of.now; ahead >= kLeastAge)
    return Hold{Kind::young, fmt::format("its last use is dated {} ahead of the clock", to_string(ahead))};

  Hold hold{Kind::young,
            fmt::format("used {} ago, within min_age ({})", to_string(of.age()), to_string(of.rules.min_age))};
  if (of.is_only_copy()) return hold;
  hold.yields = of.age() >= kLeastAge || ties.is_of_one_ended_job();
  if (!hold.yields) hold.too_young = of.age();
  return hold;
}

/// Every reason to keep an item, the firmest first. `hold_parents` adds what those items are built on.
constexpr std::array kRules{
    source_is_unreadable,
    has_data_of_another_source,
    lies_in_another_source,
    source_uses_it,
    container_mounts_it,
    work_at_hand_needs_it,
    only_a_person_can_remove_it,
    is_pinned,
    is_the_only_copy,
    job_holds_it,
    belongs_to_the_machines_job,
    removal_may_fail_a_build,
    is_young,
};

/// Grows with how readily a hold gives way.
Duration weakness(const Hold& hold) { return hold.yields ? kLeastAge : hold.too_young.value_or(Duration{-1}); }

void hold_parents(const Inventory& inventory, Holds& holds) {
  std::vector<std::size_t> pending;
  for (std::size_t item = 0; item < holds.size(); ++item) {
    if (holds[item]) pending.push_back(item);
  }
  while (!pending.empty()) {
    const std::size_t child = pending.back();
    pending.pop_back();
    for (const std::size_t parent : inventory.items[child].parents) {
      if (holds[parent] && weakness(*holds[parent]) <= weakness(*holds[child])) continue;
      holds[parent] =
          Hold{Hold::Kind::required, fmt::format("needed by {}, which stays", inventory.items[child].name()),
               holds[child]->yields, holds[child]->too_young};
      pending.push_back(parent);
    }
  }
}

}  // namespace

KeepRules read_keep_rules(const Config& config, const Path& state_folder) {
  KeepRules rules{config.min_age, {}, config.prune_unpushed};
  if (Ledger::exists_in(state_folder)) {
    Ledger ledger = Ledger::in(state_folder);
    rules.pins = ledger.pins();
    rules.built_by_jobs = ledger.built_images();
    rules.leases = ledger.relevant_leases();
  }
  PinCopy{state_folder}.check(rules.pins);
  end_lapsed(rules.leases, wall_time());
  return rules;
}

Holds find_holds(const Inventory& inventory, const KeepRules& rules) {
  Holds holds(inventory.items.size());
  for (std::size_t item = 0; item < holds.size(); ++item) {
    const Case of{inventory, rules, item};
    for (const auto rule : kRules) {
      if (MaybeHold hold = rule(of)) {
        holds[item] = std::move(hold);
        break;
      }
    }
  }
  hold_parents(inventory, holds);
  return holds;
}

std::vector<Hold> all_holds_on(const Inventory& inventory, const KeepRules& rules, const Holds& firmest,
                               std::size_t item) {
  std::vector<Hold> all;
  if (firmest[item] && firmest[item]->kind == Kind::required) all.push_back(*firmest[item]);
  for (const auto rule : kRules) {
    if (MaybeHold hold = rule({inventory, rules, item})) all.push_back(std::move(*hold));
  }
  return all;
}

MaybeHold hold_since_scan(const Inventory& inventory, const KeepRules& rules, std::size_t item, TimePoint now) {
  const MaybeHold pin = is_pinned({inventory, rules, item, now});
  return pin ? pin : job_holds_it({inventory, rules, item, now});
}

std::vector<std::size_t> unheld(const Holds& holds) {
  std::vector<std::size_t> items;
  for (std::size_t item = 0; item < holds.size(); ++item) {
    if (!holds[item]) items.push_back(item);
  }
  return items;
}

}  // namespace headroom
