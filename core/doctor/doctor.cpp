#include "core/doctor/doctor.h"

#include <array>

#include "core/doctor/checks.h"

namespace headroom {
namespace {

struct Check {
  std::string_view name;
  Findings (*run)(const Examination&);
};

constexpr std::array kChecks{
    Check{"ledger", check_ledger},
    Check{"secrets", check_secrets},
    Check{"cache-flags", check_cache_flags},
};

Findings findings_of(const Check& check, const Examination& examination) {
  try {
    return check.run(examination);
  } catch (const Error& error) {
    return {{.level = Finding::Level::problem, .summary = error.describe()}};
  }
}

}  // namespace

std::vector<Finding> examine(const Examination& examination) {
  Findings all;
  for (const Check& check : kChecks) {
    for (Finding& finding : findings_of(check, examination)) {
      finding.check = check.name;
      all.push_back(std::move(finding));
    }
  }
  return all;
}

}  // namespace headroom
