#pragma once

#include <string>
#include <vector>

namespace headroom {

/// The fields that the host's `getent DATABASE KEY` prints between colons, for accounts in LDAP, sssd or the like.
///
/// A statically linked program cannot load the host's modules for those, so its C library knows only the files in /etc.
/// Any other program has asked them already, and gets nothing here. An answer, or the lack of one, holds for a minute.
std::vector<std::string> ask_name_service(const std::string& database, const std::string& key);

}  // namespace headroom
