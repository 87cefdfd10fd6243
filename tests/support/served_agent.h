#pragma once

#include "tests/support/docker_host.h"
#include "tests/support/served_cache.h"

namespace headroom::test {

/// One request to a loopback port.
inline HttpResponse fetch(const std::string& address, const std::string& path, const Headers& headers = {}) {
  return send({.url = "http://" + address + path, .headers = headers, .proxy = ""});
}

/// The `[[source]]` table that makes each entry of `folder` an item.
inline std::string directory_source(const Path& folder) {
  return "[[source]]\nkind = 'directory'\npath = '" + (folder / "*").native() + "'\n";
}

}  // namespace headroom::test
