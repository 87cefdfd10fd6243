#include "cli/commands.h"
#include "commands/cache_setup.h"
#include "commands/commands.h"
#include "commands/planning.h"

namespace headroom {
namespace {

using Takes = Option::Takes;

std::vector<Option> plan_options() {
  std::vector<Option> options = build_options();
  options.insert(
      options.end(),
      {
          {"--bake", "Plan the targets of bake files, or of the output of bake --print", Takes::many, "FILE"},
          {"--set", "Change a bake target, as buildx does", Takes::many, "TARGET.KEY=VALUE"},
          {"--image", "Plan pulling these images", Takes::many, "REF"},
          {"--previous", "The last result or its cache (default: the first tag, else its latest)", Takes::one, "REF"},
          {"--history", "Also learn from the builds in this file", Takes::many, "FILE"},
          {"--offline", "Use no network"},
          {"--free", "What if an empty engine had this much to use", Takes::one, "SIZE"},
          {"--free-inodes", "With --free: and this many inodes", Takes::one, "N"},
          {"--engine", "classic, containerd, buildkit or podman", Takes::one, "KIND"},
          {"--emulates", "The platforms that have an emulator, or none", Takes::one, "A,B"},
          {"--runners", "A pool of runners in TOML, or a Prometheus server that scrapes their agents", Takes::one,
           "FILE|URL"},
          {"--memory", "The memory that a job needs", Takes::one, "SIZE"},
          {"--cpus", "The CPUs that a job needs", Takes::one, "N"},
          {"--gpus", "The GPUs that a job needs; all means at least one", Takes::one, "N"},
          {"--kind-nodes", "The images are also loaded into a kind cluster of so many nodes", Takes::one, "N"},
          {"--deadline", "The time that a job has", Takes::one, "TIME"},
          {"--skip-unsupported", "Leave out the platforms that a base lacks"},
          {"--format", "text, json, markdown, github, gitlab or buildkite", Takes::one, "FORMAT"},
          {"--shard", "Of a pipeline too large for its CI system, print this part", Takes::one, "K/N"},
      });
  return options;
}

Option positional(std::string name, std::string help, Takes takes = Takes::one) {
  return {.name = std::move(name), .help = std::move(help), .takes = takes, .required = true};
}

Command plan_command() {
  return {"plan", "Say whether a build or a pull fits here, or how to split it",
          "headroom plan . --platform linux/amd64,linux/arm64 -t example.com/app:1 --push", plan_options(), run_plan};
}

Command merge_command() {
  return {"merge",
          "Join the images of several platforms into one index under each tag",
          "headroom merge -t example.com/app:1 --platform linux/amd64,linux/arm64 digests/",
          {{"SOURCE", "Digests, image names, buildx metadata files, or folders of them", Takes::many, {}, {}, true},
           {"--tag", "A name for the index, in any registry", Takes::many, "REF", "-t", true},
           {"--platform", "The platforms that it must have", Takes::many, "A,B", {}, true},
           {"--dry-run", "Check the sources, and publish nothing"}},
          run_merge};
}

Command cache_command() {
  const std::string places = "oci:DIR[:TAG], oci-archive:FILE[:TAG] or docker-archive:FILE[:NAME:TAG]";
  const Option name = positional("NAME", "NAME:TAG in the cache");
  return {.name = "cache",
          .summary = "Work on headroom's own cache, which keeps rebuilt layers deduplicated",
          .example = "headroom cache stats",
          .subcommands = {
              {"setup",
               "Have builds use the cache, and point this host's engines at its mirror",
               "sudo headroom cache setup --dry-run",
               {{"--dry-run", "Only show the changes"}, {"--undo", "Take out what it has added"}},
               run_cache_setup},
              {"import",
               "Copy an image into the cache, and deduplicate it",
               "headroom cache import oci:./layout app:main",
               {positional("FROM", places), name},
               run_cache_import},
              {"export",
               "Copy an image out of the cache",
               "headroom cache export app:main docker-archive:app.tar",
               {name, positional("TO", places)},
               run_cache_export},
              {"ls", "List the tags", "headroom cache ls", {}, run_cache_ls},
              {"rm",
               "Remove tags",
               "headroom cache rm 'app:pr-*'",
               {positional("NAME", "NAME:TAG, with * and ? as wildcards, or NAME@DIGEST", Takes::many)},
               run_cache_rm},
              {"gc",
               "Free what no tag needs, finish deduplication and keep the size limit",
               "headroom cache gc",
               {{"--grace", "Spare only what was used this lately, in place of all the configured graces", Takes::one,
                 "TIME"}},
               run_cache_gc},
              {"stats", "Show logical against stored bytes", "headroom cache stats", {}, run_cache_stats},
              {"verify",
               "Read everything back, and name the tags that damage touches",
               "headroom cache verify --repair",
               {{"--repair", "Rebuild the index and drop what is lost, so that clients push it again"}},
               run_cache_verify},
          }};
}

}  // namespace

std::vector<Command> build_commands() { return {plan_command(), merge_command(), cache_command()}; }

}  // namespace headroom
