#include "core/jobs/engine_command.h"

#include <algorithm>
#include <span>

#include "base/text.h"
#include "base/word_list.h"
#include "oci/reference.h"

namespace headroom {
namespace {

constexpr std::size_t kMostClaims = 1000;

constexpr std::string_view kPrograms = "docker docker-buildx docker-compose buildx podman buildah nerdctl";
constexpr std::string_view kGroups = "buildx builder image container compose manifest";
constexpr std::string_view kUsingVerbs = "build bake pull push run create tag save commit import from";
/// Before the verb, these take a value; after it, all but the switches do.
constexpr std::string_view kGlobalsWithValue =
    "--config -c --context -H --host -l --log-level --tlscacert --tlscert --tlskey --builder --root --runroot --url "
    "--connection --storage-driver --runtime --tmpdir --cgroup-manager -n --namespace -a --address --snapshotter "
    "-f --file -p --project-name --project-directory --profile --env-file --progress --ansi --parallel "
    "--storage-opt --imagestore --module --events-backend --identity";
constexpr std::string_view kBuildSwitches =
    "--push --load --no-cache --pull -q --quiet --rm --force-rm --squash --compress --check --print --list -D --debug "
    "-h --help --disable-content-trust --detach "
    // Compose's:
    "--with-dependencies --parallel --no-rm --dry-run "
    // Podman's and Buildah's:
    "--squash-all --layers --pull-always --pull-never --all-platforms --tls-verify --no-hosts --omit-history "
    "--skip-unused-stages --identity-label --http-proxy --logsplit --log-rusage --stdin --disable-compression "
    "--force-compression --no-hostname --compat-volumes --rewrite-timestamp --inherit-labels --inherit-annotations "
    "--created-annotation --save-stages --stage-labels";
/// Of a pull or an up, only these take a value.
constexpr std::string_view kFetchFlagsWithValue =
    "--platform --policy --pull --scale --exit-code-from --tag --timeout --attach --no-attach --wait-timeout --arch "
    "--os --variant --authfile --cert-dir --creds --decryption-key --retry --retry-delay";

std::string long_form(const std::string& flag) {
  return flag == "-t" ? "--tag" : flag == "-f" ? "--file" : flag == "-o" ? "--output" : flag;
}

bool takes_value(const EngineCommand& command, const std::string& flag) {
  if (command.builds()) return !is_among(flag, kBuildSwitches);
  return is_among(flag, kFetchFlagsWithValue) ||
         (command.compose && flag != "--parallel" && is_among(flag, kGlobalsWithValue));
}

void read_flags(std::span<const std::string> rest, EngineCommand& command) {
  for (bool flags_ended = false; !rest.empty(); rest = rest.subspan(1)) {
    std::string word = rest.front();
    if (flags_ended || word.size() < 2 || word.front() != '-') {
      command.operands.push_back(word);
      continue;
    }
    flags_ended = word == "--";
    if (flags_ended) continue;
    // "-qt" is "-q -t".
    while (word.size() > 2 && word[1] != '-' && word[2] != '=' && !takes_value(command, long_form(word.substr(0, 2)))) {
      command.flags.push_back({word.substr(0, 2)});
      word.erase(1, 1);
    }
    // "--tag=x", "-t=x" and "-tx" carry their value.
    const std::size_t end = word.starts_with("--") ? std::min(word.find('='), word.size()) : 2;
    EngineCommand::Flag flag{long_form(word.substr(0, end))};
    if (end < word.size()) {
      flag.value = word.substr(word[end] == '=' ? end + 1 : end);
    } else if (takes_value(command, flag.name) && rest.size() > 1) {
      rest = rest.subspan(1);
      flag.value = rest.front();
    }
    command.flags.push_back(std::move(flag));
  }
}

void claim(const std::string& word, std::set<std::string>& names) {
  if (names.size() < kMostClaims && (Reference::try_parse(word) || Digest::parse(word)))
    names.insert(familiar_name(word));
}

}  // namespace

bool EngineCommand::is_client(std::string_view program) { return is_among(program, kPrograms); }

std::optional<EngineCommand> EngineCommand::parse(const std::vector<std::string>& words) {
  const std::string program = words.empty() ? "" : Path{words.front()}.filename().native();
  if (!is_client(program)) return std::nullopt;
  std::size_t verb = 1;
  while (verb < words.size() && (words[verb].starts_with('-') || is_among(words[verb], kGroups))) {
    verb += is_among(words[verb], kGlobalsWithValue) ? 2 : 1;
  }
  if (verb >= words.size()) return std::nullopt;

  const auto rest = words.begin() + static_cast<std::ptrdiff_t>(verb) + 1;
  EngineCommand command{{words.begin(), rest},
                        program == "podman" || program == "buildah" ? "podman" : "docker",
                        is_among(words[verb], "b bud") ? "build" : words[verb]};
  command.compose = program == "docker-compose" || std::ranges::count(command.head, "compose") > 0;
  if (command.builds() || is_among(command.verb, "pull up")) {
    read_flags({rest, words.end()}, command);
  } else {
    command.operands.assign(rest, words.end());
  }
  return command;
}

std::vector<std::string> EngineCommand::values(std::string_view flag) const {
  std::vector<std::string> found;
  for (const Flag& each : flags) {
    if (each.name == flag) found.push_back(each.value.value_or(""));
  }
  return found;
}

bool EngineCommand::reads_input() const {
  return std::ranges::count(head, "-") + std::ranges::count(values("--file"), "-") + std::ranges::count(operands, "-") >
         0;
}

bool EngineCommand::is_dry_run() const {
  const auto is_on = [&](std::string_view flag) { return has(flag) || std::ranges::count(head, flag) > 0; };
  return std::ranges::any_of(split("--dry-run --print --check --list --help -h", ' '), is_on) ||
         (has("--call") && values("--call").back() != "build");
}

bool EngineCommand::has(std::string_view flag) const {
  const std::vector<std::string> given = values(flag);
  return !given.empty() && !is_among(to_lower(given.back()), "false f 0");
}

std::vector<std::string> EngineCommand::words() const {
  std::vector<std::string> all = head;
  for (const Flag& flag : flags) all.push_back(flag.value ? flag.name + "=" + *flag.value : flag.name);
  if (builds()) all.emplace_back("--");
  all.insert(all.end(), operands.begin(), operands.end());
  return all;
}

std::vector<std::string> EngineCommand::client_with(const std::vector<std::string>& rest) const {
  const bool is_plugin = Path{head.front()}.filename() != program;
  std::vector<std::string> all{is_plugin ? program : head.front()};
  for (auto word = head.begin() + 1; !is_plugin && word->starts_with('-'); ++word) {
    all.push_back(*word);
    if (is_among(*word, kGlobalsWithValue)) all.push_back(*++word);
  }
  all.insert(all.end(), rest.begin(), rest.end());
  return all;
}

void add_claims(const EngineCommand& command, Claims& claims) {
  if (!is_among(command.verb, kUsingVerbs)) return;
  for (const std::string& name : command.builds() ? command.values("--tag") : command.operands) {
    claim(name, claims.images);
    if (command.builds()) claim(name, claims.built);
    if (command.verb == "push" || command.has("--push")) claim(name, claims.pushed);
  }
}

}  // namespace headroom
