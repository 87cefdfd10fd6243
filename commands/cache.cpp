#include "render/cache.h"

#include "commands/commands.h"
#include "core/host/configuration.h"
#include "render/table.h"
#include "render/terminal.h"
#include "store/disk.h"

namespace headroom {
namespace {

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

}  // namespace

Reply run_cache_import(const Arguments& arguments) {
  Context context{arguments};
  const Location from = Location::parse(context.argument("FROM"));
  const CacheName name = CacheName::parse(context.argument("NAME"));
  const Bytes before = cache::size_on_disk(context.folder);
  Transfer transfer = import_image(context.cache, from, name, context.progress);
  const Bytes added = cache::size_on_disk(context.folder) - before;
  const Trimming trimming = keep_cache_limit(context.cache, context.config, context.state);
  std::ranges::copy(trimming.collection.warnings, std::back_inserter(transfer.warnings));
  return context.reply(render_import(name, transfer, added, trimming), transfer.warnings);
}

Reply run_cache_export(const Arguments& arguments) {
  Context context{arguments};
  const CacheName name = CacheName::parse(context.argument("NAME"));
  const Location to = Location::parse(context.argument("TO"));
  const Transfer transfer = export_image(context.cache, name, to, context.progress);
  if (to.path == "/dev/stdout") return {.warnings = transfer.warnings};
  return context.reply(render_export(name, to, transfer), transfer.warnings);
}

Reply run_cache_ls(const Arguments& arguments) {
  Context context{arguments};
  return context.reply(render_tags(list_tags(context.cache), wall_time()));
}

Reply run_cache_rm(const Arguments& arguments) {
  Context context{arguments};
  return context.reply(render_removed(remove_from_cache(context.cache, context.arguments.all("NAME"))));
}

Reply run_cache_gc(const Arguments& arguments) {
  Context context{arguments};
  const Tidying tidying = tidy_cache(context.cache, context.config, context.state, context.progress);
  return context.reply(render_tidying(tidying), tidying.collection.warnings);
}

Reply run_cache_stats(const Arguments& arguments) {
  Context context{arguments};
  return context.reply(
      render_stats(context.cache.stats(), context.folder, cache_limit(context.config.cache, context.folder)));
}

Reply run_cache_verify(const Arguments& arguments) {
  Context context{arguments};
  const Verification verification = verify_cache(context.cache, context.arguments.has("--repair"),
                                                 [&](double share) { context.progress("Verifying", share); });
  Reply reply = context.reply(render_verification(verification));
  if (!verification.sound() && !verification.repaired) reply.exit_code = ExitCode::failed;
  return reply;
}

}  // namespace headroom
