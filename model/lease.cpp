#include "model/lease.h"

#include <algorithm>

namespace headroom {
namespace {

Json json_of(std::optional<TimePoint> time) { return time ? Json{unix_nanos(*time)} : Json{}; }

Json json_of(const std::vector<Part>& parts) {
  return Json::array(parts, [](const Part& part) { return Json::array({part.kind, part.name, part.bytes}); });
}

Json json_of(const JobDisk& disk) {
  return Json::object({{"mount", disk.mount.native()},
                       {"need", Json::pair(disk.need)},
                       {"used_before", Json::pair(disk.used_before)},
                       {"available_before", disk.available_before},
                       {"written", Json::pair(disk.written)},
                       {"used_at_scan", Json::pair(disk.used_at_scan)},
                       {"recent", Json::pair(disk.recent)},
                       {"peak", Json::pair(disk.peak)},
                       {"filled", disk.filled},
                       {"apart", disk.apart}});
}

/// An element that is missing reads as null.
std::vector<Json> tuple_in(const Json& json, std::size_t size) {
  std::vector<Json> elements = json.elements();
  elements.resize(size);
  return elements;
}

std::set<std::string> names_in(const Json& json) {
  const std::vector<std::string> names = json.strings();
  return {names.begin(), names.end()};
}

std::optional<TimePoint> time_in(const Json& json) {
  return json.is_null() ? std::nullopt : std::optional{from_unix_nanos(json.integer())};
}

std::vector<Part> parts_in(const Json& json) {
  std::vector<Part> parts;
  for (const Json& element : json.elements()) {
    const std::vector<Json> part = tuple_in(element, 3);
    parts.push_back({part[0].string(), part[1].string(), part[2].bytes()});
  }
  return parts;
}

}  // namespace

Space Lease::total(Space JobDisk::*figure) const {
  Space sum;
  for (const JobDisk& disk : disks) sum += disk.*figure;
  return sum;
}

bool Lease::filled() const { return std::ranges::any_of(disks, &JobDisk::filled); }

Json to_json(const Lease& lease) {
  const auto span_json = [](const Claims::Span& span) { return Json::array({json_of(span.from), json_of(span.to)}); };
  const std::optional<ProcessId>& process = lease.process;
  return Json::object({{"id", lease.id},
                       {"parent", lease.parent},
                       {"job", lease.job},
                       {"run", lease.run},
                       {"runner", lease.runner},
                       {"user", lease.user},
                       {"process", process ? Json::array({process->pid, process->start, process->boot}) : Json{}},
                       {"workspace", lease.workspace.native()},
                       {"asked", json_of(lease.asked)},
                       {"admitted", json_of(lease.admitted)},
                       {"ended", json_of(lease.ended)},
                       {"expires", json_of(lease.expires)},
                       {"disks", Json::array(lease.disks, [](const JobDisk& disk) { return json_of(disk); })},
                       {"memory_need", lease.memory_need},
                       {"images", lease.claims.images},
                       {"built", lease.claims.built},
                       {"pushed", lease.claims.pushed},
                       {"builds", Json::array(lease.claims.builds, span_json)},
                       {"is_command", lease.is_command},
                       {"is_build", lease.is_build},
                       {"alone", lease.alone},
                       {"released", lease.released},
                       {"guessed", lease.guessed},
                       {"quiet", lease.quiet},
                       {"memory_peak", lease.memory_peak},
                       {"exit_code", lease.exit_code},
                       {"parts", json_of(lease.parts)},
                       {"layers", json_of(lease.layers)},
                       {"pruned", json_of(lease.pruned)},
                       {"pruned_bytes", lease.pruned_bytes},
                       {"pauses", to_json(lease.pauses)},
                       {"project", lease.project}});
}

Lease lease_from(const Json& json) {
  Lease lease{.id = json["id"].integer(),
              .parent = json["parent"].integer(),
              .job = json["job"].string(),
              .run = json["run"].string(),
              .runner = json["runner"].string(),
              .user = static_cast<uid_t>(json["user"].integer()),
              .workspace = json["workspace"].string(),
              .asked = from_unix_nanos(json["asked"].integer()),
              .admitted = time_in(json["admitted"]),
              .ended = time_in(json["ended"]),
              .expires = from_unix_nanos(json["expires"].integer()),
              .memory_need = json["memory_need"].bytes(),
              .claims = {names_in(json["images"]), names_in(json["built"]), names_in(json["pushed"])},
              .is_command = json["is_command"].boolean(),
              .is_build = json["is_build"].boolean(),
              .alone = json["alone"].boolean(),
              .released = json["released"].boolean(),
              .guessed = json["guessed"].boolean(),
              .quiet = json["quiet"].boolean(),
              .memory_peak = json["memory_peak"].bytes(),
              .parts = parts_in(json["parts"]),
              .layers = parts_in(json["layers"]),
              .pruned = parts_in(json["pruned"]),
              .pruned_bytes = json["pruned_bytes"].bytes(),
              .pauses = pauses_from(json["pauses"]),
              .project = json["project"].string()};
  if (!json["process"].is_null()) {
    const std::vector<Json> process = tuple_in(json["process"], 3);
    lease.process = {static_cast<pid_t>(process[0].integer()), process[1].bytes().count, process[2].string()};
  }
  if (!json["exit_code"].is_null()) lease.exit_code = static_cast<int>(json["exit_code"].integer());
  for (const Json& disk : json["disks"].elements()) {
    lease.disks.push_back({disk["mount"].string(), disk["need"].space(), disk["used_before"].space(),
                           disk["available_before"].bytes(), disk["written"].space(), disk["used_at_scan"].space(),
                           disk["recent"].space(), disk["peak"].space(), disk["filled"].boolean(),
                           disk["apart"].boolean()});
  }
  for (const Json& element : json["builds"].elements()) {
    const std::vector<Json> span = tuple_in(element, 2);
    lease.claims.builds.push_back({from_unix_nanos(span[0].integer()), from_unix_nanos(span[1].integer())});
  }
  return lease;
}

}  // namespace headroom
