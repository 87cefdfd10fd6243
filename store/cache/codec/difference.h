#pragma once

#include <vector>

#include "store/cache/codec/tokens.h"

namespace headroom::cache {

/// Takes `keep` tokens of a piece, passes over `drop`, and puts `insert` of the recipe's own in their place. What is
/// left of the piece after the last edit is kept.
struct Edit {
  std::uint32_t keep = 0;
  std::uint32_t drop = 0;
  std::uint32_t insert = 0;
};

/// The tokens that lie wholly within some content. The first begins `lead` bytes into it.
struct Spelling {
  Tokens tokens;
  std::uint32_t lead = 0;
};

struct Difference {
  std::vector<Edit> edits;
  Buffer<Token> inserted;

  /// In tokens, of which an edit is about as large as two.
  std::size_t cost() const { return inserted.size() + 2 * edits.size(); }
};

/// Finds how to turn one spelling of some content into another, by lining their tokens up by position. False as soon as
/// that costs more than `most`.
bool find_difference(Spelling base, Spelling wanted, std::size_t most, Difference& difference);

}  // namespace headroom::cache
