#include "commands/expand.h"

#include "core/host/configuration.h"
#include "render/expand.h"

namespace headroom {
namespace {

ExpandReport carry_out(const Arguments& arguments) {
  refuse_beside(arguments, "--undo", {"--root", "--disk", "--keep", "--attach"});
  refuse_beside(arguments, "--attach", {"--root", "--disk", "--keep", "--dry-run"});
  ExpandRequest request{.roots = arguments.paths("--root"),
                        .disks = arguments.paths("--disk"),
                        .keep = arguments.parsed("--keep", parse_size)};
  // By default it is not in the state folder, which goes when the package is purged.
  if (arguments.has("--state")) request.folder = state_folder_of(arguments) / "expand";
  if (arguments.has("--attach")) return attach_expansion(request.folder);
  if (arguments.has("--undo")) return undo_expansion(request.folder, arguments.has("--dry-run"));
  if ((request.roots.empty() || request.disks.empty()) && !load_config(arguments.value("--config")).discover) {
    throw Error{ErrorKind::usage, "the configuration has discover = false, so expand looks for no engine and no disk",
                Hint{"name them with --root and --disk"}};
  }
  if (!arguments.has("--dry-run")) return expand(request);
  ExpandReport report = preview_expansion(request);
  if (report.plan.refusal) throw Error{*report.plan.refusal};
  return report;
}

}  // namespace

Reply run_expand(const Arguments& arguments) {
  const ExpandReport report = carry_out(arguments);
  return {arguments.has("--json") ? expand_json(report) : expand_text(report), report.warnings};
}

}  // namespace headroom
