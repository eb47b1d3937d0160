#pragma once

// Makes the nodes that take the place of a match, as the model's opset has them.

#include "onnx_lsp/rules/match.h"

namespace onnx_lsp {

/// Which operators a replacement may have, beside those of the standard at the model's opset.
enum class Vocabularies : std::uint8_t {
  Standard,
  /// It may also have those that the standard never has: ONNX Runtime's own, and custom ones.
  Named,
  /// It may also have those that ONNX Runtime takes at an opset before the standard does.
  Runtime,
};

/// The nodes that compute the result of a match in another way. They have no names yet.
struct Replacement {
  /// A value of the model, or else a result of the step with this number. An input that is left out is
  /// neither.
  struct Operand {
    const Value* value = nullptr;
    int step = -1;
    int output = 0;
  };
  struct Step {
    NodeProto proto;
    std::vector<Operand> inputs;
    /// For each result, the value of the model whose place it takes, or null.
    std::vector<const Value*> outputs;
  };

  /// The nodes in order, with a Constant for each number. There are none if `source` is the result.
  std::vector<Step> steps;
  const Value* source = nullptr;
  /// The values of the model that are read.
  std::vector<const Value*> reads;
  /// The values inside the match that a new node gives from now on, as an attention does its cache.
  std::vector<const Value*> taken_over;
  /// The nodes of the match that are not needed for what is read.
  std::vector<const Node*> unneeded;

  /// Names the nodes and their results, with an Identity for a `source`. They keep the module of the node
  /// that they replace. `fresh` makes a name that no value has from a stem.
  [[nodiscard]] Repeated<NodeProto> spell(const RuleMatch& match,
                                          absl::FunctionRef<std::string(const std::string&)> fresh) const;
  /// Whether every node of the match can go, but for those that the replacement reads.
  [[nodiscard]] bool leaves_nothing_behind(const RuleMatch& match) const;
};

/// Makes the replacement for a match. If it cannot be written here, or would have another type or shape,
/// there is none, and `obstacle` says why.
std::optional<Replacement> replacement_for(Subject& subject, const RuleMatch& match,
                                           Vocabularies vocabularies, std::string& obstacle);

}  // namespace onnx_lsp
