#pragma once

#include <map>
#include <string>
#include <vector>

#include "core/planner/python/install.h"
#include "core/planner/python/package_lookups.h"
#include "core/planner/python/version.h"

namespace headroom {

/// The packages that an install adds.
struct Resolution {
  struct Package {
    std::string name;
    PackageVersion version;
    std::string location;
    WheelContents contents;
    bool is_guess = false;  ///< The figures are from its download's size, or from another platform's wheel.
  };

  std::vector<Package> packages;
  std::vector<std::string> unknown;         ///< For people: what could not be followed, and why.
  std::vector<std::string> without_wheels;  ///< "name 1.2", for each that will be built from its source.
};

/// The packages that a place has already, by name.
using Installed = std::map<std::string, Resolution::Package>;

/// Takes the newest version of each package that all who want it allow. It never goes back to an older version of the
/// one who wants it, as pip would where they disagree.
Resolution resolve(const Install& install, const Installed& installed, PackageLookups& lookups);

}  // namespace headroom
