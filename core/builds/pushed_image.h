#pragma once

#include "core/jobs/cache_grant.h"
#include "oci/registry.h"

namespace headroom {

/// Copies the single image `pushed` to `cached`, a tag of the job's own repository, with its layers as they were
/// compressed for that push. It downloads no layer that this tag has in one of the job's repositories.
void copy_into_cache(const Reference& pushed, const Reference& cached, const CacheGrant& grant, RegistryClient& client);

}  // namespace headroom
