#pragma once

// Applies rules to a draft.

#include "onnx_lsp/editing/draft.h"
#include "onnx_lsp/rules/replacement.h"

namespace onnx_lsp {

/// Applies the built-in rules of simplifying to single nodes, until the draft's next commit.
class Identities {
 public:
  /// Takes the rules whose names `is_wanted` accepts.
  Identities(Draft& draft, absl::FunctionRef<bool(std::string_view)> is_wanted);
  /// Returns true if a rule has recorded an edit.
  bool apply(const Node& node);

 private:
  Draft& draft_;
  RulesByOperator rules_;
  Subject subject_;
  Matcher matcher_{subject_};
};

/// One pass of some rules over a model, from its last node to its first. No replacement is searched again.
struct RuleSweep {
  std::vector<const RewriteRule*> rules;
  Vocabularies vocabularies = Vocabularies::Named;
  /// If this is given, it says whether a match may be replaced.
  std::function<bool(const RuleMatch&)> may_replace;
  /// If this is given, it is shown each replacement that is made, while the model is still as it was.
  std::function<void(const RuleMatch&, const Replacement&)> observe;
};
/// Makes a sweep, commits it, and gives the number of replacements that each rule has made.
absl::flat_hash_map<const RewriteRule*, int> sweep_rules(Draft& draft, const RuleSweep& sweep);
/// Says why a rule replaces nothing in a model.
std::string explain_no_replacement(const Draft& draft, const RewriteRule& rule, Vocabularies vocabularies);

/// Records a replacement as changes to a model that is no draft, with Constant nodes for its numbers. The
/// matched nodes that nothing else needs are removed. `fresh` makes a name that no value has from a stem.
void record_replacement(ChangeSet& changes, const RuleMatch& match, const Replacement& replacement,
                        absl::FunctionRef<std::string(const std::string&)> fresh);

}  // namespace onnx_lsp
