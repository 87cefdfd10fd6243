#include "core/planner/pipelines/bake_command.h"

#include <fmt/core.h>

#include <algorithm>
#include <array>

#include "base/error.h"
#include "base/text.h"

namespace headroom {
namespace {

using Words = std::vector<std::string>;

/// Whether the plan has taken in this `TARGET.KEY=VALUE` or `TARGET.KEY+=VALUE`, and the job states the result. Bake
/// gathers all values of a key, so a repeated one would add to the job's own. One that empties a list adds nothing.
bool is_restated(std::string_view change) {
  constexpr std::array kKeys{"platform", "output", "push", "load", "tags", "cache-from", "cache-to"};
  const std::size_t equals = change.find('=');
  std::string_view key = change.substr(0, equals);
  key.remove_prefix(key.find('.') + 1);
  if (key.ends_with('+')) key.remove_suffix(1);
  return equals + 1 != change.size() && std::ranges::count(kKeys, key) > 0;
}

/// `--add-host` takes a list of HOST=ADDRESS or HOST:ADDRESS, and bake one list of addresses for each host.
void add_hosts(const BuildSpec& spec, Words& words) {
  std::map<std::string, Words> addresses;
  for (const std::string& list : spec.values_of("--add-host")) {
    for (const std::string_view entry : split(list, ',')) {
      const std::size_t end = entry.find(entry.find('=') == std::string_view::npos ? ':' : '=');
      addresses[std::string{entry.substr(0, end)}].emplace_back(entry.substr(end + 1));
    }
  }
  for (const auto& [host, list] : addresses)
    words.push_back(fmt::format("--set=*.extra-hosts.{}={}", host, join(list, ",")));
}

/// Most flags of `buildx build` are keys of a target in bake, and what they allow by themselves must be granted there.
void add_build_flags(const BuildSpec& spec, Words& words) {
  // buildx takes `--set=*.network=VALUE`, but then builds with the default network.
  if (!spec.values_of("--network").empty()) {
    throw Error{ErrorKind::usage, "--network cannot be passed to a job that runs bake",
                Hint{"set network in the bake file; for \"host\", also give --allow=network.host"}};
  }
  // Setting this one empties the file's list.
  if (!spec.values_of("--no-cache-filter").empty()) {
    throw Error{ErrorKind::usage, "--no-cache-filter cannot be passed to a job that runs bake",
                Hint{"set no-cache-filter in the bake file"}};
  }
  // Bake replaces a target's secrets and SSH keys unless told to append; to the other lists it always appends.
  constexpr std::array<std::pair<const char*, const char*>, 7> kSpellings{{{"--annotation", "--set=*.annotations="},
                                                                           {"--attest", "--set=*.attest="},
                                                                           {"--secret", "--set=*.secrets+="},
                                                                           {"--ssh", "--set=*.ssh+="},
                                                                           {"--provenance", "--provenance="},
                                                                           {"--sbom", "--sbom="},
                                                                           {"--allow", "--allow="}}};
  if (spec.has_flag("--pull")) words.emplace_back("--pull");
  for (const auto& [flag, spelling] : kSpellings) {
    for (const std::string& value : spec.values_of(flag)) words.push_back(spelling + value);
  }
  for (const std::string& label : spec.values_of("--label"))
    words.push_back(fmt::format("--set=*.labels.{}{}", label, label.find('=') == std::string::npos ? "=" : ""));
  add_hosts(spec, words);
  for (const std::string& right : spec.values_of("--allow")) {
    if (right == "network.host" || right == "security.insecure" || right.starts_with("device"))
      words.push_back("--set=*.entitlements=" + right);
  }
  const auto names_no_key = [](const std::string& ssh) { return ssh.find('=') == std::string::npos; };
  if (std::ranges::any_of(spec.values_of("--ssh"), names_no_key)) words.emplace_back("--allow=ssh");
}

void set_list(const BuildSpec& spec, std::string_view key, const std::vector<Attributes>& list, Words& words) {
  for (const Attributes& each : list) words.push_back(fmt::format("--set={}.{}={}", spec.name, key, each.string()));
}

void set_platforms_and_caches(const BuildSpec& spec, Words& words) {
  for (const Platform& platform : spec.platforms)
    words.push_back(fmt::format("--set={}.platform={}", spec.name, to_string(platform)));
  set_list(spec, "cache-from", spec.cache_from, words);
  set_list(spec, "cache-to", spec.cache_to, words);
}

}  // namespace

Words bake_arguments(const BakeRequest& bake, const BuildSpec& part, const std::vector<BuildSpec>& linked) {
  Words words;
  for (const std::string& file : bake.files) words.push_back("--file=" + file);
  // The last `--set` of a key decides whether the file's list stays, so the caller's own come after these.
  add_build_flags(part, words);
  for (const std::string& change : bake.overrides) {
    if (!is_restated(change)) words.push_back("--set=" + change);
  }
  for (const BuildSpec& spec : linked) set_platforms_and_caches(spec, words);
  set_platforms_and_caches(part, words);
  if (part.tags.empty()) words.push_back(fmt::format("--set={}.tags=", part.name));
  for (const Reference& tag : part.tags) words.push_back(fmt::format("--set={}.tags={}", part.name, tag.string()));
  set_list(part, "output", part.outputs, words);
  words.insert(words.end(), {"--", part.name});
  return words;
}

}  // namespace headroom
