#include "core/planner/python/resolver.h"

#include <fmt/core.h>

#include <algorithm>
#include <tuple>

#include "base/parallel.h"
#include "base/text.h"

namespace headroom {
namespace {

/// They wait on the network.
constexpr std::size_t kThreads = 24;
constexpr std::size_t kMostPackages = 2000;
constexpr int kMostRounds = 8;
/// What a wheel unpacks to, where its directory cannot be read.
constexpr double kUsualGrowth = 3;

struct Candidate {
  PackageFile file;
  PackageVersion version;
  std::string version_text;
  std::optional<int> rank;  ///< Nothing for a source archive, or another platform's wheel.
  bool is_source = false;
  bool allows_python = true;
};

/// What was found for one name.
struct Choice {
  std::optional<PackageVersion> version;
  std::optional<Resolution::Package> package;  ///< Nothing if it is installed already, or not known.
  std::vector<std::string> requirements;
  std::string problem;
  std::string without_wheel;
  std::set<std::string> followed;  ///< The extras whose requirements are queued; "" for those of the package itself.
};

class Resolver {
 public:
  Resolver(const Install& install, const Installed& installed, PackageLookups& lookups)
      : install_{install}, installed_{installed}, lookups_{lookups} {
    for (const Requirement& constraint : install.constraints) {
      if (install.python.satisfies(constraint.marker)) limits_[constraint.name] += "," + constraint.specifiers;
    }
    for (const Install::Pinned& pinned : install.pinned) pinned_[pinned.name] = &pinned;
  }

  Resolution run() {
    for (int round = 0; round < kMostRounds && !settle(); ++round) {
    }
    Resolution resolution{.unknown = install_.unknown};
    for (auto& [name, choice] : choices_) {
      if (choice.package) resolution.packages.push_back(std::move(*choice.package));
      if (!choice.problem.empty()) resolution.unknown.push_back(fmt::format("{}: {}", name, choice.problem));
      if (!choice.without_wheel.empty()) resolution.without_wheels.push_back(choice.without_wheel);
    }
    if (choices_.size() >= kMostPackages)
      resolution.unknown.push_back(fmt::format("it has over {} packages", kMostPackages));
    return resolution;
  }

 private:
  /// Goes through the dependencies a level at a time. Returns false if it has learnt a limit too late.
  bool settle() {
    choices_.clear();
    std::vector<Requirement> level;
    std::ranges::copy_if(install_.wanted, std::back_inserter(level),
                         [&](const Requirement& wanted) { return install_.python.satisfies(wanted.marker); });
    for (const Install::Pinned& pinned : install_.pinned) level.push_back({pinned.name, pinned.extras});
    bool settled = true;
    for (bool named = true; !level.empty(); named = false) {
      choose_all(level, named && install_.upgrades);
      std::vector<Requirement> next;
      for (const Requirement& wanted : level) {
        const auto found = choices_.find(wanted.name);
        if (found == choices_.end()) continue;
        Choice& choice = found->second;
        if (choice.version && !choice.version->meets(wanted.specifiers) &&
            learnt_.emplace(wanted.name, wanted.specifiers).second) {
          limits_[wanted.name] += "," + wanted.specifiers;
          settled = false;
        }
        follow(wanted, choice, next);
      }
      level = std::move(next);
    }
    return settled;
  }

  void choose_all(const std::vector<Requirement>& level, bool upgrades) {
    std::map<std::string, std::string> open;
    for (const Requirement& wanted : level) {
      if (!choices_.contains(wanted.name) && choices_.size() + open.size() < kMostPackages)
        open.try_emplace(wanted.name, limits_[wanted.name]).first->second += "," + wanted.specifiers;
    }
    std::vector<std::tuple<std::string, std::string, Choice*>> tasks;
    tasks.reserve(open.size());
    for (const auto& [name, specifiers] : open) tasks.emplace_back(name, specifiers, &choices_[name]);
    parallel_for(tasks.size(), kThreads, [&](std::size_t i) {
      const auto& [name, specifiers, choice] = tasks[i];
      try {
        choose(name, specifiers, upgrades, *choice);
      } catch (const Error& error) {
        choice->problem = error.what();
      }
    });
  }

  void follow(const Requirement& wanted, Choice& choice, std::vector<Requirement>& next) const {
    const bool is_locked = pinned_.contains(wanted.name) && !pinned_.at(wanted.name)->with_dependencies;
    if (!install_.with_dependencies || is_locked) return;
    std::set<std::string> extras = wanted.extras;
    extras.insert("");
    for (const std::string& extra : extras) {
      if (!choice.followed.insert(extra).second) continue;
      for (const std::string& text : choice.requirements) {
        std::optional<Requirement> needed = Requirement::parse(text);
        if (!needed || !install_.python.satisfies(needed->marker, {extra})) continue;
        if (needed->url.empty()) {
          next.push_back(std::move(*needed));
        } else {
          choice.problem = "it needs a package from no index";
        }
      }
    }
  }

  std::vector<Candidate> candidates_for(const std::string& name) const {
    std::vector<Candidate> candidates;
    const PackageVersion python = PackageVersion::parse(install_.python.version() + ".9").value();
    const auto add = [&](const std::vector<PackageFile>& files) {
      for (const PackageFile& file : files) {
        const std::string file_name = file_name_in(file.location);
        const std::optional<PackageFileName> parts = PackageFileName::parse(file_name);
        const auto version = parts && parts->name == name ? PackageVersion::parse(parts->version) : std::nullopt;
        if (!version) continue;
        const bool runs = python.meets(file.requires_python);
        candidates.push_back({file, *version, parts->version, runs ? install_.python.rank(file_name) : std::nullopt,
                              runs && !file_name.ends_with(".whl"), runs});
      }
      return !files.empty();
    };
    if (pinned_.contains(name)) {
      add(pinned_.at(name)->files);
      return candidates;
    }
    for (const std::string& page : install_.link_pages) add(lookups_.files_at(page));
    for (const std::string& index : install_.indexes) {
      if (add(lookups_.files_at(index + name + "/")) && install_.by_uv) break;
    }
    return candidates;
  }

  const Candidate* best_of(const std::vector<Candidate>& candidates, const std::string& specifiers) const {
    const bool takes_prereleases = install_.takes_prereleases || names_prerelease(specifiers);
    const auto merit = [&](const Candidate& each) {
      return std::tuple<bool, bool, bool, const PackageVersion&, std::optional<int>>{
          !each.file.yanked, takes_prereleases || !each.version.is_prerelease(), install_.prefers_wheels && each.rank,
          each.version, each.rank};
    };
    const Candidate* best = nullptr;
    for (const Candidate& each : candidates) {
      if ((each.rank || each.is_source) && (best == nullptr || merit(*best) < merit(each)) &&
          each.version.meets(specifiers))
        best = &each;
    }
    return best;
  }

  std::vector<std::string> stated_requirements(const PackageFile& wheel) const {
    try {
      return requirements_in(lookups_.metadata_of(wheel));
    } catch (const Error&) {
      return {};
    }
  }

  void choose(const std::string& name, const std::string& specifiers, bool upgrades, Choice& choice) const {
    const auto present = installed_.find(name);
    if (present != installed_.end()) choice.requirements = present->second.contents.requirements;
    if (present != installed_.end() && !upgrades && present->second.version.meets(specifiers)) {
      choice.version = present->second.version;
      return;
    }
    const std::vector<Candidate> candidates = candidates_for(name);
    const Candidate* best = best_of(candidates, specifiers);
    // Where those who want it disagree, any version gives an idea of the size.
    if (best == nullptr) {
      best = best_of(candidates, "");
      choice.problem = "no version of it suits";
      const auto asked = std::ranges::find_if(
          candidates, [&](const Candidate& each) { return each.allows_python && each.version.meets(specifiers); });
      if (asked != candidates.end()) choice.without_wheel = name + " " + asked->version_text;
    }
    if (best == nullptr && std::ranges::any_of(candidates, &Candidate::allows_python)) choice.without_wheel = name;
    if (best == nullptr) throw Error{ErrorKind::failed, "nothing of it is offered for this platform"};
    choice.version = best->version;
    if (present != installed_.end() && present->second.version == best->version) return;
    const bool is_source = best->is_source;
    if (is_source) {
      choice.without_wheel = name + " " + best->version_text;
      choice.problem = "it is built from its source";
      const auto other = std::ranges::find_if(candidates, [&](const Candidate& each) {
        return file_name_in(each.file.location).ends_with(".whl") && each.version == best->version;
      });
      if (other == candidates.end()) return;
      best = &*other;
    }
    Resolution::Package package{name, best->version, best->file.location, {}, is_source};
    try {
      package.contents = lookups_.contents_of(best->file);
    } catch (const Error& error) {
      const std::optional<Bytes> size = lookups_.size_of(best->file);
      if (!size || *size > gib(1024)) throw;
      package.contents = {*size, {size->scaled(kUsualGrowth), size->count / kib(16).count + 1}};
      package.contents.requirements = stated_requirements(best->file);
      package.is_guess = true;
      choice.problem = error.what();
    }
    choice.requirements = package.contents.requirements;
    choice.package = std::move(package);
  }

  const Install& install_;
  const Installed& installed_;
  PackageLookups& lookups_;
  std::map<std::string, const Install::Pinned*> pinned_;
  std::map<std::string, std::string> limits_;  ///< Specifiers that hold from the start of a round.
  std::set<std::pair<std::string, std::string>> learnt_;
  std::map<std::string, Choice> choices_;
};

}  // namespace

Resolution resolve(const Install& install, const Installed& installed, PackageLookups& lookups) {
  return Resolver{install, installed, lookups}.run();
}

}  // namespace headroom
