#include "core/planner/python/project_files.h"

#include <fmt/core.h>

#include <algorithm>
#include <map>
#include <tuple>

#include "base/toml.h"

namespace headroom {
namespace {

TomlTable load(const Path& file) {
  return TomlTable::parse(read_file(file, mib(16)).value_or(""), file.filename().native());
}

std::optional<TomlTable> inner(const std::optional<TomlTable>& table, std::string_view key) {
  return table ? table->table(key) : std::nullopt;
}

/// The keys of `table` that `names` choose.
std::vector<std::string> chosen(const std::optional<TomlTable>& table, const std::set<std::string>& names) {
  std::vector<std::string> keys = table ? table->keys() : std::vector<std::string>{};
  std::erase_if(keys,
                [&](const std::string& key) { return !names.contains("*") && !names.contains(package_name(key)); });
  return keys;
}

/// Follows a lock file's edges from its project.
class LockReader {
 public:
  LockReader(const TomlTable& lock, Install& install) : packages_{lock.tables("package")}, install_{install} {
    for (std::size_t i = 0; i < packages_.size(); ++i) by_name_.emplace(packages_[i].text("name").value_or(""), i);
  }

  void run(const ProjectParts& parts) {
    const auto root = std::ranges::find_if(packages_, [](const TomlTable& package) {
      const std::optional<TomlTable> source = package.table("source");
      return source && (source->text("editable") == "." || source->text("virtual") == ".");
    });
    if (root == packages_.end()) throw Error{ErrorKind::failed, "it has no project at its root"};
    if (parts.main) push(root->tables("dependencies"));
    // Where extras or groups exclude each other, markers name them.
    std::set<std::string> extras;
    const std::string project = root->text("name").value_or("");
    for (const auto& [kind, lists, names] : {std::tuple{"extra", root->table("optional-dependencies"), parts.extras},
                                             {"group", root->table("dev-dependencies"), parts.groups}}) {
      push_lists(lists, names);
      for (const std::string& key : chosen(lists, names))
        extras.insert(package_name(fmt::format("{}-{}-{}-{}", kind, project.size(), project, key)));
    }
    while (!edges_.empty()) {
      const TomlTable edge = edges_.back();
      edges_.pop_back();
      if (install_.python.satisfies(edge.text("marker").value_or(""), extras)) follow(edge);
    }
  }

 private:
  void push(const std::vector<TomlTable>& edges) { edges_.insert(edges_.end(), edges.begin(), edges.end()); }

  void push_lists(const std::optional<TomlTable>& lists, const std::set<std::string>& names) {
    for (const std::string& key : chosen(lists, names)) push(lists->tables(key));
  }

  void follow(const TomlTable& edge) {
    // An edge names a version where the file has several of the package.
    const auto [first, last] = by_name_.equal_range(edge.text("name").value_or(""));
    const auto found = std::find_if(first, last, [&](const auto& entry) {
      return !edge.has("version") || packages_[entry.second].text("version") == edge.text("version");
    });
    if (found == last) return;
    const TomlTable& package = packages_[found->second];
    for (const std::string& extra : edge.texts("extra")) {
      if (seen_.emplace(found->second, extra).second) push_lists(package.table("optional-dependencies"), {extra});
    }
    if (!seen_.emplace(found->second, "").second) return;
    push(package.tables("dependencies"));
    std::vector<TomlTable> files = package.tables("wheels");
    if (package.has("sdist")) files.push_back(*package.table("sdist"));
    Install::Pinned pinned{found->first};
    for (const TomlTable& file : files) {
      PackageFile& offered = pinned.files.emplace_back(PackageFile{file.text("url").value_or("")});
      offered.size = file.parsed("size", parse_bytes);
      if (!offered.location.starts_with("http")) pinned.files.pop_back();
    }
    const std::optional<TomlTable> source = package.table("source");
    if (!source || !(source->has("editable") || source->has("virtual"))) install_.pinned.push_back(std::move(pinned));
  }

  std::vector<TomlTable> packages_;
  std::multimap<std::string, std::size_t> by_name_;
  Install& install_;
  std::vector<TomlTable> edges_;
  std::set<std::pair<std::size_t, std::string>> seen_;  ///< Packages, with each extra and with none.
};

}  // namespace

void add_pyproject(const Path& file, const ProjectParts& parts, Install& install) {
  const TomlTable whole = load(file);
  const std::optional<TomlTable> project = whole.table("project");
  if (!project || std::ranges::count(project->texts("dynamic"), "dependencies") > 0)
    throw Error{ErrorKind::failed, "it does not list its dependencies"};
  std::vector<std::string> texts = parts.main ? project->texts("dependencies") : std::vector<std::string>{};
  for (const auto& [lists, names] : {std::pair{project->table("optional-dependencies"), parts.extras},
                                     {whole.table("dependency-groups"), parts.groups}}) {
    for (const std::string& key : chosen(lists, names)) std::ranges::copy(lists->texts(key), std::back_inserter(texts));
  }
  const std::optional<TomlTable> elsewhere =
      install.by_uv ? inner(inner(whole.table("tool"), "uv"), "sources") : std::nullopt;
  std::set<std::string> extras = parts.extras;
  for (std::size_t i = 0; i < texts.size(); ++i) {
    std::optional<Requirement> requirement = Requirement::parse(texts[i]);
    if (!requirement) continue;
    if (requirement->name == package_name(project->text("name").value_or(""))) {
      const std::optional<TomlTable> lists = project->table("optional-dependencies");
      for (const std::string& key : chosen(lists, requirement->extras)) {
        if (extras.insert(package_name(key)).second) std::ranges::copy(lists->texts(key), std::back_inserter(texts));
      }
    } else if (requirement->url.empty() && chosen(elsewhere, {requirement->name}).empty()) {
      install.wanted.push_back(std::move(*requirement));
    } else {
      install.unknown.push_back(requirement->name + " has a source of its own");
    }
  }
}

void add_uv_lock(const Path& file, const ProjectParts& parts, Install& install) {
  LockReader{load(file), install}.run(parts);
}

std::vector<std::pair<std::string, std::string>> uv_index_options(const Path& file) {
  const TomlTable whole = load(file);
  const std::optional<TomlTable> settings =
      file.filename() == "pyproject.toml" ? inner(whole.table("tool"), "uv") : whole;
  std::vector<std::pair<std::string, std::string>> options;
  for (const std::optional<TomlTable>& table : {settings, inner(settings, "pip")}) {
    for (const char* key : {"index-url", "extra-index-url", "find-links"}) {
      for (const std::string& url : table ? table->texts(key) : std::vector<std::string>{})
        options.emplace_back(key, url);
    }
  }
  for (const TomlTable& index : settings ? settings->tables("index") : std::vector<TomlTable>{}) {
    const bool is_default = index.boolean("default").value_or(false);
    if (is_default || !index.boolean("explicit").value_or(false))
      options.emplace_back(is_default ? "index-url" : "extra-index-url", index.text("url").value_or(""));
  }
  return options;
}

}  // namespace headroom
