#pragma once

// Gives the ready-made steps before and after a network, and changes the settings of any part of a join.

#include "onnx_lsp/rewrite/joining/join.h"

namespace onnx_lsp {

struct ReadyStep {
  std::string_view name;
  std::string_view text;

  /// Gives the first line of the text's comment.
  [[nodiscard]] std::string_view summary() const { return text.substr(2, text.find('\n') - 2); }
  /// Whether the step starts from an image, and so goes before a model.
  [[nodiscard]] bool goes_before() const { return text.find("(uint8[") != std::string_view::npos; }
  [[nodiscard]] JoinPart part() const;
};
std::span<const ReadyStep> ready_steps();
/// Finds a step by its name in any letter case, or gives null.
const ReadyStep* find_step(std::string_view name);
/// Does the same, and throws `Error` if there is none.
const ReadyStep& step_named(std::string_view name);

/// Whether a user's word is this name of a part's value, alone or after the part's name and a slash.
inline bool is_named(std::string_view word, const std::string& part, const std::string& name) {
  return word == name || word == part + "/" + name;
}

/// Lists a step's settings, each with its elements as a user would type them.
NamePairs settings_of(const Model& step);
/// Gives a step the size of the next part's image, and then makes the user's settings. Throws `Error` if one
/// of those names nothing, or cannot be read.
void apply_settings(std::vector<JoinPart>& parts, const NamePairs& settings);

}  // namespace onnx_lsp
