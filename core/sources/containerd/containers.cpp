#include "core/sources/containerd/containers.h"

#include <fmt/core.h>
#include <protozero/pbf_reader.hpp>

#include <algorithm>

#include "base/error.h"
#include "base/json.h"
#include "base/text.h"
#include "os/mounts.h"
#include "os/processes.h"

namespace headroom {
namespace {

std::vector<Path> mounts_in(const Json& spec) {
  std::vector<Path> sources{spec["root"]["path"].string()};
  for (const Json& mount : spec["mounts"].elements()) sources.emplace_back(mount["source"].string());
  std::erase_if(sources, [](const Path& source) { return !source.is_absolute(); });  // "rootfs", "proc"
  return sources;
}

/// The database knows no tasks. Each has its root mounted in a folder that also names its process.
bool is_running(const ContainerdHolder& container, const MountTable& mounts) {
  const std::string tail = fmt::format(".task/{}/{}/rootfs", container.name_space, container.name);
  return std::ranges::any_of(mounts.all(), [&](const Mount& mount) {
    if (!mount.point.native().ends_with(tail)) return false;
    const std::optional<Folder> task = Folder::open(mount.point.parent_path());
    const auto pid = task ? parse_unsigned(trim(task->read("init.pid", kib(1)).value_or(""))) : std::nullopt;
    return pid && find_process(static_cast<pid_t>(*pid));
  });
}

}  // namespace

Json json_in(const std::string& stored, const std::string& name) try {
  constexpr protozero::pbf_tag_type kValue = 2;
  protozero::pbf_reader any{stored};
  if (!any.next(kValue, protozero::pbf_wire_type::length_delimited)) return {};
  return Json::parse(any.get_string(), name);
} catch (const protozero::exception&) {
  throw Error{ErrorKind::corrupt, name + " is damaged"};
}

std::vector<ContainerFacts> containers_among(const std::vector<ContainerdHolder>& holders) {
  std::vector<ContainerFacts> containers;
  std::optional<MountTable> mounts;
  for (const ContainerdHolder& holder : holders) {
    if (holder.kind != ContainerdHolder::Kind::container) continue;
    if (!mounts) mounts = MountTable::own();
    const auto name = holder.labels.find("nerdctl/name");
    containers.push_back({.id = holder.name,
                          .name = name == holder.labels.end() ? holder.name : name->second,
                          .image = holder.target,
                          .created = holder.updated,
                          .running = is_running(holder, *mounts),
                          .labels = holder.labels,
                          .mounts = mounts_in(json_in(holder.spec, "the spec of container " + holder.name))});
  }
  return containers;
}

}  // namespace headroom
