#pragma once

// Computes the conditions of rules, and the numbers in their replacements.

#include "onnx_lsp/rules/rule.h"

namespace onnx_lsp {

/// A function that a rule may call, or a sign such as `+`. It has one of `compute` and `inspect`.
struct RuleFunction {
  std::string_view name;
  /// How it is called, and what it gives. Both are empty for a sign.
  std::string_view signature;
  std::string_view summary;
  size_t least = 1;
  size_t most = 1;
  /// Works on numbers, and gets the elements of a constant in its place.
  Datum (*compute)(std::span<const Datum> arguments) = nullptr;
  /// Works on values as they are.
  Datum (*inspect)(Subject& subject, std::span<const Datum> arguments) = nullptr;
};

std::span<const RuleFunction> rule_functions();
/// Returns null if no function has the name.
const RuleFunction* find_rule_function(std::string_view name);

/// What each variable of a rule stands for, by its slot. One that is not bound has nothing.
using Slots = std::vector<std::optional<Datum>>;

/// Computes the terms of one rule.
class Evaluation {
 public:
  explicit Evaluation(Subject& subject) : subject_(subject) {}
  virtual ~Evaluation() = default;

 protected:
  Datum evaluate(const RuleTerm& term);
  /// Gives what a variable stands for.
  virtual Datum look_up(int slot) = 0;
  /// Computes an operator, a choice or a guarded term.
  virtual Datum build(const RuleTerm& term) = 0;

  Subject& subject_;
};

}  // namespace onnx_lsp
