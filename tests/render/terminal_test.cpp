#include <fmt/core.h>
#include <gmock/gmock.h>

#include "base/text.h"
#include "store/state/state_folder.h"
#include "tests/support/lab.h"
#include "tests/support/program.h"

namespace headroom::test {
namespace {

using testing::AllOf;
using testing::ContainsRegex;
using testing::HasSubstr;
using testing::Not;

/// With a terminal for its stdout and stderr. What it shows there is in `log`, too, as it comes.
Invocation on_terminal(Invocation invocation, const Path& log = "/dev/null") {
  invocation.arguments = {"script", "--quiet", "--flush", "--return", "--command", shell_line(invocation.arguments),
                          log};
  invocation.environment.insert({{"TERM", "xterm"}, {"NO_COLOR", ""}, {"SHELL", "/bin/sh"}});
  return invocation;
}

std::string generated(const std::string& what) { return output_of(Headroom{}.invocation({"generate", what})); }

TEST(Terminal, HasColourWhichPipesAndNoColorDoNot) {
  const Headroom headroom;
  Invocation status = headroom.invocation({"status"});
  EXPECT_THAT(output_of(on_terminal(status)), HasSubstr("\x1b[1m"));
  EXPECT_THAT(output_of(status), AllOf(ContainsRegex(R"(\[[#.]{40}\] [0-9]+%)"), Not(HasSubstr("\x1b"))));
  status.environment["NO_COLOR"] = "1";
  EXPECT_THAT(output_of(on_terminal(status)), Not(HasSubstr("\x1b[0m")));
}

TEST(Terminal, ShowsThatLongWorkGoesOn) {
  const Headroom headroom;
  const Scratch scratch;
  std::optional<StateLock> lock = StateLock::try_take(headroom.state());
  Process pruning{on_terminal(headroom.invocation({"prune"}), scratch / "log")};
  EXPECT_TRUE(eventually([&] { return read_file(scratch / "log").value_or("").find("Pruning") != std::string::npos; }));
  lock.reset();
  EXPECT_EQ(pruning.wait().exit_code, 0);
}

TEST(Reference, EachCommandInTheManualHasHelpWithAnExample) {
  const Scratch scratch;
  const std::string page = generated("man");
  const ProcessResult formatted =
      run_process({{"groff", "-man", "-ww", "-Tascii", "-P-cbou", put(scratch / "headroom.1", page)}});
  EXPECT_EQ(formatted.err, "");
  EXPECT_THAT(formatted.out, AllOf(HasSubstr("hook job-started"), HasSubstr("--free-inodes N")));
  int commands = 0;
  for (const std::string_view line : split(page, '\n')) {
    if (!line.starts_with(".SS \\&")) continue;
    std::string name{line.substr(6)};
    std::erase(name, '\\');
    std::vector<std::string> words;
    for (const std::string_view word : split(name, ' ')) words.emplace_back(word);
    words.emplace_back("--help");
    EXPECT_THAT(Headroom{}.run(words).out, ContainsRegex("Example:\n.*headroom " + name));
    ++commands;
  }
  EXPECT_GE(commands, 28);
}

TEST(Reference, BashCompletesCommandsAndTheirOptions) {
  const Scratch scratch;
  const Path script = put(scratch / "headroom", generated("bash"));
  const auto offers = [&](const std::string& typed) {
    return output_of(
        {{"bash", "-c",
          fmt::format(
              R"(source "$0"; COMP_WORDS=({}); COMP_CWORD=$((${{#COMP_WORDS[@]}} - 1)); _headroom; echo -n "${{COMPREPLY[*]}}")",
              typed),
          script}});
  };
  EXPECT_EQ(offers("headroom pr"), "prune");
  EXPECT_EQ(offers("headroom --state cache hook job-s"), "job-started");
  EXPECT_EQ(offers("headroom prune --free"), "--free --free-inodes");
  EXPECT_EQ(offers("headroom cache verify --rep"), "--repair");
  EXPECT_EQ(offers("headroom --config s"), "");
}

TEST(Reference, ZshCompletesCommandsAndTheirOptions) {
  const Scratch scratch;
  put(scratch / "functions/_headroom", generated("zsh"));
  put(scratch / ".zshrc",
      "fpath=($ZDOTDIR/functions $fpath)\nautoload compinit && compinit -u -D\n"
      "headroom() { print -r -- $@ >>$ZDOTDIR/typed }\nPS1=ready\n");
  const char* const kTyping = R"(zmodload zsh/zpty
zpty shell zsh -d -i
for line in $'hook job-s\t--wa\t1m' $'--jso\tpru\t--dry\t' '; exit'; do
  zpty -r shell prompt '*ready*'
  zpty -w shell "headroom $line"
done
while zpty -r shell rest; do :; done)";
  run_process({{"zsh", "-f", "-c", kTyping}, {{"ZDOTDIR", scratch.path()}, {"TERM", "vt100"}}});
  EXPECT_EQ(read_file(scratch / "typed"), "hook job-started --wait=1m\n--json prune --dry-run\n\n");
}

}  // namespace
}  // namespace headroom::test
