#include "commands/action_room.h"

#include <fmt/core.h>

#include <algorithm>

#include "base/log.h"
#include "base/text.h"
#include "commands/planning.h"
#include "core/action/next_step.h"
#include "core/expand/expand.h"

namespace headroom {
namespace {

class RoomMaker {
 public:
  RoomMaker(const Arguments& arguments, RoomRequest request) : arguments_{arguments}, request_{std::move(request)} {
    request_.may_expand = request_.may_expand && request_.for_engine;
  }

  RoomMade run() {
    using enum RoomStep::Kind;
    for (RoomStep step = next_step(look()); step.kind != nothing; step = next_step(look())) {
      // Each means is tried once.
      (step.kind == remove_toolchains ? request_.may_remove_toolchains : request_.may_expand) = false;
      try {
        if (step.kind == remove_toolchains) {
          free_on_root(step.to_free);
          continue;
        }
        expand_to(step.kind == expand_to_spare_disks ? spare_disks_ : std::vector<Path>{});
        break;
      } catch (const std::exception& error) {
        log::warning("{}", Error::of(error).describe());
      }
    }
    return std::move(made_);
  }

 private:
  RoomFacts look() {
    const Filesystem filesystem = job_filesystem(arguments_, request_.for_engine);
    RoomFacts facts{.need = request_.need,
                    .available = filesystem.available.bytes,
                    .may_remove_toolchains = request_.may_remove_toolchains,
                    .on_toolchains_disk = filesystem.id == filesystem_at("/").id};
    if (!request_.may_expand || (facts.need && facts.available >= *facts.need)) return facts;
    try {
      const ExpandPlan all = preview_expansion({}).plan;
      // The toolchains' room may lift a refusal.
      if (all.refusal) return note_refusal(*all.refusal), facts;
      facts.with_all_disks = all.room;
      facts.compresses = all.method == ExpandPlan::Method::join;
      facts.with_spare_disks = room_on_spare_disks(all);
    } catch (const std::exception& error) {
      note_refusal(Error::of(error));
    }
    return facts;
  }

  std::optional<Bytes> room_on_spare_disks(const ExpandPlan& all) {
    spare_disks_.clear();
    for (const ExpandPlan::Part& part : all.parts) {
      if (filesystem_at(part.disk).id != filesystem_at(".").id) spare_disks_.push_back(part.disk);
    }
    if (spare_disks_.empty()) return std::nullopt;
    const ExpandPlan spare = preview_expansion({.disks = spare_disks_}).plan;
    return spare.refusal ? std::nullopt : std::optional{spare.room};
  }

  void note_refusal(const Error& refusal) {
    if (std::exchange(refusal_, refusal.describe()) != refusal.describe()) log::info("no expansion: {}", refusal_);
  }

  void free_on_root(Bytes amount) {
    const Filesystem root = filesystem_at("/");
    const Reply reply = perform(arguments_, "prune",
                                Json::object({{"free", std::to_string((root.available.bytes + amount).count)},
                                              {"mount", root.mount.native()},
                                              {"toolchains", true},
                                              {"keep", request_.keep}}),
                                true);
    for (const std::string& warning : reply.warnings) log::write(log::Level::warning, warning);
    const Json report = Json::parse(reply.output, "the prune's report");
    std::vector<std::string> names;
    for (const Json& removal : report["removed"].elements()) names.push_back(removal["name"].string());
    if (names.empty()) return;
    note("toolchains",
         fmt::format("Freed {} by removing {}.", to_string(report["freed_bytes"].bytes()), join(names, ", ")));
  }

  void expand_to(const std::vector<Path>& disks) {
    const ExpandReport report = expand({.disks = disks});
    for (const std::string& warning : report.warnings) log::write(log::Level::warning, warning);
    std::vector<std::string> names;
    for (const ExpandPlan::Part& part : report.plan.parts) names.push_back(filesystem_at(part.disk).mount);
    note("expand", fmt::format("Moved the engine's data to {}{}. The workspace has {} left.",
                               report.plan.method == ExpandPlan::Method::join ? "a compressed filesystem over " : "",
                               join(names, " and "), to_string(filesystem_at(".").available.bytes)));
  }

  void note(const char* means, std::string line) {
    made_.means.emplace_back(means);
    made_.lines.push_back(std::move(line));
  }

  const Arguments& arguments_;
  RoomRequest request_;
  std::vector<Path> spare_disks_;
  std::string refusal_;
  RoomMade made_;
};

}  // namespace

Filesystem job_filesystem(const Arguments& arguments, bool for_engine) {
  if (!for_engine) return filesystem_at(".");
  const ThisHost host = ask_facts(host_asker(arguments), "", {});
  return filesystem_at(host.has_engine ? host.runner.disks.at(host.runner.builder.snapshots).mount : ".");
}

RoomMade make_room(const Arguments& arguments, RoomRequest request) {
  return RoomMaker{arguments, std::move(request)}.run();
}

}  // namespace headroom
