#pragma once

// Describes what inference knows of a value: its type, its shape and, if it is small, its contents.

#include <functional>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "onnx_lsp/model/protos.h"
#include "onnx_lsp/operators/formulas/dim.h"
#include "onnx_lsp/operators/formulas/real.h"
#include "onnx_lsp/operators/limits.h"

namespace onnx_lsp {

/// The kind of a value's type.
enum class Kind : std::uint8_t { Unknown, Tensor, Sparse, Sequence, Optional, Map, Opaque };

/// What is known of a value. Every claim holds at each input size at which the model runs.
struct Facts {
  Kind kind = Kind::Unknown;
  /// The dtype of a tensor's elements or of a map's keys. It is 0 if it is unknown.
  int dtype = 0;
  /// The size of each axis. There is no shape if the rank is unknown.
  std::optional<Dims> shape;
  /// The elements of a small tensor of integers or booleans (0 and 1), as a flat list, or null. Any element
  /// may be unknown.
  std::shared_ptr<const Dims> contents;
  /// The elements of a small tensor of floats, as a flat list, or null. Any element may be unknown.
  std::shared_ptr<const Reals> reals;
  /// What holds of every item of a sequence, of an optional's content, or of a map's values.
  std::shared_ptr<const Facts> element;
  /// The facts of each item of a sequence, where they are known one by one.
  std::shared_ptr<const std::vector<Facts>> items;
  /// The length of a sequence. For an optional, it is 1 if the optional holds a value and 0 if it does not.
  Dim length;
  /// The node at which the type or the rank became unknown.
  const Node* cause = nullptr;

  static Facts tensor(int dtype, std::optional<Dims> shape = std::nullopt) {
    return {.kind = Kind::Tensor, .dtype = dtype, .shape = std::move(shape)};
  }
  /// Makes the facts of a sequence, an optional or a map that holds `element`.
  static Facts container(Kind kind, Facts element, Dim length = {});
  static Facts sequence(std::vector<Facts> items, Facts element_if_empty);

  /// Whether the value's kind and dtype are known, and those of all that it holds.
  [[nodiscard]] bool has_type() const;
  /// Gives the facts of the tensor at the bottom of any sequences and optionals.
  [[nodiscard]] const Facts& innermost() const { return element ? element->innermost() : *this; }
  [[nodiscard]] Facts without_contents() const;
  /// Copies the facts, with each dimension, element and length replaced by what `replace` gives for it.
  [[nodiscard]] Facts mapped(const std::function<Dim(const Dim&)>& replace) const;
};

/// Gives what holds of a value that may be either `a` or `b`.
Facts join(const Facts& a, const Facts& b);
/// Fills in what `facts` lacks from `other`, where the two agree in kind and rank.
void fill_unknowns(Facts& facts, const Facts& other);
/// Whether two tensors differ in rank, or in a size that each has as a number.
bool shapes_conflict(const Facts& a, const Facts& b);
/// Whether two sets of facts claim the same, whatever caused their unknowns.
bool same_claims(const Facts& a, const Facts& b);

/// Gives the facts that a declared type states. `read` gives the dimension that a name stands for.
Facts facts_of(const onnx::TypeProto& type, const std::function<Dim(const std::string&)>& read);
/// Gives the facts of a tensor. They include its contents if the tensor holds its data and is small.
Facts facts_of(const TensorProto& tensor);
/// Writes facts as an ONNX type. `name` gives the name that stands for a formula.
void write_type(const Facts& facts, onnx::TypeProto& type,
                const std::function<std::string(const Dim&)>& name = &Dim::text);

/// Spells a type and a shape for a person, as in `FLOAT [batch, 4]` or `sequence of INT64 [n]`.
std::string describe(const Facts& facts);
/// Spells a type as operator schemas do, as in `tensor(float)`.
std::string schema_type(const Facts& facts);
/// Spells a tensor's contents, as in `[batch, 4]`, or `3` for a scalar. Returns nothing if no element is
/// known.
std::optional<std::string> contents_text(const Facts& facts);

}  // namespace onnx_lsp
