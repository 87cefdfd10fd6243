#include "tests/support/memory_cap.h"

#include <fmt/core.h>

namespace headroom::test {

#if defined(__SANITIZE_ADDRESS__) || defined(__SANITIZE_THREAD__)
constexpr bool kSanitized = true;
#else
constexpr bool kSanitized = false;
#endif

Invocation with_memory_cap(Invocation invocation, Bytes cap) {
  // Sanitizers and emulators need addresses of their own.
  if (kSanitized || environment("HEADROOM_SYSROOT")) return invocation;
  // Each thread's stack and heap reserve far more addresses than they use.
  invocation.environment["MALLOC_ARENA_MAX"] = "1";
  invocation.arguments.insert(invocation.arguments.begin(), {"prlimit", fmt::format("--as={}", cap.count),
                                                             fmt::format("--stack={}", kib(512).count)});
  return invocation;
}

std::string repeated(std::string_view text, std::size_t times) {
  std::string all;
  for (; times > 0; --times) all += text;
  return all;
}

}  // namespace headroom::test
