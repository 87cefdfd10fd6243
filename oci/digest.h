#pragma once

#include <compare>
#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

struct evp_md_ctx_st;

namespace headroom {

/// A content address, by SHA-256 or SHA-512. Valid by construction, so safe to turn into a path.
class Digest {
 public:
  static std::optional<Digest> parse(std::string_view text);
  /// The SHA-256 digest of `data`.
  static Digest of(std::string_view data);

  /// "sha256:2c26…"
  const std::string& string() const { return text_; }
  std::string_view algorithm() const { return std::string_view{text_}.substr(0, 6); }
  std::string_view hex() const { return std::string_view{text_}.substr(7); }

  /// Where a layout or a content store keeps the blob: "blobs/sha256/2c26…".
  std::string blob_path() const;

  bool matches(std::string_view data) const;

  bool operator==(const Digest&) const = default;
  bool operator<(const Digest& other) const { return text_ < other.text_; }

 private:
  friend class Hasher;
  explicit Digest(std::string text) : text_{std::move(text)} {}
  std::string text_;
};

/// Computes a digest piece by piece.
class Hasher {
 public:
  /// `algorithm` is "sha256" or "sha512".
  explicit Hasher(std::string_view algorithm = "sha256");
  void add(std::string_view data);
  Digest finish();

 private:
  std::string algorithm_;
  std::unique_ptr<evp_md_ctx_st, void (*)(evp_md_ctx_st*)> context_;
};

/// The name under which engines keep each layer unpacked: a hash of its diff ID and of all those below it.
std::vector<Digest> chain_ids(const std::vector<Digest>& diff_ids);

}  // namespace headroom
