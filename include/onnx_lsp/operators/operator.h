#pragma once

// Defines the record that holds all that is known of an operator.

#include <functional>
#include <optional>
#include <vector>

#include "onnx_lsp/operators/macs.h"
#include "onnx_lsp/operators/node_facts.h"
#include "onnx_lsp/operators/signature.h"

namespace onnx_lsp {

/// A step of inference for one node. It throws `Fault` if the node cannot run.
using Rule = std::function<void(NodeFacts& node)>;

/// The kind of work that an operator does, which gives its nodes their colour in a picture.
enum class Family : std::uint8_t {
  Arithmetic,
  Layer,
  Attention,
  Normalization,
  Reduction,
  Activation,
  Quantization,
  Movement
};
constexpr std::array family_names{"arithmetic", "layer",      "attention",    "normalization",
                                  "reduction",  "activation", "quantization", "movement"};

/// A fact about what an operator computes, on which passes and analyses rely.
enum class Trait : std::uint8_t {
  /// Each element of the result comes from the same place in the inputs, which are broadcast.
  Elementwise,
  /// The result is the same in any order of the inputs.
  Commutative,
  /// Each entry of the first input's first axis is computed alone, and that axis is first in each result.
  PerSample,
  /// Each element of the result is a copy of an element of the first input.
  Copying,
  /// The result has all the elements of the first input, in their order, in another shape.
  Reshaping,
  /// The result sums up the first input along the axes that the node names.
  Reducing,
  /// The result depends on the input's shape, and not on its elements.
  Measuring,
  /// The size of the result, and not only its contents, comes from the contents of an input. Such a result is
  /// data, even if all of the inputs are shape values.
  Generating,
  /// The inputs after the first give the coordinates at which the first is sampled.
  Sampling,
  /// The operator draws random numbers, at least in training.
  Random,
  /// A rounding error in an input may give another angle, index, size or decision, or grow near a pole.
  Magnifying,
  /// There is a square, an exponential or a running total inside, which a runtime may keep in float16.
  Accumulating,
  /// A huge or a tiny input gives a result of a usual size, unless float32 overflows too.
  Bounded,
  /// The result's dtype does not follow the input's, so a float16 input needs no Cast.
  TakesAnyFloat,
  /// A runtime fuses the node with its neighbour, which it cannot do once the node is folded or shared.
  FusedByRuntime,
};

/// A set of traits.
class Traits {
 public:
  constexpr Traits(std::initializer_list<Trait> traits = {}) {
    for (const Trait each : traits) bits_ |= bit_of(each);
  }
  [[nodiscard]] constexpr bool contains(Trait trait) const { return (bits_ & bit_of(trait)) != 0; }

 private:
  static constexpr std::uint32_t bit_of(Trait trait) { return 1U << static_cast<unsigned>(trait); }

  std::uint32_t bits_ = 0;
};

/// The words that a string attribute may be, which a schema gives only in prose. Where several of these name
/// one attribute, their words add up.
struct Choices {
  std::string_view attribute;
  /// The allowed words, separated by spaces.
  std::string_view words;
  /// The first version of the operator that takes these words. Words that ONNX Runtime takes at any opset
  /// have 1.
  int first_version = 1;
};

/// Names the first version in a `Choices`.
constexpr int since(int opset) { return opset; }

/// Where a project declares one of its own operators.
struct DeclaredAt {
  fs::path file;
  /// The line and the column of the operator's name, counted from 0.
  std::uint32_t line = 0;
  std::uint32_t column = 0;
};

/// All that is known of an operator, or of several that are alike in everything but their names. A record
/// serves every version of its operator, and its rules ask the node which version it has.
struct Operator {
  /// The names of the operators that the record serves, separated by spaces.
  std::string_view names;
  std::string_view domain;
  /// A record that names no family is of this one.
  Family family = Family::Arithmetic;
  Traits traits;
  /// The schema, for an operator outside the standard. If the standard took the operator in later, this
  /// serves the opsets before that.
  std::optional<OperatorSignature> signature;
  /// Checks what the operator requires of its operands, beyond its schema. It runs before `shape`.
  Rule check;
  /// Gives the outputs their shapes and contents, and any dtype that the schema leaves open.
  Rule shape;
  /// Counts a node's multiply-accumulates. An operator that has no such function does none.
  Dim (*macs)(const NodeShapes& shapes) = nullptr;
  /// Says what a node holds in its attributes, as in `100 trees, 6,400 leaves`. An empty text says nothing.
  std::string (*holdings)(const NodeProto& node) = nullptr;
  std::vector<Choices> choices;
  /// What to use in the place of a deprecated operator.
  std::string_view successor;
  /// Set for an operator that a project declares. Only the types and shapes of its results are known, and
  /// nothing of what it computes.
  std::optional<DeclaredAt> declared_at;
};

using Operators = std::vector<Operator>;

/// Whether a node's operator has a trait. That of a null node, a call or an unknown operator has none.
inline bool has_trait(const Node* node, Trait trait) {
  return node != nullptr && node->record != nullptr && node->record->traits.contains(trait);
}

/// Whether an integer attribute of the operator holds a dtype, as Cast's `to` does.
bool is_dtype_attribute(const onnx::OpSchema& schema, std::string_view attribute);

/// Says how many trees, leaves or words a node holds in its attributes. The text is empty for most nodes.
std::string holdings_of(const Node& node);

/// Whether a node's attribute says only what would hold without it. Exporters write every attribute.
bool is_at_default(const Node& node, const AttributeProto& attribute);

}  // namespace onnx_lsp
