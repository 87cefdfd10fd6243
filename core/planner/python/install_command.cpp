#include "core/planner/python/install_command.h"

#include <fmt/core.h>
#include <re2/re2.h>

#include <algorithm>
#include <utility>

#include "base/error.h"
#include "base/text.h"
#include "core/planner/python/index_client.h"
#include "core/planner/python/project_files.h"
#include "core/planner/python/version.h"

namespace headroom {
namespace {

using Words = std::vector<std::string>;

constexpr const char* kDefaultIndex = "https://pypi.org/simple";
constexpr std::size_t kMostFiles = 100;
constexpr int kOldestPython = 8;
constexpr int kNewestPython = 30;

bool is_url(const std::string& text) { return text.starts_with("http://") || text.starts_with("https://"); }
bool is_unexpanded(const std::string& word) { return word.find_first_of("$`") != std::string::npos; }

std::set<std::string> names_in(const Words& lists) {
  std::set<std::string> names;
  for (const std::string& list : lists) {
    for (const std::string_view name : split(list, ',')) names.insert(package_name(name));
  }
  return names;
}

class InstallReader {
 public:
  InstallReader(const ShellCommand& command, const InstallSetting& setting, bool by_uv)
      : command_{command}, setting_{setting}, install_{.by_uv = by_uv, .python = setting.python} {}

  std::optional<Install> run(std::span<const std::string> words) {
    read_settings();
    Words operands = options_.add_words(words);
    const bool syncs = install_.by_uv && !operands.empty() && operands.front() == "sync";
    if (install_.by_uv && !syncs) {
      if (operands.empty() || operands.front() != "pip") return std::nullopt;
      operands.erase(operands.begin());
    }
    const std::string verb = operands.empty() ? "" : operands.front();
    if (verb != "install" && verb != "sync" && verb != "wheel" && verb != "download") return std::nullopt;
    install_.only_downloads = verb == "wheel" || verb == "download";
    if (syncs) choose_projects_python();
    choose_python();
    if (syncs) add_project_to_sync();
    for (const std::string& operand : std::span{operands}.subspan(1)) {
      if (verb == "sync") options_.add("requirement", operand);
      if (verb != "sync") add_item(operand, install_.wanted);
    }
    add_named_files(command_.folder, install_.wanted);
    choose_sources();
    choose_manner();
    install_.with_dependencies = !options_.is_on("no-deps") && (syncs || verb != "sync");
    install_.destination = destination(syncs);
    return std::move(install_);
  }

 private:
  std::string home() const {
    const std::string set = command_.variable("HOME");
    return !set.empty() ? set : setting_.user.empty() ? "/root" : "/home/" + setting_.user;
  }

  /// Runs `read` on the file, or else says why its content is not known.
  void with_file(const Path& in_image, const std::function<void(const Path&)>& read) {
    const std::optional<Path> file = setting_.find_file(in_image);
    try {
      if (!file) throw Error{ErrorKind::failed, "it is not in the context"};
      if (++files_read_ > kMostFiles) throw Error{ErrorKind::failed, "too many files include one another"};
      read(*file);
    } catch (const Error& error) {
      install_.unknown.push_back(fmt::format("{} is not read: {}", in_image.native(), error.what()));
    }
  }

  void read_settings() {
    const Words files =
        install_.by_uv ? Words{"/etc/uv/uv.toml", home() + "/.config/uv/uv.toml", "pyproject.toml", "uv.toml",
                               command_.variable("UV_CONFIG_FILE")}
                       : Words{"/etc/pip.conf", home() + "/.pip/pip.conf", home() + "/.config/pip/pip.conf",
                               command_.variable("VIRTUAL_ENV") + "/pip.conf", command_.variable("PIP_CONFIG_FILE")};
    if (!install_.by_uv) options_ = setting_.pip_config;
    bool overlooks_a_copy = setting_.copies.find(install_.by_uv ? "uv.toml" : "pip.conf") != std::string::npos;
    for (const std::string& name : files) {
      const Path path = path_in(command_.folder, name);
      if (name.empty() || !setting_.find_file(path)) continue;
      overlooks_a_copy &= name == "pyproject.toml";
      with_file(path, [&](const Path& file) {
        if (!install_.by_uv) return options_.add_pip_conf(normalize_text(read_file(file, mib(1)).value_or("")));
        for (const auto& [option, value] : uv_index_options(file)) options_.add(option, value);
      });
    }
    settings_unread_ = !install_.unknown.empty();
    may_hide_index_ = setting_.may_hide_index || overlooks_a_copy;
    options_.add_variables(command_.environment, install_.by_uv ? "UV_" : "PIP_");
  }

  /// uv fetches another Python where the base's does not suit the project.
  void choose_projects_python() {
    static const RE2 pinned{R"((?m)^(?:cpython[-@])?3\.(\d{1,2})\b)", RE2::Latin1};
    static const RE2 required{R"((?m)^requires-python\s*=\s*["']([^"']*))", RE2::Latin1};
    const auto search = [&](const char* name, const RE2& pattern, auto* found) {
      if (!setting_.find_file(project_folder() / name)) return;
      with_file(project_folder() / name, [&](const Path& file) {
        RE2::PartialMatch(normalize_text(read_file(file, mib(16)).value_or("")), pattern, found);
      });
    };
    std::string specifiers;
    search("pyproject.toml", required, &specifiers);
    const auto suits = [&](int minor) {
      return PackageVersion::parse(fmt::format("3.{}.9", minor)).value().meets(specifiers);
    };
    for (int minor = kOldestPython; !suits(install_.python.minor) && minor <= kNewestPython; ++minor) {
      if (suits(minor)) install_.python.minor = minor;
    }
    search(".python-version", pinned, &install_.python.minor);
  }

  void choose_python() {
    static const RE2 version{R"((?:^|python|pip|@)3\.(\d{1,2})\b)"};
    for (const std::string& text : {command_.program(), options_.value("python"), options_.value("python-version")})
      RE2::PartialMatch(text, version, &install_.python.minor);
  }

  ProjectParts parts_by_options() const {
    ProjectParts parts{options_.all("only-group").empty(), names_in(options_.all("extra")),
                       names_in(options_.all("group"))};
    parts.groups.merge(names_in(options_.all("only-group")));
    if (options_.is_on("all-extras")) parts.extras.insert("*");
    if (options_.is_on("all-groups")) parts.groups.insert("*");
    return parts;
  }

  Path project_folder() const {
    return path_in(path_in(command_.folder, options_.value("directory")), options_.value("project"));
  }

  void add_project_to_sync() {
    ProjectParts parts = parts_by_options();
    if (parts.main && !options_.is_on("no-dev") && !options_.is_on("no-default-groups")) parts.groups.insert("dev");
    for (const std::string& group : names_in(options_.all("no-group"))) parts.groups.erase(group);
    if (options_.is_on("all-packages") || !options_.all("package").empty())
      install_.unknown.emplace_back("the members of its workspace are not read");
    const bool locked = setting_.find_file(project_folder() / "uv.lock").has_value();
    with_file(project_folder() / (locked ? "uv.lock" : "pyproject.toml"),
              [&](const Path& file) { (locked ? add_uv_lock : add_pyproject)(file, parts, install_); });
  }

  /// A requirement, a wheel, or a project's folder.
  void add_item(const std::string& text, std::vector<Requirement>& list) {
    static const RE2 with_extras{R"((.*?)(?:\[([^\]]*)\])?)"};
    const std::optional<Requirement> requirement = Requirement::parse(text);
    if (requirement && requirement->url.empty()) return list.push_back(*requirement);
    if (requirement && !install_.python.satisfies(requirement->marker)) return;
    std::string place;
    std::string extras;
    RE2::FullMatch(requirement ? requirement->url : text, with_extras, &place, &extras);
    const ProjectParts parts{true, requirement ? requirement->extras : names_in({extras})};
    const std::optional<PackageFileName> wheel = PackageFileName::parse(file_name_in(place));
    const auto pin = [&](const std::string& location) {
      install_.pinned.push_back({wheel->name, {{location}}, true, parts.extras});
    };
    if (wheel && is_url(place) && !is_unexpanded(place)) return pin(place.substr(0, place.find('#')));
    if (is_unexpanded(place) || place.find("://") != std::string::npos)
      return install_.unknown.push_back(
          (place.find("://") == std::string::npos ? place : "a package at " + origin_of(place)) +
          " comes from no index");
    if (wheel) return with_file(path_in(command_.folder, place), pin);
    with_file(path_in(command_.folder, place) / "pyproject.toml",
              [&](const Path& file) { add_pyproject(file, parts, install_); });
  }

  /// Those that the options so far name, from `folder`.
  void add_named_files(const Path& folder, std::vector<Requirement>& list) {
    const Words requirements = options_.take("requirement");
    const Words constraints = options_.take("constraint");
    for (const std::string& item : options_.take("editable")) add_item(item, list);
    for (const std::string& name : requirements) add_requirements(folder, name, list);
    for (const std::string& name : constraints) add_requirements(folder, name, install_.constraints);
  }

  void add_requirements(const Path& folder, const std::string& name, std::vector<Requirement>& list) {
    static const RE2 noise{R"((?m)(?:^|[ \t])#.*|\\\n|[ \t]--hash[= ]\S+)", RE2::Latin1};
    if (is_url(name)) return install_.unknown.push_back("a file at " + origin_of(name) + " is not read");
    const Path path = path_in(folder, name);
    with_file(path, [&](const Path& file) {
      if (path.extension() == ".toml") return add_pyproject(file, parts_by_options(), install_);
      std::string text = normalize_text(read_file(file, mib(16)).value_or(""));
      std::ranges::replace(text, '\r', '\n');
      RE2::GlobalReplace(&text, noise, " ");
      for (const std::string_view line : split(text, '\n')) add_line(trim(line), path.parent_path(), list);
    });
  }

  void add_line(std::string_view line, const Path& folder, std::vector<Requirement>& list) {
    if (line.empty()) return;
    if (!line.starts_with('-')) return add_item(std::string{line}, list);
    Words words;
    for (const std::string_view word : split(line, ' ')) {
      // A variable that the Dockerfile does not set comes from a secret, and stays to show that.
      const std::size_t start = word.find("${");
      const std::string name{
          start == std::string_view::npos ? "" : word.substr(start + 2, word.find('}', start) - start - 2)};
      words.push_back(command_.variable(name).empty() ? std::string{word} : expand(word, command_.environment));
    }
    options_.add_words(words);
    add_named_files(folder, list);
  }

  void choose_sources() {
    // For pip, `--index` is short for `--index-url`.
    const std::string named = options_.value(!install_.by_uv && options_.is_on("index") ? "index" : "index-url");
    if (!options_.is_on("no-index")) {
      if (install_.by_uv) {
        install_.indexes = options_.all("index");
        std::ranges::copy(options_.all("index-setting"), std::back_inserter(install_.indexes));
      }
      std::ranges::copy(options_.all("extra-index-url"), std::back_inserter(install_.indexes));
      install_.indexes.push_back(named.empty() ? kDefaultIndex : named);
    }
    for (std::string& index : install_.indexes) {
      if (index.find('=') < index.find("://")) index.erase(0, index.find('=') + 1);  // uv takes NAME=URL.
      if (!index.ends_with('/')) index += '/';
      static const RE2 address_as_user{"^(https?://[^/@]*)@([^/]*@)"};
      RE2::Replace(&index, address_as_user, R"(\1%40\2)");
    }
    bool hidden = settings_unread_ || (may_hide_index_ && named.empty() && !install_.indexes.empty()) ||
                  !options_.value("torch-backend").empty();
    for (const std::string& page : options_.all("find-links")) {
      const std::optional<Path> folder =
          setting_.find_file(path_in(command_.folder, page.substr(page.starts_with("file://") ? 7 : 0)));
      if (is_url(page) || folder) install_.link_pages.push_back(is_url(page) ? page : folder->native());
      hidden |= (!is_url(page) && !folder) || is_unexpanded(page);
    }
    hidden |= std::ranges::any_of(install_.indexes, is_unexpanded) || !std::ranges::all_of(install_.indexes, is_url);
    for (const std::string& host : options_.all("trusted-host")) install_.trusted_hosts.insert(host);
    if (!hidden) return;
    // Asking the wrong index would tell it the names of private packages.
    install_.indexes.clear();
    install_.link_pages.clear();
    if (!std::exchange(install_.wanted, {}).empty())
      install_.unknown.emplace_back("it is not known which index it uses");
  }

  void choose_manner() {
    install_.upgrades =
        options_.is_on("upgrade") || options_.is_on("force-reinstall") || options_.is_on("ignore-installed");
    install_.takes_prereleases = options_.is_on("pre") || options_.value("prerelease") == "allow";
    install_.prefers_wheels = options_.is_on("prefer-binary") || options_.value("only-binary") == ":all:";
    install_.compiles = (!install_.by_uv || options_.is_on("compile")) && !options_.is_on("no-compile");
    install_.compiles_imports = !install_.by_uv && compiles_imports(command_, install_.python);
    install_.copies_from_cache = options_.value("link-mode") == "copy";
    if (options_.is_on("no-cache")) return;
    const std::string usual =
        command_.variable("XDG_CACHE_HOME").empty() ? home() + "/.cache" : command_.variable("XDG_CACHE_HOME");
    const std::string named = options_.value("cache-dir");
    install_.cache = path_in(command_.folder, named.empty() ? usual + (install_.by_uv ? "/uv" : "/pip") : named);
  }

  /// The virtual environment that it installs into, or else the prefix of the base's Python.
  Path prefix(bool syncs) const {
    const std::string environment = options_.value("project-environment");
    if (syncs) return path_in(project_folder(), environment.empty() ? ".venv" : environment);
    for (const char* option : {"prefix", "root"}) {
      if (!options_.value(option).empty()) return path_in(command_.folder, options_.value(option));
    }
    if (options_.is_on("user")) return home() + "/.local";
    const Path program = options_.value("python").starts_with('/') ? options_.value("python") : command_.words.front();
    const bool in_programs = program.parent_path().filename() == "bin";
    if (install_.by_uv && program != command_.words.front())
      return in_programs ? program.parent_path().parent_path() : program;
    if (!install_.by_uv && in_programs) return path_in(command_.folder, program.parent_path().parent_path());
    if (!command_.variable("VIRTUAL_ENV").empty()) return path_in("/", command_.variable("VIRTUAL_ENV"));
    if (install_.by_uv && !options_.is_on("system") && !options_.is_on("system-python"))
      return command_.folder / ".venv";
    const std::string folders = command_.variable("PATH");
    const Path first = path_in("/", folders.substr(0, folders.find(':')));
    return first.filename() == "bin" && !first.native().ends_with(".local/bin") ? first.parent_path() : "/usr/local";
  }

  Path destination(bool syncs) const {
    for (const char* option : {"target", "wheel-dir", "dest"}) {
      if (!options_.value(option).empty()) return path_in(command_.folder, options_.value(option));
    }
    if (install_.only_downloads) return command_.folder;
    return prefix(syncs) / "lib" / ("python" + install_.python.version()) / "site-packages";
  }

  const ShellCommand& command_;
  const InstallSetting& setting_;
  InstallerOptions options_;
  Install install_;
  std::size_t files_read_ = 0;
  bool settings_unread_ = false;
  bool may_hide_index_ = false;
};

}  // namespace

bool compiles_imports(const ShellCommand& command, const Interpreter& python) {
  return python.lacks_bytecode && command.variable("PYTHONDONTWRITEBYTECODE").empty();
}

Words installer_words(const ShellCommand& command) {
  static const RE2 pip{R"(pip[\d.]*)"};
  Words words = command.words;
  const auto module = std::ranges::find(words, "-m");
  if (command.program().starts_with("python") && module != words.end()) words.erase(words.begin(), module + 1);
  const std::string program = words.empty() ? "" : Path{words.front()}.filename();
  if (program != "uv" && !RE2::FullMatch(program, pip)) return {};
  words.front() = program == "uv" ? "uv" : "pip";
  return words;
}

std::optional<Install> read_install(const ShellCommand& command, const InstallSetting& setting) {
  const Words words = installer_words(command);
  if (words.empty()) return std::nullopt;
  return InstallReader{command, setting, words.front() == "uv"}.run(std::span{words}.subspan(1));
}

}  // namespace headroom
