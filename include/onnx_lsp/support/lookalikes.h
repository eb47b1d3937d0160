#pragma once

// Recognises the files that people give in place of a model or of an array.

#include <optional>
#include <string_view>
#include "onnx_lsp/support/error.h"

namespace onnx_lsp {

/// A kind of file, in the words of a message.
struct Lookalike {
  /// What the file is. It follows "the file is".
  std::string_view name;
  /// What to do if a model was meant, and if an input was. Each follows the name, with its own punctuation.
  std::string_view for_model;
  std::string_view for_input;
  Remedy remedy_for_input = Remedy::None;
};

/// `find_lookalike` needs no more of a file than this many bytes.
constexpr size_t lookalike_head_size = 4096;

/// Tells the kind of a file by its first bytes. Returns nothing for a kind that it does not know, and for
/// anything of ONNX's.
std::optional<Lookalike> find_lookalike(std::string_view head);
/// Whether the first bytes of a file are those of a zip archive that PyTorch did not write.
bool is_plain_archive(std::string_view head);

}  // namespace onnx_lsp
