#include "oci/dockerfile_rules.h"

#include <fmt/core.h>

#include <algorithm>
#include <array>
#include <set>

#include "base/json.h"
#include "base/text.h"
#include "base/word_list.h"

namespace headroom {
namespace {

constexpr std::size_t kNone = std::string::npos;

struct Flags {
  std::string_view keyword;
  std::string_view with_value;
  std::string_view switches;
};

constexpr std::array<Flags, 5> kFlags{{
    {"ADD", "checksum chmod chown exclude", "keep-git-dir link unpack"},
    {"COPY", "chmod chown exclude from", "link parents"},
    {"FROM", "after platform", ""},  // The first is Podman's.
    {"HEALTHCHECK", "interval retries start-interval start-period timeout", ""},
    {"RUN", "device mount network security", ""},
}};
constexpr std::string_view kRepeatable = "device exclude mount";

class Checker {
 public:
  Checker(const Dockerfile& file, const Instruction& instruction)
      : file_{file},
        instruction_{instruction},
        keyword_{instruction.keyword},
        words_{instruction.list.value_or(quoted_words(instruction.arguments, file.escape))} {}

  void run() const {
    check_flags();
    if (is_among(keyword_, "ADD CMD COPY ENTRYPOINT RUN SHELL VOLUME")) check_list();
    if (is_among(keyword_, "ARG ENV LABEL")) check_assignments();
    if (is_among(keyword_, "ADD COPY")) check_copy();
    if (keyword_ == "HEALTHCHECK") check_health();
    if (keyword_ == "ONBUILD" && !words_.empty() && is_among(to_lower(words_.front()), "from maintainer onbuild"))
      refuse(words_.front() + " cannot follow ONBUILD", "remove the line");
    if (keyword_ == "SHELL" && (!instruction_.list || words_.empty()))
      refuse("SHELL takes a list in JSON", R"(write it like SHELL ["/bin/bash", "-c"])");
    if (keyword_ == "VOLUME" && (words_.empty() || std::ranges::count(words_, "") > 0))
      refuse("VOLUME has an empty name", "name a folder");
  }

 private:
  [[noreturn]] void refuse(const std::string& cause, std::string remedy) const {
    throw file_.error(instruction_.line, cause, Hint{std::move(remedy)});
  }

  void check_flags() const {
    const auto* listed = std::ranges::find(kFlags, keyword_, &Flags::keyword);
    const Flags known = listed != kFlags.end() ? *listed : Flags{};
    std::set<std::string> seen;
    for (const auto& [name, value] : instruction_.flags) {
      // The experimental frontend gains flags all the time.
      if (!is_among(name, known.with_value) && !is_among(name, known.switches) && !file_.syntax.ends_with("labs")) {
        refuse(fmt::format("{} has no flag --{}", keyword_, name.substr(0, 40)),
               known.keyword.empty()
                   ? "remove it"
                   : "its flags are: " + std::string{trim(fmt::format("{} {}", known.with_value, known.switches))});
      }
      if (!seen.insert(name).second && !is_among(name, kRepeatable))
        refuse("--" + name + " is given twice", "keep one");
      if (is_among(name, known.switches) && !value.empty() && !is_among(to_lower(value), "true false"))
        refuse(fmt::format("--{} is neither true nor false", name), "write it without a value");
      if (is_among(name, known.with_value) && instruction_.bare_flags.contains(name))
        refuse(fmt::format("--{} has no value", name), fmt::format("write --{}=VALUE, without a space", name));
      if (name == "network" && !is_among(value, "default none host"))
        refuse("--network names no mode", "use default, none or host");
    }
  }

  /// Text that is no JSON is a command for the shell, but a JSON list must be one of strings.
  void check_list() const {
    if (instruction_.list || !instruction_.arguments.starts_with('[')) return;
    try {
      Json::parse(instruction_.arguments, "a list");
    } catch (const Error&) {
      return;
    }
    refuse("its list holds something that is no string", "put each word in double quotes");
  }

  void check_assignments() const {
    const std::vector<std::string> words = quoted_words(instruction_.arguments, file_.escape);
    const auto assigns = [](const std::string& word) { return word.find('=') != kNone; };
    if (keyword_ != "ARG" && !assigns(words.front())) {
      if (instruction_.arguments.find_first_of(" \t") != kNone) return;
      refuse(fmt::format("{} {} has no value", keyword_, words.front().substr(0, 40)), "write NAME=VALUE");
    }
    for (const std::string& word : words) {
      if (word.starts_with('=')) refuse(keyword_ + " has a value without a name", "write NAME=VALUE, without spaces");
      if (keyword_ != "ARG" && !assigns(word))
        refuse(fmt::format("\"{}\" is not NAME=VALUE", word.substr(0, 40)), "put a value that has spaces in quotes");
    }
  }

  void check_copy() const {
    if (words_.size() < 2) refuse(keyword_ + " needs a source and a destination", "complete the line");
    if (words_.back().starts_with("<<")) refuse("a heredoc cannot be the destination", "put a path after it");
  }

  void check_health() const {
    const std::string kind = words_.empty() ? "" : to_lower(words_.front());
    if (kind != (words_.size() == 1 ? "none" : "cmd"))
      refuse("HEALTHCHECK takes CMD with a command, or NONE alone", "write it like HEALTHCHECK CMD curl localhost");
  }

  const Dockerfile& file_;
  const Instruction& instruction_;
  const std::string& keyword_;
  std::vector<std::string> words_;
};

}  // namespace

void check_instruction(const Dockerfile& file, const Instruction& instruction) { Checker{file, instruction}.run(); }

}  // namespace headroom
