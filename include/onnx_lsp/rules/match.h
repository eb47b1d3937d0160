#pragma once

// Finds the nodes that a pattern stands for.

#include "onnx_lsp/rules/functions.h"

namespace onnx_lsp {

/// One way in which a pattern fits a model.
struct RuleMatch {
  const RewriteRule* rule = nullptr;
  /// The value that the pattern as a whole stands for.
  const Value* result = nullptr;
  /// The nodes, with the result's producer first. A node may be listed more than once.
  std::vector<const Node*> nodes;
  Slots slots;

  [[nodiscard]] const Node& last() const { return *nodes.front(); }
  /// Lists each node once, in the model's order.
  [[nodiscard]] std::vector<const Node*> sorted_nodes() const;
  /// Lists the values that the nodes read and none of them gives, each once.
  [[nodiscard]] std::vector<const Value*> inputs() const;
  /// Lists the variables of the rule's own text that stand for something here, in order.
  [[nodiscard]] std::vector<std::pair<std::string_view, const Datum*>> bindings() const;
  /// Spells the bindings, as in `x = 'conv', axis = 1`.
  [[nodiscard]] std::string bindings_text() const;
  /// Whether only the match's own nodes read the elements of a value.
  [[nodiscard]] bool keeps_inside(const Value& value) const;
};

/// Whether a node gives its first input as it is. A pattern looks through such a node.
bool is_transparent(const Constants& known, const Node* node);

/// Tries patterns on the nodes of one model.
class Matcher final : public Evaluation {
 public:
  using Accept = absl::FunctionRef<bool(const RuleMatch&)>;
  explicit Matcher(Subject& subject) : Evaluation(subject) {}

  /// Offers `accept` each way in which a rule's pattern ends at a node, until it takes one. Throws `Error` if
  /// a user's pattern has too many ways to try.
  bool match(const RewriteRule& rule, const Node& node, Accept accept);
  /// From now on, remembers the furthest that any try has come.
  void keep_nearest_miss() { nearest_ = 0; }
  /// Notes why `accept` does not take a match, which is then the nearest miss.
  void reject(const std::string& reason);
  /// Says where the nearest miss parted from its pattern. The text is empty if no node has the operator.
  [[nodiscard]] const std::string& nearest_miss() const { return miss_; }

 private:
  using Next = absl::FunctionRef<bool()>;
  struct TooCostly {};

  Datum look_up(int slot) override;
  Datum build(const RuleTerm& term) override;
  void count_step();
  bool advance(Next next);
  bool miss(absl::FunctionRef<std::string()> reason);

  bool fit(const RuleTerm& term, const Datum& datum, Next next);
  bool fit_variable(const RuleTerm& term, const Datum& datum, Next next);
  bool fit_all(std::span<const RuleTerm* const> patterns, const Datum& datum, Next next);
  bool fit_conditions(std::span<const RuleTerm::Argument> conditions, Next next);
  bool fit_elements(const RuleTerm& term, const Datum& list, size_t at, Next next);
  bool fit_operator(const RuleTerm& term, const Datum& datum, Next next);
  bool fit_node(const RuleTerm& term, const Node& node, Next next);
  bool fit_arguments(const RuleTerm& term, const Node& node, size_t at, std::uint64_t taken, Next next);

  RuleMatch match_;
  std::int64_t steps_here_ = 0;
  std::int64_t steps_in_all_ = 0;
  int depth_ = 0;
  /// The node whose arguments are being tried.
  const Node* current_ = nullptr;
  /// How many operators, numbers and conditions fit on the way that is being tried, and on the nearest miss.
  int progress_ = 0;
  int nearest_ = INT_MAX;
  std::string miss_;
};

/// Rules by the operators that their matches may end with.
class RulesByOperator {
 public:
  void add(const RewriteRule& rule) {
    for (const std::string_view op : rule.last_operators) rules_[op].push_back(&rule);
  }
  [[nodiscard]] std::span<const RewriteRule* const> at(const Node& node) const {
    const auto found = rules_.find(node.proto->op_type());
    return found != rules_.end() ? std::span(found->second) : std::span<const RewriteRule* const>();
  }

 private:
  absl::flat_hash_map<std::string_view, std::vector<const RewriteRule*>> rules_;
};

struct Matches {
  /// The first way in which the pattern ends at each node, in the model's order. Where the whole pattern is a
  /// choice or a definition, a match that lies inside another is left out, so that a layer is found once.
  std::vector<RuleMatch> all;
  /// If there is no match, this says where the nearest miss parted from the pattern.
  std::string nearest_miss;
};
/// If `obstacle_to` is given, a match counts only where that gives no text, which would say why it does not.
Matches find_matches(Subject& subject, const RewriteRule& rule, const ShouldStop& should_stop = {},
                     const std::function<std::string(const RuleMatch&)>& obstacle_to = {});

}  // namespace onnx_lsp
