#pragma once

#include <optional>
#include <string>
#include <string_view>

namespace headroom {

/// All that the BuildKit of Docker 20.10 records of a COPY, an ADD or a WORKDIR.
constexpr std::string_view kUnnamedFileStep = "fileop target";

/// One spelling for a step, whether it comes from a Dockerfile, an image's history or a builder's cache record:
/// "RUN make all", "COPY src /src". Empty where the text names no instruction.
std::string step_text(std::string_view recorded);

/// "RUN", of "RUN make all".
std::string_view keyword_of(std::string_view text);

/// The share of their words that two steps have in common, from 0 to 1.
double similarity(std::string_view a, std::string_view b);

/// What a command is likely to write, judged by the programs that it names.
enum class CommandKind { trivial, other, installs };
CommandKind command_kind(std::string_view text);

/// Whether a command is likely to remove the packages that it has downloaded.
bool cleans_up(std::string_view text);
bool uses_conda(std::string_view text);
bool uses_system_installer(std::string_view text);

/// The word that ties an instruction to one architecture, such as `GOARCH=amd64`, and that architecture.
std::optional<std::pair<std::string, std::string>> fixed_architecture(std::string_view text);

}  // namespace headroom
