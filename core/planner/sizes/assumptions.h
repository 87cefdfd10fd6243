#pragma once

#include "core/planner/sizes/estimate.h"
#include "core/planner/steps/step_text.h"

/// The figures that stand in where nothing is known.
namespace headroom {

/// Compressed size over size on disk.
constexpr double kUsualShare = 0.36;

/// With the usual number of files.
Space of_size(Bytes bytes);

Estimate assumed(Bytes expected, double factor);
Estimate assumed_size(CommandKind kind);
/// For people: "it installs or compiles".
const char* assumption_about(CommandKind kind);

/// Of a layer whose compressed size nobody has seen.
Estimate compressed_from(const Estimate& unpacked);

}  // namespace headroom
