#include "core/expand/expand.h"

#include <fmt/core.h>

#include <algorithm>

#include "base/log.h"
#include "base/text.h"
#include "core/expand/copy.h"
#include "core/expand/engines.h"
#include "core/expand/pool.h"
#include "core/expand/roots.h"
#include "core/expand/services.h"
#include "core/expand/survey.h"
#include "os/filesystem.h"

namespace headroom {
namespace {

using Outcome = ExpandReport::Outcome;

void refuse_if(const std::optional<Error>& obstacle) {
  if (obstacle) throw Error{*obstacle};
}

/// Has the roots show the data that counts. The caller holds their lock.
void show_data_of(const Journal& journal) {
  const ExpandPool pool{journal};
  if (journal.in_pool) pool.attach();
  for (const Path& root : journal.roots) journal.in_pool ? bind_root(root, pool.place_of(root)) : put_back(root);
}

/// Only once the pool counts for good.
void take_room_of_home(const Journal& journal) {
  for (const Path& root : journal.roots) delete_aside(root);
  ExpandPool{journal}.reserve();
}

/// The steps. The journal says why each is safe, and `finish` goes on from wherever any of them was cut off.
class Expansion {
 public:
  explicit Expansion(Journal journal) : journal_{std::move(journal)} {}
  Expansion(const Expansion&) = delete;
  Expansion& operator=(const Expansion&) = delete;

  const Journal& journal() const { return journal_; }

  void move_to_pool(const ExpandPlan& plan) {
    journal_.write();
    try {
      // It would take the pool's files for a disk that is filling, and prune what is about to move.
      stop({kAgentUnit});
      if (journal_.has_services) install_boot_unit(journal_);
      log::info("making the pool at {}", pool_.path().native());
      pool_.make(plan.parts);
      const std::set<std::string> images = journal_.has_services ? docker_images() : std::set<std::string>{};
      copy_to_pool();
      try_engines(images);
    } catch (const std::exception& error) {
      recover_from(error);
    }
    finish();
  }

  void move_home() {
    try {
      copy_home();
    } catch (const std::exception& error) {
      recover_from(error);
    }
    finish();
  }

  void show_data() const {
    const Fd lock = lock_roots(journal_.folder);
    show_data_of(journal_);
  }

  /// Leaves running engines, and only the place that counts.
  void finish() {
    show_data();
    // The other place goes first, as a copy that failed may have filled the disk.
    std::optional<Error> trouble;
    try {
      journal_.in_pool ? take_room_of_home(journal_) : remove_pool();
    } catch (const std::exception& error) {
      trouble = Error::of(error);
    }
    start_engines();
    start_agent();
    refuse_if(trouble);
    journal_.is_copying_home = false;
    journal_.in_pool ? journal_.write() : journal_.remove();
  }

  void grow(const ExpandPlan& plan, const std::optional<Amount>& keep) {
    journal_.keep = keep;
    journal_.write();
    pool_.grow(plan.parts);
  }

 private:
  /// The journal names those that run, so that they start again whatever happens.
  void stop(const std::vector<std::string>& units) {
    if (!journal_.has_services) return;
    const std::vector<std::string> running = active_units(units);
    for (const std::string& unit : running) {
      if (std::ranges::count(journal_.stopped, unit) == 0) journal_.stopped.push_back(unit);
    }
    journal_.write();
    if (!running.empty()) log::info("stopping {}", join(running, ", "));
    stop_units(journal_.stopped);
  }

  void stop_engines() { stop(engine_units(journal_.roots)); }

  void start_engines() {
    std::vector<std::string> engines = journal_.stopped;
    std::erase(engines, kAgentUnit);
    if (engines.empty()) return;
    log::info("starting {}", join(engines, ", "));
    start_units(engines);
    std::erase_if(journal_.stopped, [](const std::string& unit) { return unit != kAgentUnit; });
  }

  /// The engines' data does not depend on it.
  void start_agent() {
    if (std::ranges::count(std::exchange(journal_.stopped, {}), kAgentUnit) == 0) return;
    try {
      start_units({kAgentUnit});
    } catch (const Error& error) {
      log::warning("the agent did not start again: {}", error.describe());
    }
  }

  void remove_pool() const {
    pool_.discard();
    if (journal_.has_services) remove_boot_unit(journal_.folder);
  }

  /// Has the other place count. If that cannot be written, what counts is whatever the file says.
  void switch_to(bool pool) {
    journal_.in_pool = pool;
    journal_.write();
  }

  void copy_to_pool() {
    const Fd lock = lock_roots(journal_.folder);
    for (const Path& root : journal_.roots) refuse_if(find_obstacle_in(root));
    stop_engines();
    for (const Path& root : journal_.roots) {
      refuse_if(find_obstacle_in(root));
      unmount_leftovers(root);
      refuse_if(find_user_of(root));
      log::info("copying {}", root.native());
      copy_root(root, pool_.place_of(root));
    }
    // Under its other name nothing new finds the original, so what is checked is what will be deleted.
    for (const Path& root : journal_.roots) {
      set_aside(root);
      refuse_if(find_user_of(aside_of(root)));
      log::info("checking the copy of {}", root.native());
      check_copy(aside_of(root), pool_.place_of(root));
    }
    switch_to(true);
  }

  /// The originals are still whole, so they count again if the engines do not take the copy.
  void try_engines(const std::set<std::string>& images) try {
    show_data();
    start_engines();
    if (!images.empty() && !std::ranges::includes(docker_images(), images))
      throw Error{ErrorKind::failed, "Docker does not list all its images in the copy"};
  } catch (const Error&) {
    const Fd lock = lock_roots(journal_.folder);
    stop_engines();
    // A container or a volume that someone has made meanwhile is in the pool only.
    if (std::ranges::any_of(journal_.roots, [](const Path& root) { return find_obstacle_in(root).has_value(); })) throw;
    for (const Path& root : journal_.roots) unbind_root(root, pool_.place_of(root));
    switch_to(false);
    throw;
  }

  void copy_home() {
    const Fd lock = lock_roots(journal_.folder);
    journal_.is_copying_home = true;
    journal_.write();
    stop({kAgentUnit});
    stop_engines();
    for (const Path& root : journal_.roots) {
      refuse_if(find_obstacle_in(root));
      unbind_root(root, pool_.place_of(root));
      refuse_if(find_user_of(pool_.place_of(root)));
      delete_aside(root);
    }
    pool_.give_back_unused();
    for (const Path& root : journal_.roots) {
      log::info("copying {} back, and checking it", root.native());
      copy_root(pool_.place_of(root), aside_of(root));
      check_copy(pool_.place_of(root), aside_of(root));
    }
    switch_to(false);
  }

  [[noreturn]] void recover_from(const std::exception& thrown) {
    const Error error = Error::of(thrown);
    try {
      journal_ = Journal::read(journal_.folder).value();
      finish();
    } catch (const std::exception& second) {
      throw Error{error.kind(), fmt::format("{}; then: {}", error.what(), Error::of(second).describe()),
                  Hint{"no data is lost; mend that, and run headroom expand again, or with --undo"}};
    }
    throw error.within(journal_.in_pool ? "the engines' data stays in the pool"
                                        : "the engines' data stays where it was");
  }

  Journal journal_;
  ExpandPool pool_{journal_};
};

void require_root() {
  if (::geteuid() != 0) throw Error{ErrorKind::denied, "expand needs root", Hint{"run it with sudo"}};
}

Bytes room_at(const std::vector<Path>& roots) {
  Filesystem filesystem = filesystem_at(roots.front());
  filesystem.settle();
  return filesystem.available.bytes;
}

/// A pool keeps its roots and its disks.
void require_same_request(const ExpandRequest& request, const Journal& journal) {
  const MountTable mounts = MountTable::own();
  for (const Path& root : request.roots) {
    const Path real = mounts.resolve(root);
    const bool on_its_disk = filesystem_at(real).id == filesystem_at(journal.disks.front()).id;
    if (std::ranges::count(journal.roots, real) > 0 || (journal.method == ExpandPlan::Method::move && on_its_disk))
      continue;
    throw Error{ErrorKind::usage, fmt::format("this host is expanded already, without {}", root.native()),
                Hint{"run headroom expand --undo first"}};
  }
  for (const Path& disk : request.disks) {
    if (std::ranges::count(journal.disks, mounts.resolve(disk)) == 0)
      log::warning("{} is not in the pool, and can join it only after headroom expand --undo", disk.native());
  }
}

ExpandReport preview_growth(const Journal& journal, const std::optional<Amount>& keep) {
  const ExpandPlan plan = plan_expansion(survey_pool(journal), keep ? keep : journal.keep);
  return {.outcome = plan.room > plan.room_before ? Outcome::grown : Outcome::nothing, .plan = plan};
}

ExpandReport grow(Expansion& expansion, const std::optional<Amount>& keep) {
  const Journal& journal = expansion.journal();
  for (const Path& disk : journal.disks) filesystem_at(disk).settle();
  ExpandReport report = preview_growth(journal, keep);
  try {
    expansion.grow(report.plan, keep ? keep : journal.keep);
  } catch (const Error& error) {
    report.warnings.push_back("the pool has not taken all the room that is free: " + error.describe());
  }
  report.measured = room_at(journal.roots);
  return report;
}

ExpandPlan outline_of(const Journal& journal) {
  ExpandPlan plan{.method = journal.method, .roots = journal.roots};
  for (const Path& disk : journal.disks) plan.parts.push_back({disk});
  return plan;
}

/// A dry run mounts nothing, and so cannot see past a run that was cut off.
void require_finished(const Journal& journal) {
  const ExpandPool pool{journal};
  const auto is_done = [&](const Path& root) {
    std::error_code absent;
    return equivalent(root, pool.place_of(root), absent);
  };
  if (journal.in_pool && std::ranges::all_of(journal.roots, is_done)) return;
  throw Error{ErrorKind::failed, "an earlier expand was cut off, or its pool is not attached",
              Hint{"run this without --dry-run"}};
}

}  // namespace

ExpandReport preview_expansion(const ExpandRequest& request) {
  require_root();
  ExpandRequest real = request;
  real.folder = MountTable::own().resolve(request.folder);
  ExpandReport report{.outcome = Outcome::expanded};
  if (const std::optional<Journal> journal = Journal::read(real.folder)) {
    require_finished(*journal);
    require_same_request(real, *journal);
    report = preview_growth(*journal, real.keep);
  } else {
    report.plan = plan_expansion(survey_host(real), real.keep);
  }
  report.dry_run = true;
  return report;
}

ExpandReport expand(const ExpandRequest& request) {
  require_root();
  ExpandRequest real = request;
  real.folder = MountTable::own().resolve(request.folder);
  const Fd lock = lock_expansion(real.folder);
  if (const std::optional<Journal> journal = Journal::read(real.folder)) {
    if (journal->in_pool) require_same_request(real, *journal);
    Expansion earlier{*journal};
    earlier.finish();
    if (journal->in_pool) return grow(earlier, real.keep);
    for (const Path& disk : journal->disks) filesystem_at(disk).settle();
  }

  const ExpandFacts facts = survey_host(real);
  const ExpandPlan plan = plan_expansion(facts, real.keep);
  refuse_if(plan.refusal);
  Journal journal{real.folder, plan.method, plan.roots, {}, real.keep, real.roots.empty()};
  for (const ExpandPlan::Part& part : plan.parts) journal.disks.push_back(part.disk);
  Expansion expansion{journal};
  expansion.move_to_pool(plan);

  ExpandReport report = grow(expansion, real.keep);
  report.outcome = Outcome::expanded;
  std::vector<ExpandPlan::Part> parts = std::move(report.plan.parts);
  report.plan = plan;
  report.plan.parts = std::move(parts);
  if (facts.without_btrfs) report.warnings.push_back(*facts.without_btrfs + ", so the disks are not joined");
  return report;
}

ExpandReport undo_expansion(const Path& folder, bool dry_run) {
  require_root();
  const Path real = MountTable::own().resolve(folder);
  if (!Journal::read(real)) {
    // The operator has deleted the journal, as a disk was lost.
    if (!dry_run && has_boot_unit(real)) remove_boot_unit(real);
    return {.dry_run = dry_run};
  }
  const Fd lock = dry_run ? Fd{} : lock_expansion(real);
  const Journal journal = Journal::read(real).value();
  ExpandReport report{Outcome::undone, dry_run, outline_of(journal)};
  if (dry_run) {
    require_finished(journal);
    refuse_if(find_obstacle_to_undo(journal));
    return report;
  }
  Expansion expansion{journal};
  expansion.show_data();
  const std::optional<Error> obstacle = journal.in_pool ? find_obstacle_to_undo(journal) : std::nullopt;
  journal.in_pool && !obstacle ? expansion.move_home() : expansion.finish();
  refuse_if(obstacle);
  report.measured = room_at(journal.roots);
  return report;
}

ExpandReport attach_expansion(const Path& folder) {
  require_root();
  const Path real = MountTable::own().resolve(folder);
  if (!exists(real)) return {};
  const Fd lock = lock_roots(real);
  const std::optional<Journal> journal = Journal::read(real);
  if (!journal) return {};
  show_data_of(*journal);
  if (!journal->in_pool) return {};
  // An undo that was cut off has left holes in the pool, and so may fstrim.
  journal->is_copying_home ? take_room_of_home(*journal) : ExpandPool{*journal}.reserve();
  return {.outcome = Outcome::attached, .plan = outline_of(*journal)};
}

}  // namespace headroom
