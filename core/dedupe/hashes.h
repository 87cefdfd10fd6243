#pragma once

#include <optional>

#include "core/dedupe/pool.h"
#include "oci/digest.h"

namespace headroom {

/// Gives a hash to each file that has none and has the size of another. A blob's name serves as its hash, unread:
/// whatever acts on a match checks the content again. Returns how many files have such a size.
std::uint64_t hash_candidates(Pool& pool);

/// Reads a file to its end. Nothing if it was stopped first. Errors call the file `name`.
std::optional<Digest> digest_of(const Fd& file, std::string_view name, std::string_view algorithm,
                                const std::stop_token& stop);

/// Replaces a hash that has proved wrong by reading the file.
void hash_again(Pool& pool, const Fd& opened, FileRecord& file);

/// The start of a file's hash, as a number. Nothing if it has not been hashed.
std::optional<std::uint64_t> content_of(const FileRecord& file);

/// A settled file has been shared as far as the kernel goes, although its ranges cannot show that: it is sparse,
/// compressed or hard-linked. The mark is part of its hash, so it lasts as long as that does.
bool is_settled(const FileRecord& file);
void settle(FileRecord& file);

}  // namespace headroom
