#pragma once

// Computes sizes from their formulas and the shapes of the tensors at hand.

#include "onnx_lsp/editing/nodes.h"

namespace onnx_lsp {

struct Atom;

/// Writes the nodes that give a list of sizes. What it has written once, it uses again, so it must be taken
/// through a scope in order.
class SizeWriter {
 public:
  /// With `is_trial`, the nodes are only counted.
  SizeWriter(Draft& draft, bool is_trial) : draft_(draft), is_trial_(is_trial) {}

  /// Makes a tensor's shape available from here on.
  void offer(const Value& value);
  /// Writes a value's sizes before its producer, and gives their name. The name is empty if they cannot be
  /// had.
  std::string write(const Value& value);
  /// Writes a list of sizes before a node, and gives its name. The name is empty if it cannot be had.
  std::string write(const Node& place, const Dims& sizes);

  [[nodiscard]] int count() const { return count_; }

 private:
  /// Some sizes that follow one another in a tensor's shape.
  struct Run {
    const Value* source = nullptr;
    std::int64_t start = 0;
    std::int64_t length = 0;
  };

  [[nodiscard]] const Dims& shape_of(const Value& value) const { return draft_.facts(&value).shape.value(); }
  std::string add(const std::string& op, const Names& inputs,
                  const std::vector<AttributeProto>& attributes = {});
  std::string constant(const Integers& numbers, bool is_scalar = false);
  /// Finds the longest run that the wanted sizes start with at `from`. A whole shape wins a tie.
  [[nodiscard]] Run longest_run(const Dims& wanted, size_t from) const;
  std::string whole_shape(const Value& source);
  std::string part_of_shape(const Run& run);
  std::string list(const Dims& sizes);
  std::string joined(const Dims& sizes);
  std::string formula(const Dim& size);
  std::string of_atom(const Atom& atom);

  Draft& draft_;
  const bool is_trial_;
  const Node* place_ = nullptr;
  int count_ = 0;
  absl::flat_hash_map<Dim, std::vector<const Value*>> sources_;
  absl::flat_hash_map<const Value*, std::string> shapes_;
  absl::flat_hash_map<Dims, std::string> lists_;
  absl::flat_hash_map<Dim, std::string> scalars_;
};

}  // namespace onnx_lsp
