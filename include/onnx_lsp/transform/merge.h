#pragma once

// Merges two edited versions of an ONNX text. It pairs their nodes and tensors, and where both versions have
// changed one of those, it merges that one token by token. A tensor's elements are never mixed.

#include <string>
#include <string_view>

namespace onnx_lsp {

// These three lines enclose the two versions of a conflict, as in Git.
constexpr std::string_view conflict_start = "<<<<<<< your edits";
constexpr std::string_view conflict_middle = "=======";
constexpr std::string_view conflict_end = ">>>>>>> the new model";

struct Merged {
  std::string text;
  /// How many places in the text hold both versions. Each version has all the changes that do not conflict.
  int conflicts = 0;
};

/// Makes the changes from `ancestor` to `ours`, and those from `ancestor` to `theirs`.
Merged merge_texts(std::string_view ancestor, std::string_view ours, std::string_view theirs);
/// Makes only those changes to `ancestor` that both `ours` and `theirs` have.
std::string with_shared_changes(std::string_view ancestor, std::string_view ours, std::string_view theirs);

}  // namespace onnx_lsp
