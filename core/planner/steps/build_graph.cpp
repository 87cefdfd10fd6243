#include "core/planner/steps/build_graph.h"

#include <fmt/core.h>

#include <algorithm>

#include "base/text.h"
#include "core/planner/steps/context.h"
#include "core/planner/steps/step_text.h"
#include "oci/path_pattern.h"

namespace headroom {
namespace {

constexpr int kLongestChain = 500;

/// A stage, image or context as far as it has been followed.
struct State {
  RootFs root;
  Platform platform;
  std::string key;
  Variables variables;
  std::string declared;  ///< The ARGs and ENVs so far, with their values.
  bool variables_known = true;
  bool has_own_platform = false;  ///< By `FROM --platform`, here or in a stage below.
  std::vector<std::string> triggers;
  std::optional<Path> folder;  ///< Set for a context that is a local folder.
  bool remote = false;         ///< Set for a context that is downloaded.
  std::string stage;
  Path working_folder = "/";
  std::string user;
};

/// What the walkers of linked bake targets share.
struct Walk {
  const std::vector<Target>& targets;
  const Platform& builder;
  const ConfigSource& configs;
  BuildGraph graph;
  int depth = 0;
  std::set<std::string> open_targets;  ///< Those whose result is being waited for, with their platform.
};

std::pair<std::string, std::optional<std::string>> assignment(const std::string& word) {
  const std::size_t equals = word.find('=');
  if (equals == std::string::npos) return {word, std::nullopt};
  return {word.substr(0, equals), word.substr(equals + 1)};
}

/// Follows one Dockerfile for one platform.
class Walker {
 public:
  Walker(Walk& walk, const Target& target, Platform platform)
      : walk_{walk},
        spec_{target.spec},
        file_{target.file},
        platform_{std::move(platform)},
        stages_(file_.stages.size()) {}

  State result() {
    const std::optional<std::size_t> named = stage_named(to_lower(spec_.target), file_.stages.size());
    if (!spec_.target.empty() && !named) {
      throw Error{ErrorKind::usage, fmt::format("{} has no stage \"{}\"", file_.name, spec_.target),
                  Hint{"name a stage that a FROM … AS line declares"}};
    }
    const std::size_t last = named.value_or(file_.stages.size() - 1);
    set_globals(file_.stages[last].name);
    for (const Stage& stage : file_.stages) check_from(stage);
    return stage(last);
  }

 private:
  /// Runs `action`, and adds the instruction's line to its error.
  template <typename Action>
  auto at(const Instruction& instruction, Action action) const {
    try {
      return action();
    } catch (const Error& error) {
      throw error.within(file_.place(instruction.line));
    }
  }

  std::string expanded(const Instruction& instruction, std::string_view word, const State& state) const {
    try {
      return at(instruction, [&] { return expand(word, state.variables, file_.escape, budget_); });
    } catch (const Error& error) {
      // The base that could not be read may set it.
      if (state.variables_known || !error.hint().starts_with("pass --build-arg")) throw;
      return {};
    }
  }

  /// Variables are copied and hashed for each instruction that sees them, which counts as expansion too.
  void count_variables(const Instruction& instruction, const State& state) const {
    at(instruction, [&] { budget_.spend(state.declared.size()); });
  }

  void set_globals(const std::string& target_stage) {
    Variables& variables = globals_.variables;
    for (const auto& [prefix, platform] :
         {std::pair<std::string, Platform>{"BUILD", walk_.builder}, {"TARGET", platform_}}) {
      variables[prefix + "PLATFORM"] = to_string(platform);
      variables[prefix + "OS"] = platform.os;
      variables[prefix + "OSVERSION"] = "";
      variables[prefix + "ARCH"] = platform.architecture;
      variables[prefix + "VARIANT"] = platform.variant;
    }
    variables["TARGETSTAGE"] = target_stage.empty() ? "default" : target_stage;
    for (auto& [name, value] : variables) {
      if (spec_.args.contains(name)) value = spec_.args.at(name);
    }
    for (const Instruction& instruction : file_.global_args) declare_args(instruction, globals_);
  }

  /// BuildKit checks these in every stage, reached or not.
  void check_from(const Stage& stage) const {
    const std::optional<std::string> platform = stage.from.flag("platform");
    for (const std::string& word : {stage.base, platform.value_or("-")}) {
      if (!expanded(stage.from, word, globals_).empty()) continue;
      throw file_.error(stage.from.line, fmt::format("\"{}\" in FROM expands to nothing", word),
                        Hint{"declare its ARG before the first FROM, and give it a default or a --build-arg"});
    }
  }

  std::optional<std::size_t> stage_named(const std::string& name, std::size_t before) const {
    for (std::size_t i = before; i-- > 0 && !name.empty();) {
      if (file_.stages[i].name == name) return i;
    }
    return std::nullopt;
  }

  State stage(std::size_t index) {
    if (stages_[index]) return *stages_[index];
    const Stage& stage = file_.stages[index];
    if (++walk_.depth > kLongestChain) {
      throw file_.error(stage.from.line,
                        fmt::format("more stages than the limit of {} depend on one another", kLongestChain),
                        Hint{"join some of them, or divide the build"});
    }
    Platform platform = platform_;
    if (const std::optional<std::string> flag = stage.from.flag("platform")) {
      const std::string text = expanded(stage.from, *flag, globals_);
      platform = at(stage.from, [&] { return Platform::parse(text); });
      if (flag->find('$') == std::string::npos) {
        walk_.graph.fixed_architectures.push_back(
            {file_.place(stage.from.line), "--platform=" + text, platform.architecture});
      }
    }
    stages_[index] = named_context(stage.name, platform, stage.from);
    if (!stages_[index]) stages_[index] = build(index, platform);
    --walk_.depth;
    return *stages_[index];
  }

  State build(std::size_t index, const Platform& platform) {
    const Stage& stage = file_.stages[index];
    const std::string base = expanded(stage.from, stage.base, globals_);
    const std::optional<std::size_t> earlier = stage_named(base, index);
    State state = earlier ? this->stage(*earlier) : outside(base, platform, stage.from);
    count_variables(stage.from, state);
    state.stage = stage.name;
    state.has_own_platform |= stage.from.flag("platform").has_value();
    if (state.folder || state.remote) {
      Step step{.kind = Step::Kind::copy, .folder = "/"};
      read_from(std::exchange(state, State{.platform = platform, .stage = stage.name}), {"."}, "/", step);
      add(std::move(step), "COPY " + base, stage.from, state);
    }
    for (const std::string& trigger : std::exchange(state.triggers, {})) {
      std::optional<Instruction> instruction = parse_trigger(trigger);
      if (instruction) instruction->line = stage.from.line;
      if (instruction) apply(*instruction, index, state);
    }
    for (const Instruction& instruction : stage.instructions) apply(instruction, index, state);
    return state;
  }

  /// What a name that is no stage stands for.
  State outside(const std::string& name, const Platform& platform, const Instruction& instruction) {
    if (name == "scratch") return {.platform = platform};
    if (std::optional<State> context = named_context(name, platform, instruction)) return *context;
    return image({at(instruction, [&] { return Reference::parse(name); })}, platform, instruction);
  }

  std::optional<State> named_context(const std::string& name, const Platform& platform,
                                     const Instruction& instruction) {
    const auto same_name = [&](const std::string& key) {
      const std::optional<Reference> a = Reference::try_parse(key);
      const std::optional<Reference> b = Reference::try_parse(name);
      return a && b ? a->string() == b->string() : !name.empty() && to_lower(key) == to_lower(name);
    };
    for (const std::string& suffix : {"::" + to_string(platform), std::string{}}) {
      for (const auto& [key, value] : spec_.contexts) {
        if (!key.ends_with(suffix) || !same_name(key.substr(0, key.size() - suffix.size()))) continue;
        return open_context(value, platform, instruction);
      }
    }
    return std::nullopt;
  }

  State open_context(const std::string& value, const Platform& platform, const Instruction& instruction) {
    const std::string rest = value.substr(std::min(value.find("://"), value.size() - 3) + 3);
    if (value == "docker-image://scratch") return {.platform = platform};
    if (value.starts_with("docker-image://")) {
      return image({at(instruction, [&] { return Reference::parse(rest); })}, platform, instruction);
    }
    if (value.starts_with("oci-layout://")) return image(ImageName::in_layout(rest), platform, instruction);
    if (is_remote(value)) return {.key = value, .remote = true};
    if (!value.starts_with("target:")) return {.key = value, .folder = value};
    for (const Target& other : walk_.targets) {
      if (other.spec.name != value.substr(7) || other.file.stages.empty()) continue;
      const std::string waited_for = value + " " + to_string(platform);
      if (!walk_.open_targets.insert(waited_for).second)
        throw file_.error(instruction.line, "its bake targets depend on each other in a circle",
                          Hint{"break the circle"});
      State state = Walker{walk_, other, platform}.result();
      walk_.open_targets.erase(waited_for);
      state.declared.clear();
      return state;
    }
    throw file_.error(instruction.line, fmt::format("the context {} names no bake target", value),
                      Hint{"check its spelling"});
  }

  State image(ImageName name, const Platform& platform, const Instruction& instruction) {
    const ImageUse use{std::move(name), platform, file_.place(instruction.line)};
    const auto key_of = [](const ImageUse& other) { return other.image.string() + " " + to_string(other.platform); };
    std::vector<ImageUse>& images = walk_.graph.images;
    const auto position = static_cast<std::size_t>(std::ranges::find(images, key_of(use), key_of) - images.begin());
    if (position == images.size()) images.push_back(use);
    const ImageConfig* config = walk_.configs(use);
    State state{.root = {position}, .platform = platform, .key = key_of(use), .variables_known = config != nullptr};
    if (config == nullptr) return state;
    for (const std::string& entry : config->environment) {
      const auto [variable, value] = assignment(entry);
      state.variables[variable] = value.value_or("");
    }
    state.triggers = config->on_build;
    state.working_folder = path_in("/", config->working_folder);
    return state;
  }

  /// What `--from` or a mount's `from=` names in the stage at `index`.
  State source(const std::string& name, std::size_t index, const Instruction& instruction) {
    if (name.empty()) return {.key = spec_.context, .folder = spec_.context, .remote = is_remote(spec_.context)};
    if (name.find('$') != std::string::npos) {
      throw file_.error(instruction.line, fmt::format("\"{}\" has a variable, which from= does not expand", name),
                        Hint{fmt::format("add a stage, FROM {} AS source, and name that", name)});
    }
    std::optional<std::size_t> named = stage_named(to_lower(name), file_.stages.size());
    if (!named && instruction.keyword == "COPY") named = parse_unsigned(name);
    if (!named) return outside(name, platform_, instruction);
    if (*named < index) return stage(*named);
    throw file_.error(instruction.line, fmt::format("the stage \"{}\" does not come before this one", name),
                      Hint{"move it up, or name an earlier stage"});
  }

  void read_from(const State& from, std::vector<std::string> patterns, const Path& destination, Step& step) const {
    step.key += from.key + join(patterns, "\n");
    if (from.remote) {
      step.downloads = true;
    } else if (from.folder) {
      std::error_code ignored;
      const Path own = spec_.dockerfile_path().native() + ".dockerignore";
      const bool is_main = *from.folder == spec_.context;
      const Path usual =
          is_main && !spec_.dockerfile_text && exists(own, ignored) ? own : *from.folder / ".dockerignore";
      step.files.push_back({.folder = *from.folder,
                            .ignore_file = is_main ? spec_.ignore_file.value_or(usual) : usual,
                            .patterns = std::move(patterns),
                            .destination = destination});
    } else {
      step.inputs.push_back(from.root);
      for (const std::string& pattern : patterns) step.sources.push_back(path_in("/", pattern));
    }
  }

  void apply(const Instruction& instruction, std::size_t index, State& state) {
    count_variables(instruction, state);
    const std::string& keyword = instruction.keyword;
    if (keyword == "RUN" || keyword == "ENV" || keyword == "ADD") {
      if (const auto fixed = fixed_architecture(instruction.arguments + " " + join(instruction.heredocs, " "))) {
        walk_.graph.fixed_architectures.push_back({file_.place(instruction.line), fixed->first, fixed->second});
      }
    }
    if (keyword == "ARG") declare_args(instruction, state);
    if (keyword == "ENV") declare_environment(instruction, state);
    if (keyword == "ONBUILD") state.triggers.push_back(instruction.arguments);
    if (keyword == "USER" || keyword == "SHELL") state.key += instruction.arguments;
    if (keyword == "RUN") run(instruction, index, state);
    if (keyword == "COPY" || keyword == "ADD") copy(instruction, index, state);
    if (keyword == "USER") {
      state.user = instruction.arguments.substr(0, instruction.arguments.find(':'));
      if (state.user == "root" || state.user == "0") state.user.clear();
    }
    if (keyword == "WORKDIR") {
      const std::string folder = expanded(instruction, instruction.arguments, state);
      state.working_folder = path_in(state.working_folder, folder);
      add({.kind = Step::Kind::folder}, "WORKDIR " + folder, instruction, state);
    }
  }

  static void declare(const std::string& name, const std::string& value, State& state) {
    state.variables[name] = value;
    state.declared += fmt::format("{}={}\n", name, value);
  }

  void declare_args(const Instruction& instruction, State& state) const {
    for (const std::string& word : quoted_words(instruction.arguments, file_.escape)) {
      const auto [name, fallback] = assignment(word);
      if (spec_.args.contains(name)) {
        declare(name, spec_.args.at(name), state);
      } else if (fallback) {
        declare(name, expanded(instruction, *fallback, state), state);
      } else if (globals_.variables.contains(name)) {
        at(instruction, [&, &value = globals_.variables.at(name)] { budget_.spend(value.size()); });
        declare(name, std::string{globals_.variables.at(name)}, state);
      }
    }
  }

  void declare_environment(const Instruction& instruction, State& state) const {
    const State before = state;
    for (const std::string& word : quoted_words(instruction.arguments, file_.escape)) {
      const auto [name, value] = assignment(word);
      const std::string rest_of_line{trim(std::string_view{instruction.arguments}.substr(word.size()))};
      declare(name, expanded(instruction, value.value_or(rest_of_line), before), state);
      if (!value) break;
    }
  }

  void run(const Instruction& instruction, std::size_t index, State& state) {
    Step step{.folder = state.working_folder, .user = state.user};
    for (const auto& [flag, value] : instruction.flags) {
      step.key += value;
      if (flag == "device" && to_lower(value).find("gpu") != std::string::npos) step.needs_gpu = true;
      if (flag != "mount") continue;
      Variables mount{{"type", "bind"}};
      for (const std::string_view field : split(value, ',')) {
        const auto [key, setting] = assignment(std::string{field});
        const std::string name = to_lower(key);
        mount[name == "src"                            ? "source"
              : name == "dst" || name == "destination" ? "target"
                                                       : name] = setting.value_or("");
      }
      const std::string type = to_lower(expanded(instruction, mount["type"], state));
      const Path target = path_in(state.working_folder, expanded(instruction, mount["target"], state));
      step.has_secret |= type == "secret";
      if (type == "cache") step.cache_mounts.push_back(target);
      if (type != "bind" && (type != "cache" || mount["from"].empty())) continue;
      read_from(source(mount["from"], index, instruction), {expanded(instruction, mount["source"], state)}, target,
                step);
    }
    // A heredoc that stands alone is the command.
    const bool script = instruction.heredocs.size() == 1 && quoted_words(instruction.arguments, '\\').size() == 1;
    const std::string command = instruction.list ? join(*instruction.list, " ") : script ? "" : instruction.arguments;
    const std::string lines = instruction.list ? shell_line(*instruction.list)
                              : script         ? instruction.heredocs.front()
                                               : command;
    if (is_worth_reading(lines))
      step.commands = read_commands(lines, state.variables, step.has_secret, state.working_folder, budget_);
    add(std::move(step), fmt::format("RUN {} {}", command, join(instruction.heredocs, " ")), instruction, state);
  }

  void copy(const Instruction& instruction, std::size_t index, State& state) {
    std::vector<std::string> words = instruction.list.value_or(quoted_words(instruction.arguments, file_.escape));
    if (words.size() < 2) {
      throw file_.error(instruction.line, instruction.keyword + " needs a source and a destination",
                        Hint{"complete the line"});
    }
    for (std::string& word : words) word = expanded(instruction, word, state);
    Step step{.kind = Step::Kind::copy,
              .key = join(instruction.heredocs, "\n"),
              .unpacks_archives = instruction.keyword == "ADD",
              .folder = path_in(state.working_folder, words.back())};
    for (const auto& [flag, value] : instruction.flags) step.key += flag + value;
    for (const std::string& body : instruction.heredocs) step.inline_files += Bytes{body.size()} + kib(4);
    std::vector<std::string> patterns;
    for (std::size_t i = 0; i + 1 < words.size(); ++i) {
      step.downloads |= is_remote(words[i]);
      if (!is_remote(words[i]) && !words[i].starts_with("<<")) patterns.push_back(words[i]);
    }
    if (!patterns.empty())
      read_from(source(instruction.flag("from").value_or(""), index, instruction), patterns, step.folder, step);
    for (LocalFiles& files : step.files) narrow(files, instruction, state);
    add(std::move(step), instruction.keyword + " " + join(words, " "), instruction, state);
  }

  /// Applies the flags of a COPY or an ADD that choose among its files, and refuses malformed patterns.
  void narrow(LocalFiles& files, const Instruction& instruction, const State& state) const {
    files.by_rules = to_lower(instruction.flag("parents").value_or("false")) != "false";
    for (const auto& [flag, value] : instruction.flags) {
      if (flag == "exclude") files.excludes.push_back(expanded(instruction, value, state));
    }
    at(instruction, [&] {
      std::ranges::for_each(files.patterns, PathPattern::of_source);
      std::ranges::for_each(files.excludes, PathPattern::of_rule);
    });
  }

  void add(Step step, const std::string& text, const Instruction& instruction, State& state) {
    const std::string variables = step.kind == Step::Kind::run ? state.declared : "";
    step.place = file_.place(instruction.line);
    step.stage = state.stage;
    step.text = step_text(text);
    step.fingerprint = Digest::of(step.text + variables).hex().substr(0, 16);
    step.key = Digest::of(join({state.key, to_string(state.platform), step.fingerprint, step.key}, "\n")).hex();
    step.on = state.root;
    step.platform = state.platform;
    step.sees_variables = !variables.empty();
    for (const char* name : {"TARGETARCH=", "TARGETPLATFORM=", "TARGETVARIANT="})
      step.cross_compiles |= state.has_own_platform && variables.find(name) != std::string::npos;
    state.key = step.key;
    state.root.last_step = walk_.graph.steps.size();
    walk_.graph.steps.push_back(std::move(step));
  }

  Walk& walk_;
  const BuildSpec& spec_;
  const Dockerfile& file_;
  Platform platform_;
  State globals_;
  mutable ExpansionBudget budget_;
  std::vector<std::optional<State>> stages_;
};

}  // namespace

Target Target::load(BuildSpec spec) {
  if (!spec.pulls.empty()) return {std::move(spec)};
  std::error_code ignored;
  const Path path = spec.dockerfile_path();
  std::optional<std::string> text = spec.dockerfile_text;
  if (!text && is_remote(path.native() + (spec.dockerfile.empty() ? spec.context : ""))) {
    throw Error{ErrorKind::usage, fmt::format("the Dockerfile of {} is not on this machine", spec.context),
                Hint{"check the repository out, and plan in that folder"}};
  }
  if (!is_remote(spec.context) && !is_directory(Path{spec.context}, ignored)) {
    throw Error{ErrorKind::usage, fmt::format("the context {} is not a folder", spec.context),
                Hint{"name the folder to build from, and the Dockerfile with --file"}};
  }
  if (!text && !is_directory(path, ignored)) text = read_build_file(path);
  if (!text) {
    throw Error{ErrorKind::usage, fmt::format("there is no Dockerfile at {}", path.native()),
                Hint{"name it with --file, or name the folder that holds it"}};
  }
  Dockerfile file = Dockerfile::parse(*text, spec.dockerfile_text ? "the Dockerfile of " + spec.name : path.native());
  return {std::move(spec), std::move(file)};
}

std::vector<std::size_t> BuildGraph::steps_of(const RootFs& root) const {
  std::vector<std::size_t> chain;
  for (std::optional<std::size_t> step = root.last_step; step; step = steps[*step].on.last_step) chain.push_back(*step);
  std::ranges::reverse(chain);
  return chain;
}

BuildGraph make_build_graph(const Target& target, const std::vector<Target>& targets, const Platform& platform,
                            const Platform& builder, const ConfigSource& configs) {
  Walk walk{targets, builder, configs};
  for (const Reference& reference : target.spec.pulls) walk.graph.images.push_back({{reference}, platform});
  if (target.spec.pulls.empty()) {
    const RootFs result = Walker{walk, target, platform}.result().root;
    walk.graph.result = result;
  }
  return std::move(walk.graph);
}

}  // namespace headroom
