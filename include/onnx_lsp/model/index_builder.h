#pragma once

#include "onnx_lsp/model/index.h"

namespace onnx_lsp {

/// Fills in an index. A splice takes the same steps for its own nodes.
class Index::Builder {
 public:
  /// The index must have the scopes of the main graph and of the functions.
  Builder(Index& index, const OperatorFinder* operators);

  static Scope& add_scope(Index& index, Scope&& fields);
  /// Indexes all that those scopes hold.
  void build();

  /// Makes a value that has the next row, and is in no list yet.
  Value& make_value(const Scope& scope, std::string_view name, Origin origin);
  /// Resolves a node's inputs, and adds it to the end of their uses.
  void connect_inputs(Node& node);
  /// Finds a node's operator or function, and adds it to the end of the function's callers.
  void bind_operator(Node& node);
  /// Makes a value the output of a scope at a position.
  void connect_output(Scope& scope, int position, Value& value);
  void declare(const Scope& scope, Value* value, const onnx::ValueInfoProto& declaration);

 private:
  /// What an operator's name means under some imports.
  struct Meaning {
    std::optional<std::int64_t> opset;
    OperatorVersion version;
  };

  Value* define(Scope& scope, const std::string& name, Origin origin, int position = 0);
  Value* define_initializer(Scope& scope, const TensorProto& named);
  void define_inputs(Scope& scope);
  void add_node(Scope& scope, const NodeProto& proto);
  void connect_outputs(Scope& scope);
  void index_scope(Scope& scope);
  const Meaning& meaning_of(const Node& node);

  Index& index_;
  const OperatorFinder* operators_;
  /// The nodes as the model spells them, with each before those of its subgraphs.
  std::vector<Node*> connected_;
  absl::flat_hash_map<std::tuple<std::string_view, std::string_view, std::string_view>, Scope*> functions_;
  absl::flat_hash_set<const Opsets*> listed_imports_;
  absl::flat_hash_map<std::pair<const Opsets*, std::string_view>, std::int64_t> imports_;
  absl::flat_hash_map<std::tuple<const Opsets*, std::string_view, std::string_view>, Meaning> meanings_;
};

}  // namespace onnx_lsp
