#include "core/setup/mirror_settings.h"

#include <fmt/core.h>

#include <algorithm>

#include "base/json.h"
#include "base/text.h"
#include "base/toml.h"

namespace headroom {
namespace {

constexpr const char* kMirrorsKey = "registry-mirrors";
constexpr const char* kSpace = " \t\r\n";

Json daemon_settings(const std::optional<std::string>& text) {
  const std::string plain = normalize_text(text.value_or(""));
  return Json::parse(trim(plain).empty() ? "{}" : plain, "daemon.json");
}

TomlTable table_of(const FileChange& change) {
  return TomlTable::parse(change.after.value_or(""), change.file.path.native());
}

std::optional<TomlTable> entry_of(const FileChange& change, const char* table, const std::string& key) {
  const std::optional<TomlTable> all = table_of(change).table(table);
  return all ? all->table(key) : std::nullopt;
}

/// Adds a first element to the object or the list that opens at `bracket`, indented like the one that is first now.
void insert_first(FileChange& change, std::size_t bracket, const std::string& element) {
  const std::string text = change.after.value();
  const std::size_t next = text.find_first_not_of(kSpace, bracket + 1);
  if (text.at(next) == '}' || text.at(next) == ']') return change.replace(bracket + 1, 0, element);
  std::string gap = text.substr(bracket + 1, next - bracket - 1);
  std::erase(gap, '\r');
  change.replace(next, 0, element + "," + (gap.empty() ? " " : gap));
}

}  // namespace

std::vector<std::string> docker_mirrors(const std::optional<std::string>& text) {
  std::vector<std::string> urls = daemon_settings(text)[kMirrorsKey].strings();
  for (std::string& url : urls) url.erase(url.find_last_not_of('/') + 1);
  return urls;
}

void point_docker(FileChange& change, const std::string& url) {
  std::vector<std::string> wanted = docker_mirrors(change.after);
  if (std::ranges::count(wanted, url) > 0) return;
  wanted.insert(wanted.begin(), url);
  const std::string text = change.after.value_or("");
  const std::string member = fmt::format(R"("{}": ["{}"])", kMirrorsKey, url);
  const std::size_t key = text.find(fmt::format("\"{}\"", kMirrorsKey));
  if (text.find('{') == std::string::npos) {
    change.replace(text.size(), 0, fmt::format("{{\n  {}\n}}\n", member));
  } else if (key == std::string::npos) {
    insert_first(change, text.find('{'), member);
  } else if (const std::size_t list = text.find('[', key); list != std::string::npos) {
    insert_first(change, list, fmt::format("\"{}\"", url));
  }
  if (docker_mirrors(change.after) == wanted) return;
  throw Error{ErrorKind::failed, fmt::format("its {} are no plain list", kMirrorsKey),
              Hint{fmt::format("put \"{}\" first in them", url)}};
}

std::string without_docker_mirror(const std::string& text, const std::string& url) {
  const Json settings = daemon_settings(text);
  std::vector<std::string> urls = settings[kMirrorsKey].strings();
  std::erase_if(urls, [&](const std::string& each) { return each == url || each == url + "/"; });
  Json::Members members = settings.with(kMirrorsKey, urls).members();
  if (urls.empty()) std::erase_if(members, [](const auto& member) { return member.first == kMirrorsKey; });
  return std::string{trim(Json::object(members).pretty())} + "\n";
}

void point_buildkit(FileChange& change, const std::string& registry, const std::string& host) {
  if (const std::optional<TomlTable> own = entry_of(change, "registry", registry)) {
    if (std::ranges::count(own->texts("mirrors"), host) > 0) return;
    throw Error{ErrorKind::failed, fmt::format("it has settings for {} already", registry),
                Hint{fmt::format(R"(add "{0}" to their mirrors, and http = true under [registry."{0}"])", host)}};
  }
  change.append(fmt::format("[registry.\"{}\"]\nmirrors = [\"{}\"]\n", registry, host));
  if (!entry_of(change, "registry", host)) change.append(fmt::format("[registry.\"{}\"]\nhttp = true\n", host));
}

void point_containerd(FileChange& change, const std::string& host) {
  if (entry_of(change, "host", "http://" + host)) return;
  const std::string table = fmt::format("[host.\"http://{}\"]\ncapabilities = [\"pull\", \"resolve\"]\n", host);
  // Hosts are tried in the order of the file.
  for (const auto& [start, line] : bare_lines(change.after.value_or(""))) {
    if (line.starts_with("[host.")) return change.replace(start, 0, table + "\n");
  }
  change.append(table);
}

void point_podman(FileChange& change, const MirrorConfig& mirror, const std::string& host,
                  const std::set<std::string>& taken) {
  if (podman_prefixes(change.after.value_or(""), change.file.path).contains(mirror.registry)) return;
  const std::string location = fmt::format("{}/{}", host, mirror.prefix);
  if (taken.contains(mirror.registry)) {
    throw Error{
        ErrorKind::failed, fmt::format("another of Podman's files has settings for {}", mirror.registry),
        Hint{fmt::format(R"(add a [[registry.mirror]] with location = "{}" and insecure = true there)", location)}};
  }
  change.append(
      fmt::format("[[registry]]\nlocation = \"{}\"\n\n[[registry.mirror]]\nlocation = \"{}\"\ninsecure = true\n",
                  mirror.registry, location));
}

void trust_in_podman(FileChange& change, const std::string& host, const std::set<std::string>& taken) {
  if (taken.contains(host) || podman_prefixes(change.after.value_or(""), change.file.path).contains(host)) return;
  change.append(fmt::format("[[registry]]\nlocation = \"{}\"\ninsecure = true\n", host));
}

std::set<std::string> podman_prefixes(const std::string& text, const Path& file) {
  std::set<std::string> prefixes;
  for (const TomlTable& table : TomlTable::parse(text, file.native()).tables("registry"))
    prefixes.insert(table.text("prefix").value_or(table.text("location").value_or("")));
  return prefixes;
}

}  // namespace headroom
