#pragma once

// Holds what a variable or an expression of a rule stands for: a value, numbers, or an attribute.

#include "onnx_lsp/analysis/constants.h"

namespace onnx_lsp {

struct RuleTerm;

/// A float, or else an integer or a size, which may be a formula or unknown. A truth is 1, 0 or unknown.
struct Number {
  Number() = default;
  Number(Dim size) : whole(std::move(size)) {}  // NOLINT(google-explicit-constructor)
  static Number of_float(double number) {
    Number made;
    made.real = number;
    return made;
  }

  std::optional<double> real;
  Dim whole;

  /// Gives the number as a float, unless it is a formula or unknown.
  [[nodiscard]] std::optional<double> as_float() const;
  /// Gives the number as an integer or a formula, which is unknown for a fraction.
  [[nodiscard]] Dim as_size() const;
};
using NumberList = absl::InlinedVector<Number, 1>;

struct Datum {
  enum class Kind : std::uint8_t {
    /// An input or an attribute that is left out, or a variable of an alternative that was not taken.
    Absent,
    Unknown,
    /// A value of the model, or the result of a node that a replacement adds.
    Tensor,
    Scalar,
    List,
    Word,
    /// An attribute that is no number, list of numbers or string.
    Attribute,
    /// The inputs and attributes of a node that a pattern does not name.
    Rest,
  };

  Kind kind = Kind::Absent;
  /// The model's value. It is null for a result of a replacement, which `result` then numbers.
  const Value* value = nullptr;
  int result = -1;
  const Facts* facts = nullptr;
  NumberList numbers;
  /// The dtype that the numbers were stored in, or 0.
  int dtype = 0;
  /// For axes, the rank that they count in, so that -1 is equal to the last. It is 0 for other numbers.
  int rank = 0;
  std::string_view word;
  const AttributeProto* attribute = nullptr;
  /// For a rest, the node and the term that has matched it.
  const Node* node = nullptr;
  const RuleTerm* term = nullptr;

  static Datum unknown() { return {.kind = Kind::Unknown}; }
  static Datum of(Number number) { return {.kind = Kind::Scalar, .numbers = {std::move(number)}}; }
  static Datum of_truth(std::optional<bool> truth) { return of(truth ? Dim(*truth ? 1 : 0) : Dim()); }
  static Datum of_sizes(const Dims& sizes) {
    return {.kind = Kind::List, .numbers = {sizes.begin(), sizes.end()}};
  }
  static Datum of(const AttributeProto& attribute);

  [[nodiscard]] bool is_absent() const { return kind == Kind::Absent; }
  [[nodiscard]] bool has_numbers() const { return kind == Kind::Scalar || kind == Kind::List; }
  /// Gives the number that all the elements are, if there is one.
  [[nodiscard]] const Number* uniform() const;
  /// Whether a condition holds. There is no answer if that is not known.
  [[nodiscard]] std::optional<bool> truth() const;
  /// Spells the datum as a rule would, or a value by its name.
  [[nodiscard]] std::string text() const;
};

/// Whether two data are the same, where neither is a tensor whose numbers matter. One number is equal to a
/// list of that number, and a float to what it becomes in the other's dtype.
std::optional<bool> are_equal(const Datum& a, const Datum& b);

/// A model as rules see it.
class Subject {
 public:
  /// Unless `reads_weights`, only the small constants that inference follows are known.
  Subject(const Index& index, const Inference& inference, bool reads_weights = true)
      : constants(index, inference), reads_weights_(reads_weights) {}

  /// Gives a value as a datum, which is absent for a null one.
  [[nodiscard]] Datum datum_of(const Value* value) const;
  /// Gives the numbers of a tensor: a list for a short one of rank 1, and a scalar if they are all alike.
  /// They are unknown for any other tensor. A datum that is no tensor is given as it is.
  Datum numbers_of(const Datum& datum);
  /// Whether two data are the same value, or constants of the same shape and elements.
  std::optional<bool> are_same(const Datum& a, const Datum& b);

  const Constants constants;

 private:
  std::optional<double> uniform(const Value& value);

  const bool reads_weights_;
  absl::flat_hash_map<const Value*, std::optional<double>> uniforms_;
};

}  // namespace onnx_lsp
