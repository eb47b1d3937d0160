#include "cli/fault_command.h"

#include <absl/strings/ascii.h>
#include <absl/strings/str_replace.h>

#include <csignal>
#include <reproc++/reproc.hpp>

#include "onnx_lsp/support/platform.h"
#include "onnx_lsp/support/spelling.h"

namespace onnx_lsp {
namespace {

/// A backslash is no escape, since it parts the folders of a path on Windows.
std::vector<std::string> command_words(const std::string& command) {
  std::vector<std::string> words;
  char open_quote = 0;
  bool is_in_word = false;
  for (const char each : command) {
    if (open_quote == 0 && absl::ascii_isspace(each)) {
      is_in_word = false;
      continue;
    }
    if (!std::exchange(is_in_word, true)) words.emplace_back();
    const bool is_quote = open_quote != 0 ? each == open_quote : each == '"' || each == '\'';
    is_quote ? void(open_quote = open_quote != 0 ? '\0' : each) : words.back().push_back(each);
  }
  if (open_quote != 0) throw Error("the command has a quote that is not closed");
  if (words.empty()) throw Error("the command is empty");
  if (command.find("{}") == std::string::npos) words.emplace_back("{}");
  return words;
}

}  // namespace

FindSymptom failure_of_command(const std::string& command, double time_limit) {
  return [words = command_words(command), time_limit](const Snapshot& model) -> std::optional<Symptom> {
    const StagedModel staged(model.model(), Placing::AsTheyAre, {});
    std::vector<std::string> arguments = words;
    for (std::string& each : arguments) absl::StrReplaceAll({{"{}", staged.path()}}, &each);
    reproc::options options;
    options.redirect.discard = true;
    options.stop = {{reproc::stop::kill, reproc::infinite}};
    reproc::process process;
    if (const std::error_code error = process.start(arguments, options))
      throw Error("cannot start {}: {}", quote(words.front()), words_for(error));
    const auto [status, error] =
        process.wait(time_limit > 0 ? reproc::milliseconds(static_cast<int>(std::min(time_limit * 1000, 1e9)))
                                    : reproc::infinite);
    // Ctrl-C reaches the command too, and this process is then about to end.
    if (!error && (status == 0 || status == signal_status + SIGINT)) return std::nullopt;
    const std::string end = error ? "passes the time limit" : fmt::format("exits with {}", status);
    return Symptom{end, fmt::format("The command {}.", end)};
  };
}

bool fails_on_any_model(const FindSymptom& command) {
  const auto text = std::make_shared<Text>(
      R"(<ir_version: 7, opset_import: ["" : 13]> g (float[1] x) => (float[1] y) { y = Identity (x) })");
  return command(Snapshot(parse_source(text, Format::Text))).has_value();
}

}  // namespace onnx_lsp
