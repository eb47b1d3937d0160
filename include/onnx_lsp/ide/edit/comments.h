#pragma once

// Keeps a user's comments when a piece of ONNX text is spelt anew.

#include <string>
#include <string_view>

namespace onnx_lsp {

/// Gives `new_text` with the comments of `old_text`, which it is to replace, and its line breaks if it has
/// any comment. Each stays before the token that it was before. A comment that has no such place goes on a
/// line above the rest, and `margin` is the indentation of the line that follows it.
std::string with_comments_of(std::string_view old_text, std::string_view new_text, std::string_view margin);

}  // namespace onnx_lsp
