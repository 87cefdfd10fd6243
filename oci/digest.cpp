#include "oci/digest.h"

#include <fmt/core.h>
#include <openssl/evp.h>

#include <array>

#include "base/error.h"

namespace headroom {

constexpr std::string_view kHexDigits = "0123456789abcdef";

std::optional<Digest> Digest::parse(std::string_view text) {
  const std::size_t digits = text.starts_with("sha256:") ? 64 : text.starts_with("sha512:") ? 128 : 0;
  if (digits == 0 || text.size() != 7 + digits) return std::nullopt;
  if (text.find_first_not_of(kHexDigits, 7) != std::string_view::npos) return std::nullopt;
  return Digest{std::string{text}};
}

Digest Digest::of(std::string_view data) {
  Hasher hasher;
  hasher.add(data);
  return hasher.finish();
}

std::string Digest::blob_path() const { return fmt::format("blobs/{}/{}", algorithm(), hex()); }

bool Digest::matches(std::string_view data) const {
  Hasher hasher{algorithm()};
  hasher.add(data);
  return hasher.finish() == *this;
}

Hasher::Hasher(std::string_view algorithm) : algorithm_{algorithm}, context_{EVP_MD_CTX_new(), EVP_MD_CTX_free} {
  if (!context_ ||
      EVP_DigestInit_ex(context_.get(), algorithm == "sha512" ? EVP_sha512() : EVP_sha256(), nullptr) != 1) {
    throw Error{ErrorKind::failed, fmt::format("OpenSSL cannot compute {}", algorithm)};
  }
}

void Hasher::add(std::string_view data) { EVP_DigestUpdate(context_.get(), data.data(), data.size()); }

Digest Hasher::finish() {
  std::array<unsigned char, EVP_MAX_MD_SIZE> raw{};
  unsigned length = 0;
  EVP_DigestFinal_ex(context_.get(), raw.data(), &length);
  std::string text = algorithm_ + ":";
  for (unsigned i = 0; i < length; ++i) text += {kHexDigits[raw[i] >> 4], kHexDigits[raw[i] & 15]};
  return Digest{std::move(text)};
}

std::vector<Digest> chain_ids(const std::vector<Digest>& diff_ids) {
  std::vector<Digest> chain;
  chain.reserve(diff_ids.size());
  for (const Digest& diff : diff_ids) {
    chain.push_back(chain.empty() ? diff : Digest::of(chain.back().string() + " " + diff.string()));
  }
  return chain;
}

}  // namespace headroom
