#include <fmt/core.h>

#include "agent/agent.h"
#include "base/text.h"
#include "cli/commands.h"
#include "commands/agent_client.h"
#include "commands/commands.h"
#include "commands/expand.h"

namespace headroom {
namespace {

using Takes = Option::Takes;

Command pin_command() {
  return {"pin",
          "Keep items by name or pattern; without one, list the pins",
          "headroom pin 'registry.example.com/base/*'",
          {{"PATTERN", "A name, with * and ? as wildcards, or an id", Takes::many}},
          [](const Arguments& arguments) {
            if (!arguments.has("PATTERN")) return perform(arguments, "pins", {});
            return perform(arguments, "pin", Json::object({{"patterns", arguments.all("PATTERN")}}));
          }};
}

Command unpin_command() {
  return {"unpin",
          "Take pins away",
          "headroom unpin 'registry.example.com/base/*'",
          {{.name = "PATTERN", .help = "A pattern as it was pinned", .takes = Takes::many, .required = true}},
          [](const Arguments& arguments) {
            return perform(arguments, "unpin", Json::object({{"patterns", arguments.all("PATTERN")}}));
          }};
}

Command replay_command() {
  return {"replay",
          "Compare headroom with LRU and with pruning everything, on this host's history or a trace",
          "headroom replay --disk 100GB,200GB",
          {{"TRACE", "A trace file (default: this host's history)", Takes::one},
           {"--disk", "The disk sizes to try (default: the trace's own)", Takes::many, "SIZE"},
           {"--export", "Print this host's history as a trace"}},
          run_replay};
}

Command doctor_command() {
  return {"doctor",
          "Check this host's set-up, and say how to mend it",
          "headroom doctor",
          {{"--repair", "Replace a damaged ledger with what can be read of it"},
           {"--builder", "The buildx builder to advise on (default: the current one)", Takes::one, "NAME"},
           {"--runner", "Also check the GitHub runner in this folder, which need not be running", Takes::many, "DIR"}},
          run_doctor};
}

Command expand_command() {
  return {"expand",
          "Put the engines' roots on one compressed filesystem over the free space of all local disks",
          "sudo headroom expand --dry-run",
          {{"--root", "The root of an engine that you have stopped (default: find them, and stop their services)",
            Takes::many, "DIR"},
           {"--disk", "A folder on a disk to use (default: every local disk that has room)", Takes::many, "DIR"},
           {"--keep", "What stays free on each disk (default: a tenth of its room)", Takes::one, "SIZE"},
           {"--dry-run", "Only say what would be done"},
           {"--undo", "Put the roots back, with the images that they have by now"},
           {"--attach", "Only mount what was expanded before; the boot unit runs this"}},
          run_expand};
}

Command agent_command() {
  return {"agent",
          "Watch the disk, prune between the watermarks, dedupe, and answer commands",
          "headroom agent --dry-run",
          {{"--dry-run", "Only log what would be removed"}},
          [](const Arguments& arguments) {
            const Path state = state_folder_of(arguments);
            const bool system_wide = !arguments.has("--state") && ::geteuid() == 0;
            run_agent({arguments.value("--config"), state,
                       agent_socket(system_wide ? std::nullopt : std::optional{state}), arguments.has("--dry-run")});
            return Reply{};
          }};
}

Command thaw_command() {
  return {"thaw",
          "Let go whatever a headroom that no longer runs has left paused",
          "headroom thaw",
          {{"--guard", "Stay, and thaw these cgroups if standard input ends or falls silent; the brake runs this",
            Takes::one, "PREFIX"}},
          run_thaw};
}

Command retire_command() {
  return {
      "retire",
      "End the agents of a Kubernetes cluster and take their taints off; helm uninstall runs this",
      "headroom retire headroom/headroom",
      {{.name = "DAEMONSET", .help = "The agents' DaemonSet, as NAMESPACE/NAME", .takes = Takes::one, .required = true},
       {"--wait", "How long to wait for the agents to end (default: 1m)", Takes::one, "TIME"}},
      run_retire};
}

Command generate_command() {
  return {
      "generate",
      "Print the manual page, or a shell's completion",
      "source <(headroom generate bash)",
      {{.name = "WHAT", .help = "man, bash or zsh", .takes = Takes::one, .required = true}},
      [](const Arguments& arguments) -> Reply {
        const std::string what = to_lower(*arguments.value("WHAT"));
        if (what == "man") return {manual_page(program())};
        if (what == "bash") return {bash_completion(program())};
        if (what == "zsh") return {zsh_completion(program())};
        throw Error{ErrorKind::usage, fmt::format("\"{}\" cannot be generated", what), Hint{"use man, bash or zsh"}};
      }};
}

}  // namespace

std::vector<Command> operator_commands() {
  return {pin_command(),   unpin_command(), replay_command(), doctor_command(),  expand_command(),
          agent_command(), thaw_command(),  retire_command(), generate_command()};
}

}  // namespace headroom
