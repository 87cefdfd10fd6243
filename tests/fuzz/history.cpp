#include <protozero/pbf_writer.hpp>

#include "core/sources/buildkit/build_history.h"
#include "oci/digest.h"
#include "tests/fuzz/target.h"

namespace headroom::fuzz {
namespace {

std::string message(std::initializer_list<std::pair<int, std::string>> fields) {
  std::string bytes;
  protozero::pbf_writer writer{bytes};
  for (const auto& [number, value] : fields) writer.add_string(number, value);
  return bytes;
}

bool run(std::string_view input) {
  const std::set<std::string> digests = pushed_by(input);
  for (const std::string& digest : digests)
    require(Digest::parse(digest) && input.find(digest) != std::string_view::npos, "a pushed digest is in the record");
  require(digests.empty() || input.find("push") != std::string_view::npos, "only a push is taken for one");
  return !digests.empty();
}

}  // namespace

Target history() {
  const std::string exporter =
      message({{1, "image"}, {2, message({{1, "push"}, {2, "true"}})}, {2, message({{1, "name"}, {2, "a.b/c"}})}});
  const std::string result = message({{3, message({{2, message({{2, Digest::of("").string()}})}})}});
  return {{message({{1, "reference"}, {4, exporter}, {7, ""}, {10, result}})}, run};
}

}  // namespace headroom::fuzz
