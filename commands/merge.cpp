#include <fmt/core.h>

#include "commands/commands.h"
#include "commands/planning.h"
#include "render/plan.h"

namespace headroom {
namespace {

Reference parse_tag(const std::string& text) {
  Reference tag = Reference::parse(text);
  if (!tag.digest) return tag;
  throw Error{ErrorKind::usage, fmt::format("{} has a digest, which the new index cannot have", text),
              Hint{"leave the digest out"}};
}

}  // namespace

Reply run_merge(const Arguments& arguments) {
  MergeRequest request{
      parse_each(arguments, "--tag", parse_tag), read_platforms(arguments), {}, arguments.has("--dry-run")};
  if (request.platforms.empty())
    throw Error{ErrorKind::usage, "--platform is empty", Hint{"list the platforms that the image must have"}};
  for (const std::string& text : arguments.all("SOURCE")) {
    for (Reference& source : read_merge_source(text, request.tags.front()))
      request.sources.push_back(std::move(source));
  }
  RegistryClient client{registry_settings(arguments)};
  const Merged merged = merge(request, client);
  return {arguments.has("--json") ? merge_json(request, merged) : merge_text(request, merged)};
}

}  // namespace headroom
