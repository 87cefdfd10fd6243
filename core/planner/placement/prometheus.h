#pragma once

#include <map>
#include <string>
#include <vector>

namespace headroom {

struct Series {
  std::map<std::string, std::string> labels;
  double value = 0;

  /// Empty if absent.
  std::string label(const std::string& name) const { return labels.contains(name) ? labels.at(name) : ""; }
};

/// Evaluates an expression as of now. `url` may hold a user and a password, and HEADROOM_PROMETHEUS_TOKEN a bearer
/// token.
std::vector<Series> query_prometheus(const std::string& url, const std::string& expression);

}  // namespace headroom
