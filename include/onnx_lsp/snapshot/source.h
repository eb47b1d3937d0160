#pragma once

// Reads a model from a file or a text in any format, and analyses nothing.

#include <optional>

#include "onnx_lsp/support/file.h"
#include "onnx_lsp/syntax/lower.h"

namespace onnx_lsp {

class RuleSet;

/// A model as it was read, before anything is inferred.
struct Source : Lowered {
  Format format = Format::Binary;
  /// The text that was parsed. It is null for a binary, textproto or JSON.
  std::shared_ptr<const Text> text;
  /// Whether the text is a log with a prefix on each line, which was read as if it had none.
  bool has_line_prefixes = false;
  /// Whether the file has the name of a binary, and holds text.
  bool is_misnamed = false;
  /// A view leaves out the nodes that would take it past this size.
  size_t longest_view = SIZE_MAX;
  /// Whether the model is shown in the compact view, and not in the display view.
  bool is_compact = false;
  /// The rules, if the text has those in the place of a model.
  std::shared_ptr<const RuleSet> rules;
};

/// Makes the source of a model that is in memory.
inline Source source_of(Model model) {
  Source source;
  source.model = std::move(model);
  return source;
}

/// Opens a file or a pipe for reading. The path `-` means standard input.
Bytes open_bytes(const fs::path& path);
/// Reads all the bytes of a text. Throws `Error`, having read none, if the text is over the limit.
std::string_view read_text(Bytes& bytes);
/// Whether a file starts as a binary does, and not as a text.
bool holds_binary(Bytes& bytes);

/// Reads a file in any format; `-` is standard input. `base` is where the model that a text was made from
/// is now, if it has moved. Throws `Error` if the file holds no model.
Source read_source(const fs::path& path, const fs::path& base = {});

/// How a parse can be stopped, and what it may reuse from earlier versions of its text.
struct ParseOptions {
  ShouldStop should_stop;
  /// If this is given, it gets the syntax tree.
  Tree* tree = nullptr;
  /// The lines that are kept from an earlier version, which a long text does not parse again.
  KeptLines* kept = nullptr;
};

/// Parses a text in the dialect that its content shows, or else in `fallback`.
Source parse_source(std::shared_ptr<const Text> text, Format fallback, const ParseOptions& options = {});

/// Throws `Error` with the first of a source's syntax errors, if it has any.
void require_syntax(const Source& source);

}  // namespace onnx_lsp
