#include <algorithm>

#include "base/json.h"
#include "core/sources/builder.h"

namespace headroom {

std::optional<Bytes> BuilderSource::own_limit() {
  const std::string answer = checked_output(
      buildctl()({"debug", "workers", "--format", "{{json .}}"}, kQuestionTimeout), "buildctl debug workers");
  std::optional<Bytes> limit;
  for (const Json& worker : Json::parse(answer, "the answer of buildctl debug workers").elements()) {
    for (const Json& rule : worker["gcPolicy"].elements()) {
      // A rule that spares kinds of record, or young ones, bounds nothing.
      if (!rule["filter"].elements().empty() || rule["keepDuration"].integer() > 0) continue;
      // BuildKit 0.17 split keepBytes in two, of which the larger counts.
      const Bytes most =
          std::max({rule["maxUsedSpace"].bytes(), rule["reservedSpace"].bytes(), rule["keepBytes"].bytes()});
      if (most > Bytes{}) limit = std::min(limit.value_or(most), most);
    }
  }
  return limit;
}

}  // namespace headroom
