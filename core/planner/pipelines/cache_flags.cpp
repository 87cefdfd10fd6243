#include "core/planner/pipelines/cache_flags.h"

#include <fmt/core.h>
#include <unistd.h>

#include <array>
#include <climits>

#include "base/text.h"

namespace headroom {
namespace {

constexpr std::size_t kLongestPart = 100;

/// The runs of letters and digits, joined by dashes.
std::string plain_words(std::string_view text, std::string_view fallback) {
  std::string spaced = to_lower(text.substr(0, kLongestPart));
  for (char& c : spaced) {
    if ((c < 'a' || c > 'z') && (c < '0' || c > '9')) c = ' ';
  }
  const std::vector<std::string_view> words = split(spaced, ' ');
  return words.empty() ? std::string{fallback} : join({words.begin(), words.end()}, "-");
}

/// The name of the image, or else of the context's folder.
std::string project_of(const BuildSpec& spec) {
  if (!spec.tags.empty() && spec.tags.front().repository.size() <= kLongestPart) return spec.tags.front().repository;
  std::error_code ignored;
  return plain_words(std::filesystem::canonical(spec.context, ignored).filename().native(), "build");
}

/// Over TLS a client must use a name that the certificate has, which is most likely the host's own.
std::string host_for_clients(const ListenAddress& listen) {
  if (!listen.is_wildcard()) return listen.string();
  std::array<char, HOST_NAME_MAX + 1> name{};
  ::gethostname(name.data(), name.size() - 1);
  return fmt::format("{}:{}", to_lower(name.data()), listen.port);
}

std::vector<std::string> flags_for(EngineKind kind, const std::string& host, const CacheSlot& slot) {
  const std::string repository = fmt::format("{}/{}", host, slot.repository);
  const std::string reference = fmt::format("{}:{}", repository, slot.tag);
  if (kind == EngineKind::podman) return {"--cache-from", repository, "--cache-to", repository};
  const std::string from = "type=registry,ref=" + reference;
  const bool inlined = kind == EngineKind::classic;
  const std::string to = inlined ? "type=inline" : from + ",mode=max,ignore-error=true";
  if (!slot.bake_target.empty()) {
    return {"--set", fmt::format("{}.cache-from={}", slot.bake_target, from), "--set",
            fmt::format("{}.cache-to={}", slot.bake_target, to)};
  }
  // These spellings also suit a Docker without buildx.
  if (inlined) return {"--cache-from", reference, "--build-arg", "BUILDKIT_INLINE_CACHE=1", "--tag", reference};
  return {"--cache-from", from, "--cache-to", to};
}

std::vector<std::string> notes_for(const HttpConfig& http, const BuilderAtHand& builder, const std::string& host) {
  std::vector<std::string> notes;
  if (builder.kind == EngineKind::classic) {
    notes.emplace_back(
        "The classic image store exports a cache only inside the image, and only the last stage's. Push the image "
        "under the cache's name after the build.");
  }
  if (builder.kind == EngineKind::podman && !http.tls_certificate) {
    notes.push_back(fmt::format("Podman needs {} listed as insecure in registries.conf.", host));
  }
  if (builder.isolated && http.listen.is_loopback()) {
    notes.push_back(fmt::format(
        "The builder {} cannot reach this host's loopback. Use one made with: docker buildx create --driver "
        "docker-container --driver-opt network=host",
        builder.name));
  }
  if (http.anonymous_push) return notes;
  notes.push_back(
      http.users.empty()
          ? "Nobody may push yet. Add an [[http.user]] to the configuration, or set anonymous_push."
          : fmt::format("Log in first: {} login {}", builder.kind == EngineKind::podman ? "podman" : "docker", host));
  return notes;
}

}  // namespace

std::vector<CacheSlot> cache_slots(const std::vector<BuildSpec>& specs, bool from_bake) {
  std::vector<CacheSlot> slots;
  for (const BuildSpec& spec : specs) {
    if (!spec.pulls.empty() || !spec.cache_to.empty() || spec.only_as_context) continue;
    const std::string variant =
        fmt::format("{} {}", spec.name == "default" ? "" : spec.name, to_string(spec.platforms));
    slots.push_back({"cache/" + project_of(spec), plain_words(variant, "latest"), from_bake ? spec.name : ""});
  }
  return slots;
}

std::vector<std::string> CacheAdvice::lines() const {
  std::vector<std::string> all;
  for (std::size_t i = 0; i + 1 < flags.size(); i += 2) all.push_back(fmt::format("{} {}", flags[i], flags[i + 1]));
  all.insert(all.end(), notes.begin(), notes.end());
  return all;
}

CacheAdvice advise_cache(const HttpConfig& http, const BuilderAtHand& builder, const std::vector<CacheSlot>& slots) {
  const std::string host = host_for_clients(http.listen);
  CacheAdvice advice{.notes = notes_for(http, builder, host)};
  for (const CacheSlot& slot : slots) {
    for (std::string& word : flags_for(builder.kind, host, slot)) advice.flags.push_back(std::move(word));
  }
  return advice;
}

}  // namespace headroom
