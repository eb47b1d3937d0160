#pragma once

// Explains the value, operator, function or attribute under the cursor, in Markdown.

#include <functional>
#include <optional>
#include <string>
#include <vector>

#include "onnx_lsp/snapshot/snapshot.h"

namespace onnx_lsp {

class LastRun;

struct Hover {
  TextRange range;
  std::string markdown;
};

/// A function that gives the address of a place in the document, for a Markdown link.
using LinkTo = std::function<std::string(TextOffset)>;

/// How a hover links to places in its own document, and to lines of the Python that made the model.
struct Links {
  LinkTo to_offset;
  /// Gives the address of a place in the display view of the model whose compact view the document is.
  std::function<std::string(Position)> to_display;
  std::function<std::string(const fs::path& file, int line)> to_line;
  /// The folders of the workspace. A hover links only to files that are inside one of them.
  std::span<const fs::path> workspace;
};

/// Explains what is under the cursor. With `run`, a value's hover also says what it was in that run.
std::optional<Hover> hover(const Snapshot& snapshot, TextOffset cursor, const Links& links,
                           const ShouldStop& should_stop = {}, const LastRun* run = nullptr);

// The functions below write the parts of a hover, each as paragraphs of Markdown.

using Paragraphs = std::vector<std::string>;
Paragraphs explain_value(const Snapshot& snapshot, const Value& value, const Links& links,
                         const ShouldStop& should_stop);
/// Links to a node, with its number, name and operator. One that has no line in a compact view is linked in
/// the display view.
std::string link_to_node(const Snapshot& snapshot, const Node& node, const Links& links);
/// Lists what the model requires of any of these symbols, each with the node that needs it.
Paragraphs explain_requirements(const Snapshot& snapshot, const std::vector<std::string>& symbols,
                                const Links& links);
/// Explains the symbol that is under the cursor in a type, if there is one.
std::optional<std::pair<TextRange, Paragraphs>> explain_symbol(const Snapshot& snapshot, TextOffset cursor,
                                                               const Links& links);
/// Describes the module and the lines of Python that the exporter recorded for a node.
Paragraphs explain_origin(const Snapshot& snapshot, const Node& node, const Links& links);
Paragraphs explain_operator(const onnx::OpSchema& schema);
/// Names each input of an operator, marking one that is optional as in `axes?`, or variadic as in `inputs…`.
std::vector<std::string> input_names(const onnx::OpSchema& schema);
/// Spells an operator's signature, as in `Slice (data, starts, ends, axes?, steps?) => (output)`.
std::string signature_text(const onnx::OpSchema& schema);

}  // namespace onnx_lsp
