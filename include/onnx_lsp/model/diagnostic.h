#pragma once

#include <cstdint>
#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "onnx_lsp/model/codes.h"
#include "onnx_lsp/model/source_map.h"

namespace onnx_lsp {

struct RewriteRule;

/// Another place that explains a diagnostic.
struct Related {
  Part part;
  std::string message;
  /// The place in the text. If it is set, it is used in place of `part`.
  std::optional<TextRange> range;
};

/// The changes with which a target would take a node that it refuses.
struct Workaround {
  /// It takes the node with the dtype `wide` in the place of `narrow`. Both are 0 if no dtype helps.
  int narrow = 0;
  int wide = 0;
  /// An opset at which it takes the node, or 0.
  int opset = 0;
  /// The name or the file of the target's table, for which a rewrite may repair the node. It is empty if the
  /// runtime itself was asked.
  std::string target;
};

/// A fault in the user's model.
struct Diagnostic {
  Code code;
  std::string message;
  /// The part of the model that is at fault.
  Part part;
  Severity severity = code.severity;
  std::vector<Related> related;
  /// The name or the word that was probably meant, for a fix. It is empty if there is none.
  std::string suggestion;
  Workaround workaround;
  /// The project's rule that has matched, or null.
  std::shared_ptr<const RewriteRule> rule;
  /// The place of a fault in the text itself, such as a syntax error, which has no part.
  std::optional<TextRange> range;
};

Diagnostic syntax_error(TextRange range, std::string message);

}  // namespace onnx_lsp
