#pragma once

#include <future>
#include <optional>
#include <string>
#include <vector>

#include "core/eviction/brake/writer.h"

namespace headroom {

/// A build step or a container of a known engine.
struct Sandbox {
  Writer::Kind kind = Writer::Kind::container;
  std::string id;
  const EngineDisks* engine = nullptr;
  Path folder;  ///< The engine's for it, if there is one.
};

/// The one that a process runs in.
std::optional<Sandbox> find_sandbox(const WriteCounters::Process& process, const std::vector<EngineDisks>& engines);

/// Names it, and finds its layers and its build's log, through its first process.
void describe(const Sandbox& sandbox, const WriteCounters::Process& first, Writer& writer);

/// Asks a container's engine in the background, as some take their time.
std::future<std::optional<ContainerFacts>> ask_about(const decltype(Engine::find_container)& find,
                                                     const std::string& id);

/// Adds a line to the output of a step's build. Nothing happens for other writers, whose output may be data.
void tell(const Writer& writer, const std::string& text);

}  // namespace headroom
