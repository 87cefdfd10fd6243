#include "commands/cached_build.h"

#include <fmt/core.h>

#include <algorithm>

#include "base/log.h"
#include "base/process.h"
#include "base/scope_exit.h"
#include "base/text.h"
#include "base/word_list.h"
#include "commands/cache_grants.h"
#include "commands/command_plan.h"
#include "commands/planning.h"
#include "core/builds/builders.h"
#include "core/builds/client_logins.h"
#include "core/builds/pushed_image.h"
#include "core/builds/targets.h"
#include "core/planner/sizes/history.h"
#include "core/sources/client_program.h"

namespace headroom {
namespace {

using Words = std::vector<std::string>;

constexpr Duration kLongestPush = std::chrono::minutes{30};

bool may_build(const EngineCommand& command) {
  if (command.is_dry_run() || is_among(Path{command.head.front()}.filename().native(), "buildah nerdctl")) return false;
  if (!command.compose) return command.builds();
  return command.program == "docker" && (command.builds() || (command.verb == "up" && !command.has("--no-build")));
}

std::string last_value(const EngineCommand& command, std::string_view flag) {
  const Words values = command.values(flag);
  return values.empty() ? "" : values.back();
}

/// As far as it names the cache. Unlike a plan, this reads no file.
BuildSpec single_build(const EngineCommand& command) {
  return {.context = command.operands.empty() ? "." : command.operands.back(),
          .dockerfile = last_value(command, "--file"),
          .target = last_value(command, "--target"),
          .platforms = parse_platforms(join(command.values("--platform"), ","))};
}

/// A client has one login for each name, and the user's own may be what the build pushes with.
std::string free_name(const Words& hosts, const Path& docker_config, const std::vector<Path>& auth_files) {
  for (const std::string& host : hosts) {
    const std::optional<Credentials> login = find_credentials(host, docker_config, auth_files);
    if (!login || login->user == kJobUser) return host;
  }
  throw Error{ErrorKind::failed, fmt::format("the job's login would replace the user's own at {}", hosts.back()),
              Hint{"log out there"}};
}

/// Whether all of the result goes to the engine as an image.
bool leaves_image(const EngineCommand& command) {
  return std::ranges::all_of(command.values("--output"), [](const std::string& text) {
    const Attributes output = Attributes::parse_output(text);
    return is_among(output.type(), "image registry docker") && output.get("dest").empty();
  });
}

Error needs_export() {
  return {ErrorKind::failed, "Docker's classic image store keeps one only for a single build of an image",
          Hint{"use the containerd image store, or a builder from docker buildx create"}};
}

}  // namespace

CachedBuild::CachedBuild(const Arguments& arguments, const Words& command) : arguments_{arguments}, words_{command} {
  try {
    prepare();
  } catch (const std::exception& error) {
    log::warning("the build goes on without headroom's cache: {}", Error::of(error).describe());
    words_ = command;
    grant_.reset();
    inline_name_.clear();
  }
}

void CachedBuild::prepare() {
  const std::optional<EngineCommand> command = EngineCommand::parse(words_);
  if (!command || !may_build(*command) || arguments_.has("--no-cache-flags") || !builds_use_cache(arguments_)) return;
  command_ = *command;
  command_.program == "podman" ? prepare_podman() : prepare_docker();
  if (!grant_) return;
  if (words_.front().find('=') != std::string::npos) throw Error{ErrorKind::failed, "its program's path has a = in it"};
  Words setting{"env"};
  for (const auto& [name, value] : variables_) setting.push_back(fmt::format("{}={}", name, value));
  words_.insert(words_.begin(), setting.begin(), setting.end());
  log::info("keeping the build's cache in {}", grant_->own);
}

void CachedBuild::prepare_podman() {
  for (const char* flag : {"--creds", "--tls-verify"}) {
    if (command_.has(flag))
      throw Error{ErrorKind::failed, fmt::format("Podman would apply {} to the cache too, and fail", flag)};
  }
  ask(single_build(command_));
  const PodmanBuilder podman = inspect_podman(command_);
  Words hosts = grant_->hosts;
  std::erase_if(hosts, [&](const std::string& host) { return !podman.reaches_without_tls(host); });
  // Podman fails a build whose cache it cannot push.
  if (hosts.empty()) {
    throw Error{ErrorKind::failed, fmt::format("registries.conf does not list {} as insecure", grant_->hosts.front()),
                Hint{"run headroom cache setup"}};
  }
  if (!podman.takes_several_caches && (command_.has("--cache-from") || command_.has("--cache-to")))
    throw Error{ErrorKind::failed, "it has a cache of its own, and Podman takes only one before 4.4"};

  std::vector<Path> files = podman_auth_files();
  if (command_.has("--authfile")) files = {last_value(command_, "--authfile")};
  const std::string host = free_name(hosts, docker_config_folder(), files);
  files.push_back(docker_config_folder() / "config.json");
  const Path merged = folder_->path() / "auth.json";
  merge_auth_files(files, merged, host, grant_->login());
  variables_["REGISTRY_AUTH_FILE"] = merged;
  redirect("--authfile", merged);

  Words flags{fmt::format("--cache-to={}/{}", host, grant_->own)};
  for (const CacheGrant::Repository& repository : grant_->filled) {
    flags.push_back(fmt::format("--cache-from={}/{}", host, repository.name));
    if (!podman.takes_several_caches) break;
  }
  add_flags(flags);
}

void CachedBuild::prepare_docker() {
  std::optional<ComposeProject> project;
  const std::vector<BuildSpec> specs = command_.compose          ? project.emplace(command_).builds
                                       : command_.verb == "bake" ? work_of(command_).request.specs
                                                                 : std::vector{single_build(command_)};
  if (specs.empty()) return;
  ask(specs.front());
  const DockerBuilder builder = inspect_docker_builder(command_);
  if (builder.isolated && !grant_->host_for_containers) {
    throw Error{ErrorKind::failed, "its builder is in a container, and the agent listens on no bridge",
                Hint{"name Docker's bridge in http.bridge, or make the builder with --driver-opt network=host"}};
  }
  const Path config = std::filesystem::absolute(global_option(command_, "--config").value_or(docker_config_folder()));
  const CacheReferences caches{
      *grant_, free_name(builder.isolated ? Words{*grant_->host_for_containers} : grant_->hosts, config, {})};
  const Path overlay = folder_->path() / "docker";
  create_directory(overlay);
  overlay_docker_config(config, overlay, caches.host, grant_->login());
  variables_ = {{"DOCKER_CONFIG", overlay},
                {"BUILDX_CONFIG", environment("BUILDX_CONFIG").value_or(config / "buildx")}};

  if (project || command_.verb == "bake") {
    if (!builder.exports_cache) throw needs_export();
    if (project) {
      const Words options = compose_options(command_, *project, caches, job_, folder_->path() / "compose.json");
      words_.insert(words_.begin() + std::ssize(command_.head) - 1, options.begin(), options.end());
    } else {
      words_ = bake_with_caches(command_, specs, caches, job_);
    }
  } else {
    const BuildTag tag = BuildTag::of(specs.front(), job_);
    builder.exports_cache ? add_flags({"--cache-to=" + caches.export_to(tag.tag)}) : prepare_inline(caches, tag);
    Words imports = caches.imports(tag);
    for (std::string& cache : imports) cache.insert(0, "--cache-from=");
    add_flags(imports);
  }
  if (global_option(command_, "--config")) redirect("--config", overlay);
}

/// The classic image store writes a cache only into the image itself.
void CachedBuild::prepare_inline(const CacheReferences& caches, const BuildTag& tag) {
  if (!leaves_image(command_)) throw needs_export();
  inline_name_ = caches.image(tag.tag);
  id_file_ = last_value(command_, "--iidfile");
  if (id_file_.empty()) add_flags({"--iidfile=" + (id_file_ = folder_->path() / "id").native()});
  if (!command_.has("--cache-to")) add_flags({"--build-arg=BUILDKIT_INLINE_CACHE=1"});
}

void CachedBuild::ask(const BuildSpec& first) {
  const std::optional<JobOrigin> of_job = origin_of_job();
  origin_ = of_job ? *of_job
                   : origin_of_checkout(BuildKey::of(first).repository, is_remote(first.context) ? "." : first.context);
  grant_ = ask_for_cache(arguments_, origin_);
  folder_.emplace();
}

void CachedBuild::add_flags(const Words& flags) {
  words_.insert(words_.begin() + std::ssize(command_.head), flags.begin(), flags.end());
}

/// An option of the user's would take precedence over the variable.
void CachedBuild::redirect(const std::string& option, const Path& path) {
  for (std::size_t i = 1; i < words_.size(); ++i) {
    if (words_[i - 1] == option) words_[i] = path;
    if (words_[i].starts_with(option + "=")) words_[i] = fmt::format("{}={}", option, path.native());
  }
}

std::string CachedBuild::run_client(const Words& rest) const {
  const Words own{words_.begin() + 1 + std::ssize(variables_), words_.end()};
  return checked_output(run_process({.arguments = EngineCommand::parse(own).value().client_with(rest),
                                     .environment = variables_,
                                     .timeout = kLongestPush}),
                        "docker " + rest.front());
}

/// The engine would compress each new layer again for a second registry.
bool CachedBuild::copy_pushed(const std::string& id) const try {
  if (!command_.has("--push") || arguments_.has("--offline") || !grant_) return false;
  const std::string name = Reference::parse(last_value(command_, "--tag")).name();
  const Json digests = Json::parse(run_client({"inspect", "--type=image", "--format={{json .RepoDigests}}", id}), id);
  for (const std::string& text : digests.strings()) {
    const Reference pushed = Reference::parse(text);
    if (pushed.name() != name) continue;
    RegistrySettings settings = registry_settings(arguments_);
    settings.docker_config = variables_.at("DOCKER_CONFIG");
    RegistryClient client{std::move(settings)};
    copy_into_cache(pushed, Reference::parse(inline_name_), *grant_, client);
    return true;
  }
  return false;
} catch (const Error& error) {
  log::debug("the pushed image cannot be copied: {}", error.what());
  return false;
}

void CachedBuild::finish() const try {
  if (inline_name_.empty()) return;
  const std::string id{trim(read_file(id_file_).value_or(""))};
  if (copy_pushed(id)) return;
  // An image goes with its last name, and one that has no other may still be used by its id.
  const Json names = Json::parse(run_client({"inspect", "--type=image", "--format={{json .RepoTags}}", id}), id);
  const bool has_name = std::ranges::any_of(names.strings(), [&](const auto& name) { return name != inline_name_; });
  run_client({"tag", id, inline_name_});
  const ScopeExit untag{[&] {
    try {
      if (has_name) run_client({"rmi", "--no-prune", inline_name_});
    } catch (const Error& error) {
      log::debug("{} stays: {}", inline_name_, error.what());
    }
  }};
  run_client({"push", "--quiet", inline_name_});
} catch (const std::exception& error) {
  log::warning("the build's cache is not kept: {}", Error::of(error).describe());
}

bool CachedBuild::lost_registry() const try {
  return grant_ && command_.builds() && !command_.reads_input() &&
         ask_for_cache(arguments_, origin_).since != grant_->since;
} catch (const Error& error) {
  return error.kind() == ErrorKind::unreachable;
}

}  // namespace headroom
