#pragma once

#include <map>
#include <string>
#include <string_view>

namespace headroom {

using Variables = std::map<std::string, std::string, std::less<>>;

/// What is left of the work that a Dockerfile may ask for. A few lines can double a value again and again.
class ExpansionBudget {
 public:
  /// Counts bytes that are made, copied or compared. Throws a usage error once they are too many.
  void spend(std::size_t bytes);

 private:
  std::size_t spent_ = 0;
};

/// One word of a Dockerfile with its variables expanded and its quotes removed, by BuildKit's rules. Throws a usage
/// error for a malformed word, and for `${NAME:?}` where NAME has no value.
std::string expand(std::string_view word, const Variables& variables, char escape, ExpansionBudget& budget);
/// With a budget of its own.
std::string expand(std::string_view word, const Variables& variables, char escape = '\\');

}  // namespace headroom
