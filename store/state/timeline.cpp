#include "store/state/timeline.h"

#include <array>

#include "base/json.h"

namespace headroom {
namespace {

using namespace std::chrono_literals;

struct Thinning {
  Duration age;
  Duration period;
};

constexpr std::array kThinnings{Thinning{1h, 5min}, Thinning{24h, 1h}, Thinning{14 * 24h, 12h}};
constexpr Duration kShortestPeriod = 10s;
constexpr Duration kLongestAge = 180 * 24h;
constexpr std::int64_t kSamplesPerThinning = 50;

void keep_fullest(Database& database, TimePoint before, Duration period) {
  // Beside max(), SQLite takes the other columns from the row that has the maximum.
  database.run(
      "DELETE FROM timeline WHERE time < ?1 AND number NOT IN ("
      "SELECT number FROM (SELECT number, max(used) FROM timeline WHERE time < ?1 GROUP BY mount, time / ?2))",
      {before, period.count()});
}

void thin(Database& database, TimePoint now) {
  database.run("DELETE FROM timeline WHERE time < ?", {now - kLongestAge});
  keep_fullest(database, now, kShortestPeriod);
  for (const Thinning& thinning : kThinnings) keep_fullest(database, now - thinning.age, thinning.period);
}

std::int64_t insert(Database& database, const DiskSample& sample) {
  const Json owners = Json::object({sample.owners.begin(), sample.owners.end()});
  Statement row = database.query("INSERT INTO timeline VALUES (NULL, ?, ?, ?, ?) RETURNING number",
                                 {sample.time, sample.mount, sample.used, owners.dump()});
  std::int64_t number = 0;
  while (row.next()) number = row.integer(0);
  return number;
}

}  // namespace

std::vector<DiskSample> read_timeline(Database& database) {
  std::vector<DiskSample> samples;
  for (Statement row = database.query("SELECT time, mount, used, owners FROM timeline ORDER BY time"); row.next();) {
    DiskSample& sample = samples.emplace_back(DiskSample{row.time(0), row.text(1), row.bytes(2)});
    for (const auto& [kind, bytes] : Json::parse(row.text(3), "a sample in the index").members()) {
      sample.owners[kind] = bytes.bytes();
    }
  }
  return samples;
}

void append_timeline(Database& database, const DiskSample& sample) {
  if (insert(database, sample) % kSamplesPerThinning == 0) thin(database, sample.time);
}

}  // namespace headroom
