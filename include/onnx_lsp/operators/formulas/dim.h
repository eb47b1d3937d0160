#pragma once

// Does arithmetic on sizes that may be formulas, such as `batch*seq`, and proves how two of them compare.

#include <absl/container/inlined_vector.h>

#include <cstdint>
#include <functional>
#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

namespace onnx_lsp {

struct Node;
struct Sum;

/// A size, or an element of a small integer tensor: an integer, a formula of symbols in one normal form, or
/// unknown. Arithmetic on an unknown gives an unknown, and so do overflow and a formula that grows too large.
class Dim {
 public:
  Dim() = default;
  Dim(std::int64_t value) : value_(value), is_known_(true) {}  // NOLINT(google-explicit-constructor)
  explicit Dim(std::shared_ptr<const Sum> sum) : sum_(std::move(sum)), is_known_(true) {}
  /// Makes an unknown, and records the node at which knowledge was lost.
  static Dim unknown(const Node* cause) {
    Dim dim;
    dim.cause_ = cause;
    return dim;
  }
  /// Makes the unknown that stands for a formula past `largest_formula`.
  static Dim oversized() {
    Dim dim;
    dim.is_oversized_ = true;
    return dim;
  }
  /// Makes a symbol whose value is at least `least`. Symbols of one name are equal.
  static Dim symbol(std::string name, std::int64_t least = 1);

  [[nodiscard]] bool is_known() const { return is_known_; }
  [[nodiscard]] bool is_formula() const { return sum_ != nullptr; }
  [[nodiscard]] bool is_oversized() const { return is_oversized_; }
  [[nodiscard]] std::optional<std::int64_t> integer() const {
    return is_known_ && !sum_ ? std::optional(value_) : std::nullopt;
  }
  /// Gives the node at which this size became unknown. It is null for a known size, or if no node is blamed.
  [[nodiscard]] const Node* cause() const { return cause_; }
  /// Gives the normal form of a formula. It is null for an integer and for an unknown.
  [[nodiscard]] const Sum* sum() const { return sum_.get(); }

  /// Spells the size as a person would write it, and as Python reads it. An unknown is `?`.
  [[nodiscard]] std::string text() const;
  /// Lists the symbols of the formula, each once.
  [[nodiscard]] std::vector<Dim> symbols() const;
  /// Gives the size with each symbol replaced by what `replace` gives for it.
  [[nodiscard]] Dim substitute(const std::function<Dim(const Dim& symbol)>& replace) const;

  /// Whether two sizes are known and have the same normal form.
  friend bool operator==(const Dim& a, const Dim& b);
  [[nodiscard]] size_t hash() const;
  template <class State>
  friend State AbslHashValue(State state, const Dim& dim) {  // NOLINT(readability-identifier-naming)
    return State::combine(std::move(state), dim.hash());
  }

 private:
  std::shared_ptr<const Sum> sum_;
  std::int64_t value_ = 0;
  const Node* cause_ = nullptr;
  bool is_known_ = false;
  bool is_oversized_ = false;
};

using Dims = absl::InlinedVector<Dim, 4>;

Dim operator+(const Dim& a, const Dim& b);
Dim operator-(const Dim& a, const Dim& b);
Dim operator-(const Dim& a);
Dim operator*(const Dim& a, const Dim& b);
/// Divides and rounds down, as Python's `//` does.
Dim floor_div(const Dim& a, const Dim& b);
/// Gives the remainder of `floor_div`, as Python's `%` does.
Dim floor_mod(const Dim& a, const Dim& b);
Dim ceil_div(const Dim& a, const Dim& b);
/// Gives the quotient if `b` divides `a` whatever the symbols are, and otherwise nothing.
std::optional<Dim> exact_div(const Dim& a, const Dim& b);
Dim min(const Dim& a, const Dim& b);
Dim max(const Dim& a, const Dim& b);

/// Whether `a <= b` can be shown to hold for all sizes. False says nothing.
bool at_most(const Dim& a, const Dim& b);
/// Whether `a < b` can be shown to hold for all sizes. False says nothing.
inline bool below(const Dim& a, const Dim& b) { return at_most(a + 1, b); }
/// Whether `a` and `b` can be shown to be equal for all sizes, even in different forms. False says nothing.
inline bool equal(const Dim& a, const Dim& b) { return a == b || (at_most(a, b) && at_most(b, a)); }
/// Whether one of `a` and `b` can be shown to be below the other for all sizes. False says nothing.
inline bool differ(const Dim& a, const Dim& b) { return below(a, b) || below(b, a); }

/// A symbol whose least value has been raised, and the one that it had before.
struct Raise {
  Dim symbol;
  std::int64_t from;
};
/// Records that the model runs only where `dim >= least`, by raising the least value of its one symbol.
std::optional<Raise> assume_at_least(const Dim& dim, std::int64_t least);
/// Measures a size, for choosing between two forms of it. An integer is the simplest, and an unknown the most
/// complex.
int complexity(const Dim& dim);

/// Reads a formula as Python or SymPy prints it. `find` gives each name's symbol, or an unknown.
Dim parse_dim(std::string_view text, const std::function<Dim(std::string_view)>& find);

/// Spells a list of sizes, as in `[batch, 4]`.
std::string dims_text(const Dims& dims, std::string_view separator = ", ");
Dim product(const Dim* begin, const Dim* end);
inline Dim product(const Dims& dims) { return product(dims.begin(), dims.end()); }

}  // namespace onnx_lsp
