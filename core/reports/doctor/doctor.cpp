#include "core/reports/doctor/doctor.h"

#include "core/reports/doctor/checks.h"

namespace headroom {
namespace {

template <typename Subject>
struct Check {
  std::string_view name;
  Findings (*run)(const Subject&);
};

template <typename Subject>
Findings run_all(const Subject& subject, std::initializer_list<Check<Subject>> checks) {
  Findings all;
  for (const Check<Subject>& check : checks) {
    Findings findings;
    try {
      findings = check.run(subject);
    } catch (const Error& error) {
      findings = {problem(error.describe())};
    }
    for (Finding& finding : findings) {
      finding.check = check.name;
      all.push_back(std::move(finding));
    }
  }
  return all;
}

}  // namespace

Findings examine(const Surroundings& surroundings) {
  return run_all(surroundings,
                 {{"configuration", check_configuration}, {"agent", check_agent}, {"hooks", check_hooks}});
}

Findings examine(const Examination& examination) {
  return run_all(examination, {{"rights", check_rights},
                               {"sources", check_sources},
                               {"ledger", check_ledger},
                               {"watermarks", check_watermarks},
                               {"kubelet", check_kubelet},
                               {"brake", check_brake},
                               {"emulators", check_emulators},
                               {"containerd-root", check_containerd_root},
                               {"builder-limits", check_builder_limits},
                               {"container-logs", check_container_logs},
                               {"debris", check_debris},
                               {"temporary-folders", check_temporary_folders},
                               {"filesystem", check_filesystems},
                               {"spare-disk", check_spare_disks},
                               {"secrets", check_secrets},
                               {"cache-flags", check_cache_flags}});
}

}  // namespace headroom
