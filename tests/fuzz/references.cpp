#include "oci/platform.h"
#include "oci/reference.h"
#include "tests/fuzz/target.h"

namespace headroom::fuzz {
namespace {

bool check_reference(std::string_view text) {
  const std::optional<Reference> reference = unless_refused(ErrorKind::usage, [&] { return Reference::parse(text); });
  require(reference == Reference::try_parse(text), "both ways to parse agree");
  if (!reference) return false;
  const std::string full = reference->string();
  const Reference versioned = reference->tag.empty() && !reference->digest ? reference->at("latest") : *reference;
  require(Reference::try_parse(full) == versioned, "a reference reads back as it was written");
  // As in Docker, whose names it has to equal, "docker.io/a.b/c" becomes "a.b/c".
  const std::string owner = reference->repository.substr(0, reference->repository.find('/'));
  require(Reference::try_parse(reference->familiar()) == reference || owner.find('.') != std::string::npos ||
              owner == "localhost",
          "its familiar form means the same");
  constexpr std::string_view kSafe = "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789._-/:@[]";
  require(full.find_first_not_of(kSafe) == std::string::npos && full.find("/.") == std::string::npos,
          "a reference is safe in a URL and in a path");
  return true;
}

bool check_platforms(std::string_view text) {
  const auto platforms = unless_refused(ErrorKind::usage, [&] { return parse_platforms(text); });
  if (!platforms) return false;
  require(parse_platforms(to_string(*platforms)) == *platforms, "platforms read back as they were written");
  for (const Platform& platform : *platforms) require(platform.runs(platform), "a platform runs its own images");
  return true;
}

bool run(std::string_view input) {
  const std::optional<Digest> digest = Digest::parse(input);
  require(!digest || digest->string() == input, "a digest reads back as it was written");
  const bool is_reference = check_reference(input);
  return check_platforms(input) || is_reference || digest;
}

}  // namespace

Target references() {
  const std::string digest = Digest::of("").string();
  return {{"debian", "library/debian:12", "index.docker.io/a/b__c/d--e.f:V_1", "localhost/a@" + digest,
           "[::1]:5000/a:b@" + digest, "Registry.example:443/a/b", "docker.io/library/a", std::string(240, 'a'), digest,
           "sha512:" + std::string(128, '0'), "linux/amd64/v3, Linux/AARCH64/8,armhf", "local,windows,macos/arm/5"},
          run};
}

}  // namespace headroom::fuzz
