#pragma once

#include <map>
#include <string>
#include <vector>

#include "store/database.h"

namespace headroom {

/// One filesystem at one scan.
struct DiskSample {
  TimePoint time;
  std::string mount;
  Bytes used;
  std::map<std::string, Bytes> owners;  ///< By kind.
};

/// In the order of time.
std::vector<DiskSample> read_timeline(Database& database);

/// Thins the older samples now and then, keeping the fullest of each period, so that a filesystem has about 1,300.
void append_timeline(Database& database, const DiskSample& sample);

}  // namespace headroom
