#include "core/planner/steps/build_spec.h"

#include <fmt/core.h>

#include <algorithm>

#include "base/error.h"
#include "base/text.h"

namespace headroom {
namespace {

std::vector<std::string> csv_fields(std::string_view text) {
  std::vector<std::string> fields(1);
  bool quoted = false;
  for (std::size_t i = 0; i < text.size(); ++i) {
    if (quoted && text.substr(i, 2) == "\"\"") {
      fields.back() += text[++i];
    } else if (text[i] == '"') {
      quoted = !quoted;
    } else if (text[i] == ',' && !quoted) {
      fields.emplace_back();
    } else {
      fields.back() += text[i];
    }
  }
  return fields;
}

std::pair<std::string, std::string> name_and_value(const std::string& text, std::string_view example) {
  const std::size_t equals = text.find('=');
  if (equals == std::string::npos || equals == 0) {
    throw Error{ErrorKind::usage, fmt::format("\"{}\" is not NAME=VALUE", text),
                Hint{fmt::format("write it as in {}", example)}};
  }
  return {text.substr(0, equals), text.substr(equals + 1)};
}

}  // namespace

Attributes Attributes::parse(std::string_view text) {
  Attributes attributes;
  for (const std::string& field : csv_fields(text)) {
    const auto [key, value] = name_and_value(field, "type=registry,ref=example.com/app:cache");
    attributes.set(to_lower(trim(key)), value);
  }
  if (attributes.type().empty()) {
    throw Error{ErrorKind::usage, fmt::format("\"{}\" has no type", text), Hint{"start it with type=…"}};
  }
  return attributes;
}

Attributes Attributes::parse_output(std::string_view text) {
  if (text.find('=') != std::string_view::npos) return parse(text);
  return {{"type", text == "-" ? "tar" : "local"}, {"dest", std::string{text}}};
}

Attributes Attributes::parse_cache(std::string_view text) {
  if (text.find('=') != std::string_view::npos) return parse(text);
  return {{"type", "registry"}, {"ref", std::string{text}}};
}

std::vector<Attributes> Attributes::parse_caches(std::string_view text) {
  if (text.find('=') != std::string_view::npos) return {parse(text)};
  std::vector<Attributes> caches;
  for (const std::string_view name : split(text, ',')) caches.push_back(parse_cache(name));
  return caches;
}

std::string Attributes::string() const {
  std::string text = csv_field("type=" + type());
  for (const auto& [key, value] : values_) {
    if (key != "type") text += "," + csv_field(fmt::format("{}={}", key, value));
  }
  return text;
}

std::string csv_field(const std::string& text) {
  if (text.find_first_of(",\"\r\n") == std::string::npos) return text;
  std::string quoted = "\"";
  for (const char c : text) quoted.append(c == '"' ? 2 : 1, c);
  return quoted + '"';
}

void BuildSpec::add_arg(const std::string& text) {
  if (text.find('=') != std::string::npos) {
    auto [key, value] = name_and_value(text, "VERSION=1.2");
    args_from_environment.erase(key);
    args[key] = std::move(value);
    return;
  }
  args_from_environment.insert(text);
  if (const std::optional<std::string> value = environment(text.c_str())) args[text] = *value;
}

void BuildSpec::add_context(const std::string& text) {
  auto [key, value] = name_and_value(text, "base=oci-layout://folder:tag");
  contexts[key] = std::move(value);
}

void BuildSpec::add_output(const Attributes& output) {
  outputs.push_back(output);
  const std::string names = output.get("name");
  for (const std::string_view text : split(names, ',')) {
    const std::optional<Reference> tag = Reference::try_parse(text);
    if (tag && std::ranges::count(tags, *tag) == 0) tags.push_back(*tag);
  }
}

bool BuildSpec::has_flag(std::string_view flag) const { return std::ranges::count(other_flags, flag) > 0; }

std::vector<std::string> BuildSpec::values_of(std::string_view flag) const {
  const std::string start = fmt::format("{}=", flag);
  std::vector<std::string> values;
  for (const std::string& word : other_flags) {
    if (word.starts_with(start)) values.push_back(word.substr(start.size()));
  }
  return values;
}

bool BuildSpec::rebuilds(const std::string& stage) const {
  const std::string filter = to_lower(join(values_of("--no-cache-filter"), ",") + "," + join(uncached_stages, ","));
  return no_cache || std::ranges::count(split(filter, ','), stage) > 0;
}

Path BuildSpec::dockerfile_path() const {
  if (!dockerfile.empty()) return dockerfile;
  std::error_code ignored;
  for (const char* usual : {"Dockerfile", "dockerfile", "Containerfile"}) {
    if (exists(Path{context} / usual, ignored)) return (Path{context} / usual).lexically_normal();
  }
  return (Path{context} / "Dockerfile").lexically_normal();
}

bool BuildSpec::pushes() const {
  return std::ranges::any_of(
      outputs, [](const Attributes& output) { return output.type() == "registry" || output.get("push") == "true"; });
}

std::vector<BuildSpec> linked_targets(const BuildSpec& target, const std::vector<BuildSpec>& all) {
  std::vector<BuildSpec> linked{target};
  for (std::size_t i = 0; i < linked.size(); ++i) {
    for (const auto& [name, source] : std::map{linked[i].contexts}) {
      const auto is_meant = [&source = source](const BuildSpec& spec) { return source == "target:" + spec.name; };
      const auto found = std::ranges::find_if(all, is_meant);
      if (found != all.end() && std::ranges::none_of(linked, is_meant)) linked.push_back(*found);
    }
  }
  linked.erase(linked.begin());
  return linked;
}

bool is_remote(std::string_view source) {
  return source.find("://") != std::string_view::npos || source.starts_with("git@");
}

}  // namespace headroom
