#include "core/config/config.h"

#include <fmt/core.h>

#include <algorithm>

#include "base/text.h"
#include "base/toml.h"

namespace headroom {
namespace {

Path parse_socket(const std::string& text) {
  std::string_view address = trim(text);
  if (to_lower(address).starts_with("unix://")) address.remove_prefix(7);
  if (address.starts_with('/')) return parse_absolute(std::string{address});
  throw Error{ErrorKind::usage, fmt::format("\"{}\" is not a local socket", text),
              Hint{"headroom runs on the engine's own host; write it like unix:///run/docker.sock"}};
}

template <typename Value>
Value required(const TomlTable& table, std::string_view key, std::optional<Value> value, std::string_view example) {
  if (value) return std::move(*value);
  throw table.error(key, "missing from this [[source]]",
                    Hint{fmt::format("add a line like {} = \"{}\"", key, example)});
}

SourceConfig read_source(const TomlTable& table, std::span<const SourceKind* const> kinds) {
  const std::string name = to_lower(trim(required(table, "kind", table.text("kind"), "docker")));
  const auto kind = std::ranges::find(kinds, name, &SourceKind::name);
  if (kind == kinds.end()) {
    std::vector<std::string> names;
    for (const SourceKind* known : kinds.first(kinds.size() - 1)) names.emplace_back(known->name);
    throw table.error("kind", fmt::format("\"{}\" is no kind of source", name),
                      Hint{fmt::format("use {} or {}", join(names, ", "), kinds.back()->name)});
  }
  SourceConfig source{*kind};
  source.kind->read(table, source);
  source.socket = table.parsed("host", parse_socket).value_or(source.socket);
  if (table.has("root")) source.root = table.parsed("root", parse_absolute);
  return source;
}

RegistryConfig read_registry(const TomlTable& table) {
  table.allow_only({"host", "mirrors", "ca", "insecure"});
  const std::string host{trim(table.text("host").value_or(""))};
  if (host.empty() || host.find('/') != std::string::npos) {
    throw table.error("host", "not a registry's name", Hint{"write it as image names have it, like \"docker.io\""});
  }
  return {host, table.texts("mirrors"), table.parsed("ca", parse_absolute), table.boolean("insecure").value_or(false)};
}

/// A percentage and a size can be compared only on a given filesystem.
void check_order(const TomlTable& table, std::string_view low_key, Amount low, std::string_view high_key, Amount high) {
  constexpr std::uint64_t kAnyTotal = 1'000'000;
  if (low.percent.has_value() != high.percent.has_value() || low.of(kAnyTotal) <= high.of(kAnyTotal)) return;
  throw table.error(low_key, fmt::format("more than {}", high_key),
                    Hint{fmt::format("both say how much should be available; set {} to at least as much", high_key)});
}

JobsConfig read_jobs(const TomlTable& table) {
  table.allow_only({"need", "max_need", "max_time", "on_no_room", "on_room"});
  JobsConfig jobs;
  jobs.need = table.parsed("need", parse_size);
  jobs.max_need = table.parsed("max_need", parse_size).value_or(jobs.max_need);
  jobs.max_time = table.parsed("max_time", parse_duration).value_or(jobs.max_time);
  if (jobs.max_time < std::chrono::seconds{1}) {
    throw table.error("max_time", "too short for any job", Hint{"set it to more than the longest job takes"});
  }
  jobs.on_no_room = table.texts("on_no_room");
  jobs.on_room = table.texts("on_room");
  for (const char* key : {"on_no_room", "on_room"}) {
    const std::vector<std::string> words = table.texts(key);
    if (words.size() != 1 || words.front().find(' ') == std::string::npos) continue;
    throw table.error(key, "no shell reads this command",
                      Hint{"list its words, like [\"systemctl\", \"stop\", \"runner\"]"});
  }
  return jobs;
}

BrakeConfig read_brake(const TomlTable& table) {
  table.allow_only({"enabled", "limit"});
  BrakeConfig brake;
  brake.enabled = table.boolean("enabled").value_or(brake.enabled);
  brake.limit = table.parsed("limit", parse_duration).value_or(brake.limit);
  if (brake.limit >= std::chrono::seconds{1}) return brake;
  throw table.error("limit", "too short for any prune", Hint{"set it to 1s or more, or set enabled = false"});
}

std::string parse_api_url(const std::string& text) {
  std::string url{trim(text)};
  while (url.ends_with('/')) url.pop_back();
  // The token would be there for all to read on any other way.
  const bool is_loopback = url.starts_with("http://127.0.0.1:") && parse_unsigned(url.substr(url.find(':', 5) + 1));
  if (url.starts_with("https://") || is_loopback) return url;
  throw Error{ErrorKind::usage, fmt::format("\"{}\" is not an https URL", text),
              Hint{"write it like https://10.0.0.1:6443, or leave it out in a pod"}};
}

KubernetesConfig read_kubernetes(const TomlTable& table) {
  table.allow_only({"node", "api", "account", "taint", "events", "listen", "job_namespaces"});
  KubernetesConfig config;
  config.node = trim(table.text("node").value_or(""));
  config.api = table.parsed("api", parse_api_url).value_or("");
  config.account = table.parsed("account", parse_absolute).value_or(config.account);
  config.taint = table.boolean("taint").value_or(config.taint);
  config.events = table.boolean("events").value_or(config.events);
  config.listen = table.parsed("listen", ListenAddress::parse);
  if (table.has("job_namespaces")) config.job_namespaces = table.texts("job_namespaces");
  return config;
}

/// GitHub's runner takes its labels with commas between them, so they may be written that way too.
std::vector<std::string> read_labels(const TomlTable& table) {
  const std::string all = join(table.texts("labels"), ",");
  std::set<std::string> labels;
  for (const std::string_view label : split(all, ',')) labels.emplace(trim(label));
  labels.erase("");
  return {labels.begin(), labels.end()};
}

Watermarks read_watermarks(const TomlTable& table) {
  table.allow_only({"low", "high", "inodes_low", "inodes_high"});
  Watermarks marks;
  marks.low = table.parsed("low", parse_size).value_or(marks.low);
  marks.high = table.parsed("high", parse_size).value_or(marks.high);
  marks.inodes_low = table.parsed("inodes_low", parse_count).value_or(marks.inodes_low);
  marks.inodes_high = table.parsed("inodes_high", parse_count);
  check_order(table, "low", marks.low, "high", marks.high);
  if (marks.inodes_high) check_order(table, "inodes_low", marks.inodes_low, "inodes_high", *marks.inodes_high);
  return marks;
}

ProjectConfig read_project(const TomlTable& table) {
  table.allow_only({"name", "share"});
  const std::string name{trim(table.text("name").value_or(""))};
  if (name.empty())
    throw table.error("name", "missing from this [[project]]", Hint{R"(add name = "acme/web", or "*" for each one)"});
  if (const std::optional<Amount> share = table.parsed("share", parse_size)) return {name, *share};
  throw table.error("share", "missing from this [[project]]", Hint{R"(add a line like share = "30%")"});
}

CacheConfig read_cache_config(const TomlTable& table) {
  table.allow_only({"path", "limit", "grace", "untagged_grace", "upload_grace", "builds"});
  CacheConfig config{.path = table.parsed("path", parse_absolute)};
  // Builds move their cache here from the engines, so the watermarks alone divide the disk between them.
  if (table.boolean("builds").value_or(false)) config.limit = {.percent = 100};
  config.limit = table.parsed("limit", parse_size).value_or(config.limit);
  if (config.limit.of(gib(1)) == Bytes{}) {
    throw table.error("limit", "zero would keep nothing", Hint{"for no limit, write \"100%\""});
  }
  Graces& graces = config.graces;
  graces.use = table.parsed("grace", parse_duration).value_or(graces.use);
  graces.untagged = table.parsed("untagged_grace", parse_duration).value_or(graces.untagged);
  graces.upload = table.parsed("upload_grace", parse_duration).value_or(graces.upload);
  return config;
}

}  // namespace

Path parse_absolute(const std::string& text) {
  const Path path = Path{trim(text)}.lexically_normal();
  if (path.is_absolute()) return path.has_filename() ? path : path.parent_path();
  throw Error{ErrorKind::usage, fmt::format("\"{}\" is not an absolute path", text), Hint{"start it with /"}};
}

Space Watermarks::low_of(Space size) const {
  return {low.of(size.bytes), size.inodes > 0 ? inodes_low.of(size.inodes) : 0};
}

Space Watermarks::high_of(Space size) const {
  const Space least = low_of(size);
  const std::uint64_t inodes = inodes_high && size.inodes > 0 ? inodes_high->of(size.inodes) : least.inodes * 3 / 2;
  return {std::max(high.of(size.bytes), least.bytes), std::max(inodes, least.inodes)};
}

std::string read_source_path(const TomlTable& table, std::string_view example) {
  return required(table, "path", table.parsed("path", parse_absolute), example);
}

RemoveIdle read_remove_idle(const TomlTable& source, const std::vector<std::string_view>& kinds) {
  RemoveIdle rules;
  const std::optional<TomlTable> table = source.table("remove_idle");
  if (!table) return rules;
  table->allow_only(kinds);
  for (const std::string_view kind : kinds) {
    if (const std::optional<Duration> idle = table->parsed(kind, parse_duration)) rules.emplace(kind, *idle);
  }
  return rules;
}

std::optional<Amount> Config::share_of(const std::string& project) const {
  const auto found = std::ranges::find_if(
      projects, [&](const ProjectConfig& each) { return matches_pattern(to_lower(each.name), to_lower(project)); });
  return found == projects.end() ? std::nullopt : std::optional{found->share};
}

Config read_config(const TomlTable& table, std::span<const SourceKind* const> kinds) {
  table.allow_only({"discover", "min_age", "ballast", "prune_unpushed", "agent", "cache", "jobs", "watermarks", "brake",
                    "kubernetes", "http", "source", "registry", "project"});
  Config config;
  config.discover = table.boolean("discover").value_or(config.discover);
  config.min_age = table.parsed("min_age", parse_duration).value_or(config.min_age);
  config.ballast = table.parsed("ballast", parse_size).value_or(config.ballast);
  config.prune_unpushed = table.texts("prune_unpushed");
  if (const std::optional<TomlTable> cache = table.table("cache")) config.cache = read_cache_config(*cache);
  if (const std::optional<TomlTable> agent = table.table("agent")) {
    agent->allow_only({"dedupe", "group", "labels"});
    config.dedupe = agent->boolean("dedupe").value_or(config.dedupe);
    config.group = agent->text("group");
    config.labels = read_labels(*agent);
  }
  if (const std::optional<TomlTable> jobs = table.table("jobs")) config.jobs = read_jobs(*jobs);
  if (const std::optional<TomlTable> marks = table.table("watermarks")) config.watermarks = read_watermarks(*marks);
  if (const std::optional<TomlTable> brake = table.table("brake")) config.brake = read_brake(*brake);
  if (const std::optional<TomlTable> cluster = table.table("kubernetes")) config.kubernetes = read_kubernetes(*cluster);
  if (const std::optional<TomlTable> http = table.table("http")) config.http = read_http_config(*http);
  if (const std::optional<TomlTable> cache = table.table("cache"); cache && cache->boolean("builds").value_or(false))
    serve_builds(config.http, config.discover);
  for (const TomlTable& source : table.tables("source")) config.sources.push_back(read_source(source, kinds));
  for (const TomlTable& entry : table.tables("registry")) config.registries.push_back(read_registry(entry));
  for (const TomlTable& entry : table.tables("project")) config.projects.push_back(read_project(entry));
  return config;
}

}  // namespace headroom
