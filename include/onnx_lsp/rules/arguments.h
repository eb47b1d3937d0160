#pragma once

// Treats a node's inputs and attributes alike, as arguments that have roles such as `axes`. So a rule need
// not know which of the two an opset makes an argument, or whether a node spells out its default.

#include "onnx_lsp/rules/rule.h"

namespace onnx_lsp {

/// Whether two names are of one role, as Pad's attribute `value` and its later input `constant_value` are.
bool is_role(std::string_view a, std::string_view b);
/// Lists the inputs and attributes of all the versions of an operator, each once, and on request the outputs.
std::vector<std::string> roles_of(const std::vector<const onnx::OpSchema*>& history, bool with_outputs);
/// Gives the position of the input or output that has a role, or -1.
int position_of(const std::vector<onnx::OpSchema::FormalParameter>& parameters, std::string_view role);
/// Gives the role of an input by its position, in this version of the operator or else in the newest. It is
/// empty if the input is one of any number, or the operator is not known.
std::string_view role_at(const onnx::OpSchema* schema, const onnx::OpSchema* newest, size_t position);

/// Gives what an argument is where a node leaves it out, which is absent if no number says that. `first` and
/// `second` are the facts of the node's first two inputs.
Datum default_of(const onnx::OpSchema& schema, const onnx::OpSchema& newest, std::string_view role,
                 const Facts& first, const Facts& second);

/// An input or an attribute that a node has.
struct NodeArgument {
  std::string_view role;
  /// The position of an input, or -1 for an attribute.
  int position = -1;
  Datum datum;
};

/// Reads the arguments of one node. `newest` is its operator's newest schema, or null.
class NodeArguments {
 public:
  NodeArguments(Subject& subject, const Node& node, const onnx::OpSchema* newest)
      : subject_(subject),
        node_(node),
        newest_(node.schema != nullptr && newest == nullptr ? node.schema : newest) {}

  /// Gives the argument at a position, or of a role if that is not empty. One that is left out is absent.
  [[nodiscard]] Datum find(size_t position, std::string_view role) const;
  [[nodiscard]] Datum default_at(size_t position, std::string_view role) const;
  /// Lists the arguments that a term does not have.
  [[nodiscard]] std::vector<NodeArgument> beyond(const RuleTerm& term) const;
  /// Whether an argument says only what would hold without it.
  [[nodiscard]] bool is_default(const NodeArgument& argument) const;

 private:
  [[nodiscard]] Datum with_rank(Datum datum, std::string_view role) const;

  Subject& subject_;
  const Node& node_;
  const onnx::OpSchema* const newest_;
};

}  // namespace onnx_lsp
