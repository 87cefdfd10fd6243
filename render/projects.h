#pragma once

#include <string>
#include <vector>

#include "core/inventory/projects.h"

namespace headroom {

/// In place of a name.
constexpr std::string_view kNoProject = "(no project)";

/// `du --by project`. The text has the first `limit`, and the sum of the rest.
std::string projects_text(const std::vector<ProjectUsage>& projects, std::size_t limit);
std::string projects_json(const std::vector<ProjectUsage>& projects, const std::vector<std::string>& warnings);

/// "acme/web", "acme/web +2", "postgres?" for a guess, or nothing.
std::string projects_label(const Origin& origin);

/// "30%" or "50.0 GiB"
std::string share_text(const Amount& share);

}  // namespace headroom
