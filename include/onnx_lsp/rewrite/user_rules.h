#pragma once

// Applies a user's rules, and verifies each at the nodes that it matches.

#include "onnx_lsp/editing/replacing.h"
#include "onnx_lsp/rewrite/verify.h"

namespace onnx_lsp {

/// A replacement is often right where its pattern overflows, as a LogSoftmax is. So the large inputs on which
/// a rule is tried have this deviation, at which an exponential still fits a float.
constexpr double moderate_scale = 10;

/// Throws `Error` if the request skips a name that no step or rule has.
void require_known_steps(const RewriteRequest& request);

/// Makes one sweep with the request's rules over a draft of `original`. Throws `Refusal` if one is wrong, or
/// if one that is required replaces nothing. The result says why the model can no longer be run, and is empty
/// if it can.
std::string apply_user_rules(Draft& draft, const Model& original, const RewriteRequest& request,
                             const RewriteHost& host);

/// The nodes of one match as a model of their own, beside the same with the replacement in it.
struct RuleTrial {
  const RewriteRule* rule;
  /// A refusal that names the match's last node, to which a reason is to be added.
  Refusal place;
  Model pattern;
  Model replacement;
  /// The rule's name for each input that a variable stands for.
  absl::flat_hash_map<std::string, std::string> variables;
  /// The magnitudes of the numbers in the two, around which the inputs should lie.
  std::vector<double> scales;
  /// The numbers in the two, and others at which a node may round or compare either way.
  std::vector<double> numbers;
  /// Whether each element of the result comes from one element of each input.
  bool is_elementwise = false;
};

/// Makes trials of the matches that it is shown, one for each kind: two are of a kind if they differ only in
/// their weights and in the sizes of their axes.
class RuleTrials {
 public:
  explicit RuleTrials(Draft& draft) : draft_(draft) {}
  void add(const RuleMatch& match, const Replacement& replacement);

  std::vector<RuleTrial> all;

 private:
  [[nodiscard]] std::string kind_of(const RuleMatch& match) const;
  bool declare(const Value& value, RuleTrial& trial) const;

  Draft& draft_;
  /// The facts by the inputs' own names for their sizes, and a valid number for each of those.
  std::optional<Inference> inference_;
  Bindings sizes_;
  absl::flat_hash_map<const RewriteRule*, absl::flat_hash_set<std::string>> kinds_;
};

/// Whether a replacement gives an infinity or a NaN where its pattern gives a number.
bool overflows(const Counterexample& example);
/// Words the inputs on which a rule is wrong, and what the two sides give for them.
std::string example_text(const RuleTrial& trial, const Counterexample& example);

}  // namespace onnx_lsp
