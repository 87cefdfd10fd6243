#include "cli/commands.h"
#include "commands/commands.h"
#include "commands/du.h"
#include "commands/prune.h"

namespace headroom {
namespace {

using Takes = Option::Takes;

Command status_command() {
  return {"status",
          "Show each filesystem with who fills it, and the host's resources",
          "headroom status",
          {{"--format", "runner: print this host's entry for the pool of plan --runners", Takes::one, "FORMAT"},
           {"--fleet", "List the hosts that this Prometheus server scrapes, in place of this one", Takes::one, "URL"}},
          run_status};
}

Command du_command() {
  return {"du",
          "List items by exclusive and shared bytes, with their project and when they would go",
          "headroom du --by project",
          {{"--all", "List every item, not only the largest"},
           {"--by", "project: sum up each project's bytes; order: list what would go first (default: size)", Takes::one,
            "WHAT"},
           {"--project", "List only this project, or those that match a pattern", Takes::one, "NAME"},
           {"--other", "Instead list the largest folders that no source owns, and deleted files that are still open"}},
          run_du};
}

Command why_command() {
  return {"why",
          "Say why an item is kept, when it would go, or why it went",
          "headroom why debian:12",
          {{.name = "ITEM", .help = "A name, a pattern or an id", .takes = Takes::one, .required = true}},
          [](const Arguments& arguments) {
            return perform(arguments, "why", Json::object({{"item", arguments.value("ITEM")}}));
          }};
}

Command prune_command() {
  return {"prune",
          "Remove just enough to have room on each filesystem that holds a source",
          "headroom prune --free 40GB --dry-run",
          {{"--free", "The bytes to have available (default: the high watermarks)", Takes::one, "SIZE"},
           {"--free-inodes", "The inodes to have available", Takes::one, "N"},
           {"--preset", "github-hosted: the toolchains of a hosted runner may go too", Takes::one, "NAME"},
           {"--keep", "With --preset: a toolchain that stays", Takes::many, "NAME"},
           {"--dry-run", "Only say what would be removed"}},
          run_prune};
}

Command dedupe_command() {
  return {"dedupe",
          "Share identical files and blobs in place, across all sources on a filesystem",
          "headroom dedupe --dry-run",
          {{"--dry-run", "Only say what would be freed"}},
          [](const Arguments& arguments) {
            return perform(arguments, "dedupe", Json::object({{"dry_run", arguments.has("--dry-run")}}));
          }};
}

}  // namespace

std::vector<Command> disk_commands() {
  return {status_command(), du_command(), why_command(), prune_command(), dedupe_command()};
}

}  // namespace headroom
