#pragma once

// Links a model's protobuf messages into a graph of scopes, nodes and values, which every analysis walks.

#include <absl/container/flat_hash_map.h>
#include <absl/container/inlined_vector.h>

#include <cstdint>
#include <deque>
#include <mutex>
#include <optional>
#include <ranges>
#include <string_view>
#include <vector>

#include "onnx_lsp/model/model.h"
#include "onnx_lsp/model/opsets.h"
#include "onnx_lsp/model/source_map.h"

namespace onnx {
class OpSchema;
}

namespace onnx_lsp {

struct Node;
struct Operator;
struct Scope;
struct NodeChange;
struct Splice;

/// An operator as it is at one opset.
struct OperatorVersion {
  /// The schema is null if the operator is not known at that opset.
  const onnx::OpSchema* schema = nullptr;
  /// The record is also null for an operator that only a newer libonnx knows.
  const Operator* record = nullptr;
};

/// Tells an index which operator each node runs.
class OperatorFinder {
 public:
  virtual ~OperatorFinder() = default;
  /// Finds the version of an operator that is in force at `opset`.
  [[nodiscard]] virtual OperatorVersion find(std::string_view domain, const std::string& name,
                                             std::int64_t opset) const = 0;
  /// Finds the newest version whose inputs and attributes the node has, for a text that names no opset.
  [[nodiscard]] virtual OperatorVersion guess(const NodeProto& node) const = 0;
};

/// One use of a value: the node that reads it, and the position among that node's inputs.
struct Use {
  const Node* node;
  int input;
};

/// Where a value comes from. `Result` is a node's output, and `Outside` is a value that node lines with no
/// graph around them use and do not define.
enum class Origin : std::uint8_t { Input, Initializer, Result, Outside };

/// A named value of a scope, with what produces it and all that uses it.
struct Value {
  /// The value's place in `Index::values`, for tables that are kept beside the index.
  size_t id = 0;
  /// The value's place in the tables that outlast a splice, such as those of `Inference`. Unlike `id`, it
  /// never changes.
  size_t row = 0;
  std::string_view name;
  const Scope* scope = nullptr;
  Origin origin = Origin::Result;
  const Node* producer = nullptr;
  /// The value's position among its producer's outputs, or among its scope's inputs.
  int position = 0;
  /// Whether the value's own scope returns it.
  bool is_output = false;
  /// The value's initializer, or null. An input may have one too, as its default.
  const TensorProto* initializer = nullptr;
  const onnx::SparseTensorProto* sparse_initializer = nullptr;
  /// The value's entries among the inputs, the outputs and `value_info`.
  absl::InlinedVector<const onnx::ValueInfoProto*, 1> declarations;
  /// An earlier value of the same name, in this scope or an enclosing one. It is null in a sound model.
  const Value* redefines = nullptr;
  absl::InlinedVector<Use, 2> uses;
  /// Each scope that returns the value, with the position among its outputs. The scope is the value's own, or
  /// one that is nested in that.
  std::vector<std::pair<const Scope*, int>> returns;

  /// Gives the part of the model that defines the value. For a value from outside, that is its first use.
  [[nodiscard]] Part definition() const;
  /// Whether the value has a dense initializer, or is the result of a Constant.
  [[nodiscard]] bool is_constant() const;
};

/// The inputs or the outputs of a node or a scope. An entry is null for an omitted optional value, and for an
/// undefined one.
using Values = absl::InlinedVector<const Value*, 3>;

/// Gives an entry of such a list, or null if the list is shorter.
inline const Value* value_at(const Values& values, size_t position) {
  return position < values.size() ? values[position] : nullptr;
}

/// A node of a scope, with its inputs, outputs and operator resolved.
struct Node {
  /// The node's place in `Index::nodes`, for tables that are kept beside the index.
  size_t id = 0;
  const NodeProto* proto = nullptr;
  const Scope* scope = nullptr;
  /// The node's position among the nodes of its scope.
  int position = 0;
  Values inputs;
  Values outputs;
  /// The subgraphs in the node's attributes.
  std::vector<const Scope*> bodies;
  /// The function of the model that the node calls, or null.
  const Scope* callee = nullptr;
  /// The schema of the known operator that the node runs. It is null for a call, and for an unknown operator.
  const onnx::OpSchema* schema = nullptr;
  /// The record of the known operator that the node runs, or null.
  const Operator* record = nullptr;
  /// The version of the node's domain that its scope imports, if it imports one.
  std::optional<std::int64_t> opset;

  /// Names the node for a message, as in `node 4 'Slice_4'`.
  [[nodiscard]] std::string label() const;
};

/// A graph or a function, with the nodes and values that it defines. One of `graph` and `function` is set.
struct Scope {
  size_t id = 0;
  const GraphProto* graph = nullptr;
  const FunctionProto* function = nullptr;
  /// The node that holds this subgraph. It is null for the main graph and for a function.
  const Node* owner = nullptr;
  /// The attribute of `owner` that holds this subgraph.
  const AttributeProto* attribute = nullptr;
  const Opsets* opsets = nullptr;
  std::vector<const Node*> nodes;
  Values inputs;
  Values outputs;
  /// All the values that the scope defines, in order.
  std::vector<const Value*> values;
  /// The nodes that call this function. A graph has none.
  std::vector<const Node*> callers;
  absl::flat_hash_map<std::string_view, Value*> names;

  [[nodiscard]] const void* proto() const {
    return graph != nullptr ? static_cast<const void*>(graph) : function;
  }
  [[nodiscard]] const Repeated<NodeProto>& node_protos() const {
    return graph != nullptr ? graph->node() : function->node();
  }
  [[nodiscard]] const Repeated<onnx::ValueInfoProto>& value_info() const {
    return graph != nullptr ? graph->value_info() : function->value_info();
  }
  [[nodiscard]] const Scope* parent() const { return owner != nullptr ? owner->scope : nullptr; }
  /// Gives the main graph or the function that this scope is in, which may be the scope itself.
  [[nodiscard]] const Scope& root() const { return owner != nullptr ? parent()->root() : *this; }
  [[nodiscard]] const std::string& name() const {
    return graph != nullptr ? graph->name() : function->name();
  }
  [[nodiscard]] const std::string& output_name(int position) const;
  /// Names the scope within its model, as in `local.Scale` or `2.body/0.then_branch`. The path of the main
  /// graph is empty.
  [[nodiscard]] std::string path() const;
  /// Finds a value by name in this scope, and then in the enclosing ones. Returns null if none has it.
  [[nodiscard]] const Value* find(std::string_view name) const;
};

/// Gives the node of `scope` that is `node`, or holds it in a subgraph. Returns null if there is none.
const Node* ancestor_in(const Scope& scope, const Node* node);
/// Whether `value` is produced before `node` runs.
bool is_ready(const Value& value, const Node& node);

/// Shows a list of pointers as a list of what they point to.
struct Pointee {
  template <class Item>
  const Item& operator()(const Item* item) const {
    return *item;
  }
};
template <class Item>
using Listed = std::ranges::transform_view<std::ranges::ref_view<const std::vector<Item*>>, Pointee>;

/// A model's scopes, with each value's producer and uses. It points into the model.
class Index {
 public:
  /// Indexes a model. Without `operators`, no node gets a schema or a record, which is enough for matching
  /// two models.
  explicit Index(const Model& model, const OperatorFinder* operators = nullptr);
  Index(const Index&) = delete;
  Index& operator=(const Index&) = delete;
  ~Index() = default;

  /// Whether `splice` can make a change. It cannot if a name that comes or goes means something else too.
  [[nodiscard]] bool can_splice(const NodeChange& change) const;
  /// Makes a change in the index and in the model, whose old messages must stay alive. The index is then as
  /// if it were made afresh, but for the rows of values.
  Splice splice(const NodeChange& change, const OperatorFinder* operators);

  [[nodiscard]] const Model& model() const { return model_; }
  [[nodiscard]] const Scope& main() const { return scopes_.front(); }
  [[nodiscard]] const std::deque<Scope>& scopes() const { return scopes_; }
  /// Gives the nodes scope by scope, with those of a subgraph after those of the scope around it.
  [[nodiscard]] Listed<Node> nodes() const { return {std::views::all(nodes_), {}}; }
  /// Gives the values, in the same order of scopes.
  [[nodiscard]] Listed<Value> values() const { return {std::views::all(values_), {}}; }
  [[nodiscard]] size_t row_count() const { return value_store_.size(); }
  /// Gives the values that redefine others, in order.
  [[nodiscard]] const std::vector<const Value*>& redefinitions() const { return redefinitions_; }

  /// Gives the node whose message is `proto`, the owner of a `Part`. Returns null for any other message.
  [[nodiscard]] const Node* node_of(const void* proto) const;
  /// Gives the scope whose graph or function is `proto`. Returns null for any other message.
  [[nodiscard]] const Scope* scope_of(const void* proto) const;
  /// Gives the node that has the attribute `proto`. Returns null for any other message.
  [[nodiscard]] const Node* node_of_attribute(const void* proto) const;
  /// Gives the node that a part belongs to, itself or through an attribute. Returns null if there is none.
  [[nodiscard]] const Node* node_at(const Part& part) const;
  /// Gives the value that a token names, or null if it names none.
  [[nodiscard]] const Value* value_of(const Part& part) const;

 private:
  class Builder;
  class Splicer;

  /// An entry of `value_info` that names no value of its own scope.
  struct LooseDeclaration {
    const Scope* scope;
    const onnx::ValueInfoProto* proto;
  };

  void list_messages(const Node& node) const;

  const Model& model_;
  std::deque<Scope> scopes_;
  /// The stores keep what a splice has removed too, so that no address comes to mean something else.
  std::deque<Node> node_store_;
  std::deque<Value> value_store_;
  std::vector<Node*> nodes_;
  std::vector<Value*> values_;
  std::vector<const Value*> redefinitions_;
  /// The uses and the declarations that a new value of their name would take up.
  absl::flat_hash_map<std::string_view, std::vector<Use>> undefined_uses_;
  absl::flat_hash_map<std::string_view, std::vector<LooseDeclaration>> loose_declarations_;
  absl::flat_hash_map<const void*, const Scope*> scope_by_proto_;
  mutable std::once_flag has_nodes_by_proto_;
  /// Each node, by its own message and by those of its attributes.
  mutable absl::flat_hash_map<const void*, const Node*> node_by_proto_;
  absl::flat_hash_map<const void*, const Value*> value_by_declaration_;
};

}  // namespace onnx_lsp
