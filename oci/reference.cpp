#include "oci/reference.h"

#include <fmt/core.h>

#include <algorithm>
#include <cctype>
#include <variant>

#include "base/error.h"
#include "base/text.h"

namespace headroom {
namespace {

constexpr std::string_view kHub = "docker.io";
constexpr std::string_view kLibrary = "library/";
constexpr std::string_view kRunCharacters = "abcdefghijklmnopqrstuvwxyz0123456789";
constexpr std::size_t kLongestName = 255;
constexpr std::size_t kNone = std::string_view::npos;

bool is_component(std::string_view text) {
  while (true) {
    const std::size_t run_end = text.find_first_not_of(kRunCharacters);
    if (text.empty() || run_end == 0) return false;
    if (run_end == kNone) return true;
    const std::size_t next = text.find_first_of(kRunCharacters, run_end);
    if (next == kNone) return false;
    const std::string_view joint = text.substr(run_end, next - run_end);
    if (joint != "." && joint != "_" && joint != "__" && joint.find_first_not_of('-') != kNone) return false;
    text.remove_prefix(next);
  }
}

bool is_registry(std::string_view text) {
  const std::size_t colon = text.rfind(':');
  if (colon != kNone && !text.ends_with(']')) {
    if (parse_unsigned(text.substr(colon + 1)).value_or(0) - 1 >= 65535) return false;
    text = text.substr(0, colon);
  }
  if (text.size() > 2 && text.starts_with('[') && text.ends_with(']')) {
    return text.find_first_not_of("0123456789abcdefABCDEF:", 1) == text.size() - 1;
  }
  return !text.empty() && std::isalnum(static_cast<unsigned char>(text.front())) != 0 &&
         std::ranges::all_of(text, [](unsigned char c) { return std::isalnum(c) != 0 || c == '.' || c == '-'; });
}

/// The reference, or what is wrong with it.
std::variant<Reference, std::string_view> read(std::string_view text) {
  Reference reference{.registry = std::string{kHub}};
  if (const std::size_t at = text.find('@'); at != kNone) {
    reference.digest = Digest::parse(text.substr(at + 1));
    if (!reference.digest) return "its digest is not sha256: and 64 hex digits";
    text = text.substr(0, at);
  }
  if (const std::size_t last = text.find_last_of(":/"); last != kNone && text[last] == ':') {
    reference.tag = text.substr(last + 1);
    if (!is_tag(reference.tag)) return "a tag has 1 to 128 letters, digits, dots, dashes and underscores";
    text = text.substr(0, last);
  }
  if (const std::size_t slash = text.find('/'); slash != kNone) {
    const std::string_view first = text.substr(0, slash);
    if (first.find_first_of(".:") != kNone || first == "localhost" || first != to_lower(first)) {
      if (!is_registry(first)) return "its registry is not HOST or HOST:PORT";
      if (first != "index.docker.io") reference.registry = first;
      text.remove_prefix(slash + 1);
    }
  }
  if (!is_repository_name(text)) return "a repository has only lower-case letters and digits, joined by . _ - or /";
  reference.repository = text;
  if (reference.registry == kHub && text.find('/') == kNone) reference.repository.insert(0, kLibrary);
  if (reference.repository.size() > kLongestName) return "a repository has at most 255 characters, with library/";
  return reference;
}

std::string with_version(std::string name, const Reference& reference) {
  if (!reference.tag.empty()) name += ":" + reference.tag;
  if (reference.digest) name += "@" + reference.digest->string();
  return name;
}

}  // namespace

bool is_repository_name(std::string_view text) {
  const std::vector<std::string_view> parts = split(text, '/');
  return text.size() <= kLongestName && parts.size() == static_cast<std::size_t>(std::ranges::count(text, '/')) + 1 &&
         std::ranges::all_of(parts, is_component);
}

bool is_tag(std::string_view text) {
  return !text.empty() && text.size() <= 128 && text.front() != '.' && text.front() != '-' &&
         std::ranges::all_of(text,
                             [](unsigned char c) { return std::isalnum(c) != 0 || c == '_' || c == '.' || c == '-'; });
}

Reference Reference::parse(std::string_view text) {
  auto result = read(text);
  if (auto* reference = std::get_if<Reference>(&result)) return std::move(*reference);
  throw Error{ErrorKind::usage,
              fmt::format("\"{}\" is not an image name: {}", text, std::get<std::string_view>(result)),
              Hint{"write [REGISTRY/]REPOSITORY[:TAG][@DIGEST]"}};
}

std::optional<Reference> Reference::try_parse(std::string_view text) {
  auto result = read(text);
  if (auto* reference = std::get_if<Reference>(&result)) return std::move(*reference);
  return std::nullopt;
}

std::string Reference::name() const { return registry + "/" + repository; }

std::string Reference::string() const {
  return with_version(name(), *this) + (tag.empty() && !digest ? ":latest" : "");
}

std::string Reference::familiar() const {
  if (registry != kHub) return with_version(name(), *this);
  const bool official = repository.starts_with(kLibrary) && repository.find('/', kLibrary.size()) == kNone;
  return with_version(repository.substr(official ? kLibrary.size() : 0), *this);
}

std::string Reference::version() const { return digest ? digest->string() : tag.empty() ? "latest" : tag; }

std::string familiar_name(const std::string& name) {
  if (Digest::parse(name)) return name;
  if (Digest::parse("sha256:" + name)) return "sha256:" + name;
  const std::optional<Reference> reference = Reference::try_parse(name);
  if (!reference) return name;
  return (reference->digest ? reference->at(*reference->digest) : reference->at(reference->version())).familiar();
}

}  // namespace headroom
