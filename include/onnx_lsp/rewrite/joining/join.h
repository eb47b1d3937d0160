#pragma once

// Makes one model of several, each of which feeds the next.

#include "onnx_lsp/rewrite/rewrite.h"

namespace onnx_lsp {

struct JoinPart {
  /// It names the part in messages, and becomes its module.
  std::string name;
  Model model;
  /// Whether the part is one of the ready-made steps, which are fitted to their neighbours.
  bool is_step = false;
};

struct JoinRequest {
  /// Each has an output and the input that it feeds. A name may start with that of its part and a slash.
  NamePairs connections;
  /// Each has the name of a text's constant or of an input, and a literal or a file's path.
  NamePairs settings;
  /// Only its opset, its placing and what concerns verification count.
  RewriteRequest result;
};

/// Throws `Refusal` if the parts do not fit together, or the result does not give what they give in turn.
Rewritten join(std::vector<JoinPart> parts, const JoinRequest& request, const RewriteHost& host);

}  // namespace onnx_lsp
