#include "render/cache.h"

#include <fmt/core.h>

#include "cli/commands.h"
#include "cli/terminal.h"
#include "core/host/configuration.h"
#include "render/table.h"
#include "store/disk.h"

namespace headroom {
namespace {

using Takes = Option::Takes;

Config config_of(const Arguments& arguments) {
  Config config = load_config(arguments.value("--config"));
  if (const std::optional<Duration> grace = arguments.parsed("--grace", parse_duration)) {
    config.cache.graces = {*grace, *grace, *grace};
  }
  return config;
}

/// What every cache command works with. It does so in its own process, beside the agent if there is one.
struct Context {
  const Arguments& arguments;
  Config config = config_of(arguments);
  Path state = state_folder_of(arguments);
  Path folder = config.cache.folder(state);
  Cache cache{folder, config.cache.graces};
  ProgressLine line{!arguments.has("--quiet")};
  Progress progress = std::ref(line);

  std::string argument(const std::string& name) const { return arguments.value(name).value(); }
  Reply reply(Rendered result, std::vector<std::string> warnings = {}) const {
    return {arguments.has("--json") ? json_output(std::move(result.json)) : result.text, std::move(warnings)};
  }
};

std::function<Reply(const Arguments&)> in_context(Reply (*run)(Context&)) {
  return [run](const Arguments& arguments) {
    Context context{arguments};
    return run(context);
  };
}

Reply run_import(Context& context) {
  const Location from = Location::parse(context.argument("FROM"));
  const CacheName name = CacheName::parse(context.argument("NAME"));
  const Bytes before = cache::size_on_disk(context.folder);
  Transfer transfer = import_image(context.cache, from, name, context.progress);
  const Bytes added = cache::size_on_disk(context.folder) - before;
  const Trimming trimming = keep_cache_limit(context.cache, context.config, context.state);
  std::ranges::copy(trimming.collection.warnings, std::back_inserter(transfer.warnings));
  return context.reply(render_import(name, transfer, added, trimming), transfer.warnings);
}

Reply run_export(Context& context) {
  const CacheName name = CacheName::parse(context.argument("NAME"));
  const Location to = Location::parse(context.argument("TO"));
  const Transfer transfer = export_image(context.cache, name, to, context.progress);
  if (to.path == "/dev/stdout") return {.warnings = transfer.warnings};
  return context.reply(render_export(name, to, transfer), transfer.warnings);
}

Reply run_ls(Context& context) { return context.reply(render_tags(list_tags(context.cache), wall_time())); }

Reply run_rm(Context& context) {
  return context.reply(render_removed(remove_from_cache(context.cache, context.arguments.all("NAME"))));
}

Reply run_gc(Context& context) {
  const Tidying tidying = tidy_cache(context.cache, context.config, context.state, context.progress);
  return context.reply(render_tidying(tidying), tidying.collection.warnings);
}

Reply run_stats(Context& context) {
  return context.reply(
      render_stats(context.cache.stats(), context.folder, cache_limit(context.config.cache, context.folder)));
}

Reply run_verify(Context& context) {
  const Verification verification = verify_cache(context.cache, context.arguments.has("--repair"),
                                                 [&](double share) { context.progress("Verifying", share); });
  Reply reply = context.reply(render_verification(verification));
  if (!verification.sound() && !verification.repaired) reply.exit_code = ExitCode::failed;
  return reply;
}

Option positional(std::string name, std::string help, Takes takes = Takes::one) {
  return {.name = std::move(name), .help = std::move(help), .takes = takes, .required = true};
}

}  // namespace

Command cache_command() {
  const std::string places = "oci:DIR[:TAG], oci-archive:FILE[:TAG] or docker-archive:FILE[:NAME:TAG]";
  const Option name = positional("NAME", "NAME:TAG in the cache");
  return {.name = "cache",
          .summary = "Work on headroom's own cache, which keeps rebuilt layers deduplicated",
          .example = "headroom cache stats",
          .subcommands = {
              {"import",
               "Copy an image into the cache, and deduplicate it",
               "headroom cache import oci:./layout app:main",
               {positional("FROM", places), name},
               in_context(run_import)},
              {"export",
               "Copy an image out of the cache",
               "headroom cache export app:main docker-archive:app.tar",
               {name, positional("TO", places)},
               in_context(run_export)},
              {"ls", "List the tags", "headroom cache ls", {}, in_context(run_ls)},
              {"rm",
               "Remove tags",
               "headroom cache rm 'app:pr-*'",
               {positional("NAME", "NAME:TAG, with * and ? as wildcards, or NAME@DIGEST", Takes::many)},
               in_context(run_rm)},
              {"gc",
               "Free what no tag needs, finish deduplication and keep the size limit",
               "headroom cache gc",
               {{"--grace", "Spare only what was used this lately, in place of all the configured graces", Takes::one,
                 "TIME"}},
               in_context(run_gc)},
              {"stats", "Show logical against stored bytes", "headroom cache stats", {}, in_context(run_stats)},
              {"verify",
               "Read everything back, and name the tags that damage touches",
               "headroom cache verify --repair",
               {{"--repair", "Rebuild the index and drop what is lost, so that clients push it again"}},
               in_context(run_verify)},
          }};
}

}  // namespace headroom
