#include <fmt/core.h>

#include "base/version.h"
#include "cli/commands.h"

namespace headroom {
namespace {

constexpr std::string_view kDescription = R"(.SH DESCRIPTION
headroom explains what fills the disk of a CI runner host, shares duplicate layer data, prunes what is cheapest to lose,
serves a deduplicating build cache, and says before a build whether it fits.
It never removes what is leased, pinned or used by a container.
.PP
A command goes through the agent if one answers, and otherwise does the work itself.
Sizes are read as people type them: 42GB, 42GiB, 42g, 1.5T or 15%.
Times are like 90s, 10m or 1h30m.
)";

constexpr std::string_view kEnding = R"(.SH EXIT STATUS
.TP
0
Done.
.TP
1
Failed.
.TP
2
Bad usage, configuration or input file.
.TP
3
The goal was not reached, the build is impossible, there is no room for the job, or it is over budget.
.PP
\fBrun\fR passes on its command's code.
.SH ENVIRONMENT
.TP
.B NO_COLOR
Turns colour off.
.TP
.B HEADROOM_PROMETHEUS_TOKEN
A bearer token for the server that \fB\-\-runners\fR or \fB\-\-fleet\fR names.
.SH FILES
.TP
.I /etc/headroom/config.toml
The configuration. The agent reads it again on SIGHUP.
.TP
.I /var/lib/headroom
The index, the ledger and the cache.
.TP
.I /run/headroom/agent.sock
The agent's socket, open to the group headroom.
.SH SEE ALSO
The manual in
.IR /usr/share/doc/headroom .
)";

std::string roff(std::string_view text) {
  std::string escaped = "\\&";
  for (const char c : text) escaped += c == '-' ? "\\-" : c == '\\' ? "\\e" : c == '\'' ? "\\(aq" : std::string(1, c);
  return escaped;
}

std::string options_of(const Command& command) {
  std::string text;
  for (const Option& option : command.options) {
    text += fmt::format(".TP\n\\fB{}\\fR{}{}\n{}\n",
                        roff(option.alias.empty() ? option.name : option.alias + ", " + option.name),
                        option.value_name.empty() ? "" : fmt::format(" \\fI{}\\fR", roff(option.value_name)),
                        option.takes == Option::Takes::many ? " ..." : "", roff(option.help));
  }
  return text;
}

std::string commands_of(const Command& parent, const std::string& words) {
  std::string text;
  for (const Command& command : parent.subcommands) {
    text += fmt::format(".SS {}\n{}.\n{}.PP\n.EX\n{}\n.EE\n", roff(words + command.name), roff(command.summary),
                        options_of(command), roff(command.example));
    text += commands_of(command, words + command.name + " ");
  }
  return text;
}

}  // namespace

std::string manual_page(const Command& program) {
  return fmt::format(
      ".TH HEADROOM 1 \"\" \"headroom {}\"\n.ad l\n.SH NAME\nheadroom \\- {}\n.SH SYNOPSIS\n"
      "\\fBheadroom\\fR [\\fIOPTIONS\\fR] \\fICOMMAND\\fR [\\fIARGUMENTS\\fR]\n{}"
      ".SH OPTIONS\nThese may stand before or after the command.\n{}.SH COMMANDS\n{}{}",
      version(), program.summary, kDescription, options_of(program), commands_of(program, ""), kEnding);
}

}  // namespace headroom
