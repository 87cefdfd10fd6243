#include "oci/dockerfile.h"

#include <fmt/core.h>

#include <algorithm>
#include <array>
#include <cctype>
#include <map>
#include <set>

#include "base/json.h"
#include "base/text.h"
#include "oci/dockerfile_rules.h"
#include "oci/reference.h"

namespace headroom {
namespace {

constexpr Bytes kLargestFile = mib(1);
/// Without its heredocs. Linux passes no longer argument to a shell.
constexpr Bytes kLongestInstruction = kib(128);
constexpr int kMostInstructions = 10'000;

constexpr std::string_view kBlank = " \t\r\f\v";
constexpr std::size_t kNone = std::string_view::npos;
constexpr std::array<std::string_view, 18> kKeywords{
    "ADD",   "ARG",        "CMD",     "COPY", "ENTRYPOINT", "ENV",        "EXPOSE", "FROM",   "HEALTHCHECK",
    "LABEL", "MAINTAINER", "ONBUILD", "RUN",  "SHELL",      "STOPSIGNAL", "USER",   "VOLUME", "WORKDIR"};

std::string to_upper(std::string_view text) {
  std::string upper{text};
  for (char& c : upper) c = static_cast<char>(std::toupper(static_cast<unsigned char>(c)));
  return upper;
}

/// Takes the first word, and the white space after it, off `text`.
std::string_view take_word(std::string_view& text) {
  const std::string_view word = text.substr(0, text.find_first_of(kBlank));
  text = trim(text.substr(word.size()));
  return word;
}

std::string unquoted(std::string_view word) {
  std::string plain;
  char quote = 0;
  for (std::size_t i = 0; i < word.size(); ++i) {
    if (word[i] == '\\' && quote != '\'' && i + 1 < word.size()) {
      plain += word[++i];
    } else if (word[i] == quote || (quote == 0 && (word[i] == '"' || word[i] == '\''))) {
      quote = quote == 0 ? word[i] : '\0';
    } else {
      plain += word[i];
    }
  }
  return plain;
}

std::optional<std::vector<std::string>> as_list(std::string_view arguments) {
  if (!arguments.starts_with('[')) return std::nullopt;
  try {
    return Json::parse(arguments, "a list").strings();
  } catch (const Error&) {
    return std::nullopt;  // Such as `RUN [ -f x ] && …`, which is for the shell.
  }
}

Instruction divide(std::string_view text, int line) {
  Instruction instruction{.keyword = to_upper(take_word(text)), .line = line};
  for (const std::string& word : quoted_words(text, '\\')) {
    if (!text.starts_with("--")) break;
    text = trim(text.substr(word.size()));
    if (word == "--") break;
    const std::string flag = unquoted(std::string_view{word}.substr(2));
    const std::size_t equals = flag.find('=');
    instruction.flags.emplace_back(flag.substr(0, equals), equals == kNone ? "" : flag.substr(equals + 1));
    if (equals == kNone) instruction.bare_flags.insert(flag);
  }
  instruction.arguments = text;
  instruction.list = as_list(text);
  return instruction;
}

std::string_view without_tabs(std::string_view line) {
  return line.substr(std::min(line.size(), line.find_first_not_of('\t')));
}

class Parser {
 public:
  Parser(std::string_view text, Dockerfile& file) : file_{file} {
    while (!text.empty()) {
      lines_.push_back(text.substr(0, text.find('\n')));
      text.remove_prefix(std::min(text.size(), lines_.back().size() + 1));
      last_lines_[{false, lines_.back()}] = last_lines_[{true, without_tabs(lines_.back())}] = lines_.size() - 1;
    }
  }

  void read_directives() {
    const bool has_shebang = !lines_.empty() && lines_.front().starts_with("#!");
    if (has_shebang) ++next_;
    std::set<std::string> seen;
    for (; next_ < lines_.size(); ++next_) {
      const std::string_view line = trim(lines_[next_]);
      const std::size_t equals = line.find('=');
      if (!line.starts_with('#') || equals == kNone) return;
      const std::string key = to_lower(trim(line.substr(1, equals - 1)));
      std::string_view value = trim(line.substr(equals + 1));
      if ((key != "syntax" && key != "escape" && key != "check") || value.empty()) return;
      const int number = static_cast<int>(next_) + 1;
      if (!seen.insert(key).second) throw file_.error(number, "a second " + key + " directive", Hint{"keep one"});
      if (key == "syntax") file_.syntax = take_word(value);
      if (key != "escape" || has_shebang) continue;  // BuildKit looks past a shebang only for the syntax.
      if (value != "\\" && value != "`") {
        throw file_.error(number, fmt::format("\"{}\" cannot be the escape", value), Hint{"use \\ or `"});
      }
      file_.escape = value.front();
    }
  }

  std::optional<Instruction> next_instruction() {
    std::string text;
    int first_line = 0;
    for (bool continues = true; continues && next_ < lines_.size();) {
      std::string_view line = lines_[next_++];
      if (trim(line).empty() || trim(line).starts_with('#')) continue;
      if (first_line == 0) first_line = static_cast<int>(next_);
      const std::size_t last = line.find_last_not_of(kBlank);
      continues = line[last] == file_.escape && (last == 0 || line[last - 1] != file_.escape);
      text += continues ? line.substr(0, last) : line;
    }
    if (text.size() > kLongestInstruction.count) {
      throw file_.error(first_line, "the instruction is longer than the limit of " + to_string(kLongestInstruction),
                        Hint{"move its text to a file, and COPY that"});
    }
    if (++instructions_ > kMostInstructions && first_line != 0) {
      throw file_.error(first_line, fmt::format("there are more instructions than the limit of {}", kMostInstructions),
                        Hint{"divide the build"});
    }
    if (trim(text).empty()) return next_ < lines_.size() ? std::optional{Instruction{}} : std::nullopt;
    Instruction instruction = divide(trim(text), first_line);
    const std::size_t after = next_;
    read_heredocs(instruction);
    // A trigger is read again where it fires, and needs its heredocs there.
    for (std::size_t at = after; at < next_ && instruction.keyword == "ONBUILD"; ++at) {
      instruction.arguments.append("\n").append(lines_[at]);
    }
    return instruction;
  }

 private:
  void read_heredocs(Instruction& instruction) {
    const Instruction inner = instruction.keyword == "ONBUILD" ? divide(instruction.arguments, 0) : instruction;
    if (inner.list || (inner.keyword != "RUN" && inner.keyword != "COPY" && inner.keyword != "ADD")) return;
    const std::vector<std::string> words = quoted_words(inner.arguments, '\\');
    for (std::size_t i = 0; i < words.size(); ++i) {
      std::string_view word = words[i];
      word.remove_prefix(std::min(word.size(), word.find_first_not_of("0123456789")));
      if (!word.starts_with("<<") || word.find('<', 2) != kNone) continue;
      const bool strips_tabs = word.starts_with("<<-");
      word.remove_prefix(strips_tabs ? 3 : 2);
      const bool spaced = word.empty();
      const std::string name = unquoted(spaced && i + 1 < words.size() ? words[i + 1] : word);
      if (std::optional<std::string> body = take_body(name, strips_tabs)) {
        instruction.heredocs.push_back(std::move(*body));
      } else if (!spaced) {  // `1 << 2` is arithmetic.
        throw file_.error(instruction.line, fmt::format("the heredoc {} never ends", name),
                          Hint{fmt::format("end it with a line that holds only {}", name)});
      }
    }
  }

  std::optional<std::string> take_body(const std::string& name, bool strips_tabs) {
    const auto last = last_lines_.find({strips_tabs, name});
    if (name.empty() || last == last_lines_.end() || last->second < next_) return std::nullopt;
    for (std::string body;; body += '\n') {
      const std::string_view line = strips_tabs ? without_tabs(lines_[next_++]) : lines_[next_++];
      if (line == name) return body;
      body += line;
    }
  }

  Dockerfile& file_;
  std::vector<std::string_view> lines_;
  /// Where each text stands last, without and with its tabs stripped, so that no `<<` searches the file in vain.
  std::map<std::pair<bool, std::string_view>, std::size_t> last_lines_;
  std::size_t next_ = 0;
  int instructions_ = 0;
};

Stage begin_stage(const Dockerfile& file, const Instruction& from) {
  std::string_view rest = from.arguments;
  Stage stage{.from = from, .base = std::string{take_word(rest)}};
  if (rest.empty()) return stage;
  const bool named = to_lower(take_word(rest)) == "as";
  stage.name = to_lower(take_word(rest));
  if (!named || stage.name.empty() || !rest.empty()) {
    throw file.error(from.line, "FROM takes one or three arguments", Hint{"write FROM IMAGE or FROM IMAGE AS NAME"});
  }
  if (std::isalpha(static_cast<unsigned char>(stage.name.front())) == 0 ||
      stage.name.find_first_not_of("abcdefghijklmnopqrstuvwxyz0123456789-_.") != kNone) {
    throw file.error(from.line, fmt::format("\"{}\" cannot name a stage", stage.name),
                     Hint{"start with a letter, and use letters, digits, dots, dashes and underscores"});
  }
  return stage;
}

void add(Dockerfile& file, Instruction instruction) {
  const std::string& keyword = instruction.keyword;
  if (std::ranges::count(kKeywords, keyword) == 0) {
    if (keyword.empty() || file.has_custom_syntax()) return;
    throw file.error(instruction.line, fmt::format("{} is not an instruction", keyword.substr(0, 40)),
                     Hint{fmt::format("check its spelling, or end the line before it with {}", file.escape)});
  }
  if (instruction.arguments.empty() && keyword != "CMD" && keyword != "ENTRYPOINT" && keyword != "RUN") {
    throw file.error(instruction.line, keyword + " has no arguments", Hint{"complete the line or remove it"});
  }
  if (!file.has_custom_syntax()) check_instruction(file, instruction);
  if (keyword == "FROM") {
    file.stages.push_back(begin_stage(file, instruction));
  } else if (!file.stages.empty()) {
    file.stages.back().instructions.push_back(std::move(instruction));
  } else if (keyword == "ARG") {
    file.global_args.push_back(std::move(instruction));
  } else {
    throw file.error(instruction.line, keyword + " stands before the first FROM", Hint{"only ARG may stand there"});
  }
}

}  // namespace

std::optional<std::string> Instruction::flag(std::string_view name) const {
  std::optional<std::string> found;
  for (const auto& [key, value] : flags) {
    if (key == name) found = value;
  }
  return found;
}

Dockerfile Dockerfile::parse(std::string_view saved, std::string name) {
  Dockerfile file{.name = std::move(name)};
  if (saved.size() > kLargestFile.count) {
    throw Error{ErrorKind::usage, fmt::format("{} is larger than the limit of {}", file.name, to_string(kLargestFile)),
                Hint{"check that it is a Dockerfile, and move long heredocs to files"}};
  }
  const std::string text = normalize_text(saved);
  Parser parser{text, file};
  parser.read_directives();
  while (std::optional<Instruction> instruction = parser.next_instruction()) add(file, std::move(*instruction));
  if (file.stages.empty()) {
    throw Error{ErrorKind::usage, file.name + " has no FROM", Hint{"name the Dockerfile with --file"}};
  }
  return file;
}

bool Dockerfile::has_custom_syntax() const {
  const std::optional<Reference> frontend = Reference::try_parse(syntax);
  return !syntax.empty() && (!frontend || frontend->repository.find("docker/dockerfile") == kNone);
}

std::string Dockerfile::place(int line) const { return fmt::format("{}, line {}", name, line); }

Error Dockerfile::error(int line, std::string_view cause, Hint hint) const {
  return Error{ErrorKind::usage, fmt::format("{}: {}", place(line), cause), std::move(hint)};
}

std::optional<Instruction> parse_trigger(std::string_view text) {
  Dockerfile file{.name = "an ONBUILD trigger"};
  return Parser{text, file}.next_instruction();
}

std::vector<std::string> quoted_words(std::string_view text, char escape) {
  std::vector<std::string> words(1);
  char quote = 0;
  for (std::size_t i = 0; i < text.size(); ++i) {
    const char c = text[i];
    if (quote == 0 && kBlank.find(c) != kNone) {
      if (!words.back().empty()) words.emplace_back();
      continue;
    }
    words.back() += c;
    if (c == escape && quote != '\'' && i + 1 < text.size()) {
      words.back() += text[++i];
    } else if (c == quote || (quote == 0 && (c == '"' || c == '\''))) {
      quote = quote == 0 ? c : '\0';
    }
  }
  if (words.back().empty()) words.pop_back();
  return words;
}

}  // namespace headroom
