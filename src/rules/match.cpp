// The search backtracks. Each step calls `next` once for each way in which its term fits, until that
// succeeds.

#include "onnx_lsp/rules/match.h"

#include <absl/cleanup/cleanup.h>

#include "onnx_lsp/analysis/node_queries.h"
#include "onnx_lsp/model/names.h"
#include "onnx_lsp/rules/arguments.h"
#include "onnx_lsp/support/spelling.h"

namespace onnx_lsp {
namespace {

/// A pattern may take this many steps at one node. In all, it may take that of a hundred nodes, and a
/// hundredth of it more for each node.
constexpr std::int64_t most_steps_at_a_node = 200'000;
constexpr std::int64_t costly_share = 100;
/// Each term that fits takes room on the stack until the match is whole, and a thread on macOS has 512 KB.
constexpr int deepest_search = 500;
/// A pattern looks through no more nodes in a row than this.
constexpr std::ptrdiff_t most_looked_through = 8;
constexpr size_t most_commuted = 64;
constexpr size_t longest_term_shown = 60;

std::string written(const RuleTerm& term) {
  return "`" + printable(shortened(term.text, longest_term_shown)) + "`";
}

std::string matched_node_text(const Node& node) {
  return fmt::format("{} ({})", node.label(), printable(operator_name(*node.proto)));
}

bool has_operator(const Node* node, const RuleTerm& term) {
  return node != nullptr && node->proto->op_type() == term.op &&
         canonical_domain(node->proto->domain()) == term.domain;
}

}  // namespace

std::vector<const Node*> RuleMatch::sorted_nodes() const {
  std::vector<const Node*> sorted = nodes;
  std::ranges::sort(sorted, {}, &Node::position);
  sorted.erase(std::ranges::unique(sorted).begin(), sorted.end());
  return sorted;
}

std::vector<const Value*> RuleMatch::inputs() const {
  std::vector<const Value*> found;
  for (const Node* node : sorted_nodes()) {
    for (const Value* input : node->inputs) {
      if (input != nullptr &&
          std::ranges::count(nodes, input->producer) + std::ranges::count(found, input) == 0)
        found.push_back(input);
    }
  }
  return found;
}

std::vector<std::pair<std::string_view, const Datum*>> RuleMatch::bindings() const {
  std::vector<std::pair<std::string_view, const Datum*>> found;
  for (const int slot : rule->named) {
    const auto& datum = slots[slot];
    if (datum && !datum->is_absent() && datum->kind != Datum::Kind::Rest)
      found.emplace_back(rule->variables[slot].name, &*datum);
  }
  return found;
}

std::string RuleMatch::bindings_text() const {
  std::string text;
  for (const auto& [name, datum] : bindings())
    fmt::format_to(std::back_inserter(text), "{}{} = {}", text.empty() ? "" : ", ", name, datum->text());
  return text;
}

bool RuleMatch::keeps_inside(const Value& value) const {
  return std::ranges::all_of(value.uses, [&](const Use& use) {
    return has_trait(use.node, Trait::Measuring) || std::ranges::count(nodes, use.node) > 0;
  });
}

bool is_transparent(const Constants& known, const Node* node) {
  if (!is_op(node, "Cast Identity") || input_of(*node, 0) == nullptr) return false;
  const int dtype = known.facts(result_of(*node)).dtype;
  return is_op(node, "Identity") || (dtype != 0 && dtype == known.facts(input_of(*node, 0)).dtype);
}

bool Matcher::match(const RewriteRule& rule, const Node& node, Accept accept) {
  match_.rule = &rule;
  if (match_.slots.size() < rule.variables.size()) match_.slots.resize(rule.variables.size());
  steps_here_ = 0;
  steps_in_all_ -= most_steps_at_a_node / costly_share;
  try {
    return std::ranges::any_of(node.outputs, [&](const Value* result) {
      match_.result = result;
      return result != nullptr &&
             fit(*rule.pattern, subject_.datum_of(result), [&] { return accept(match_); });
    });
  } catch (const TooCostly&) {
    if (rule.is_built_in) return false;
    throw Error(
        "the pattern of {} has too many ways to fit at {}; give it fewer alternatives, or fewer operands "
        "that commute",
        quote(rule.title()), matched_node_text(node));
  }
}

void Matcher::count_step() {
  if (++steps_here_ > most_steps_at_a_node || ++steps_in_all_ > most_steps_at_a_node * costly_share ||
      depth_ > deepest_search)
    throw TooCostly();
}

bool Matcher::advance(Next next) {
  ++progress_;
  const absl::Cleanup go_back = [&] { --progress_; };
  return next();
}

bool Matcher::miss(absl::FunctionRef<std::string()> reason) {
  if (progress_ <= nearest_) return false;
  nearest_ = progress_;
  const std::string scope = match_.last().scope->path();
  miss_ = fmt::format("the nearest miss ends at {}{}, where {}", matched_node_text(match_.last()),
                      scope.empty() ? "" : " in " + printable(scope), reason());
  return false;
}

void Matcher::reject(const std::string& reason) {
  advance([&] { return miss([&] { return "the pattern fits, but " + reason; }); });
}

Datum Matcher::look_up(int slot) {
  ++depth_;
  const absl::Cleanup leave = [&] { --depth_; };
  count_step();
  const RuleTerm* formula = match_.rule->variables[slot].formula;
  return match_.slots[slot] ? *match_.slots[slot] : formula != nullptr ? evaluate(*formula) : Datum();
}

/// In a condition, a choice is its first alternative that stands for anything.
Datum Matcher::build(const RuleTerm& term) {
  if (term.kind == RuleTerm::Kind::Operator) return {};
  const bool is_guarded = term.kind == RuleTerm::Kind::Guarded;
  for (const auto& each : std::span(term.arguments).subspan(is_guarded ? 1 : 0)) {
    Datum datum = evaluate(*each.term);
    if (is_guarded ? datum.truth() != true : !datum.is_absent()) return is_guarded ? Datum() : datum;
  }
  return is_guarded ? evaluate(*term.arguments.front().term) : Datum();
}

bool Matcher::fit(const RuleTerm& term, const Datum& datum, Next next) {
  ++depth_;
  const absl::Cleanup leave = [&] { --depth_; };
  count_step();
  const auto differs = [&](const Datum& found) {
    return miss([&] {
      return fmt::format("{} has {} in the place of {}", matched_node_text(*current_),
                         (found.has_numbers() ? found : datum).text(), written(term));
    });
  };
  switch (term.kind) {
    case RuleTerm::Kind::Anything: return next();
    case RuleTerm::Kind::Variable: return fit_variable(term, datum, next);
    case RuleTerm::Kind::Operator: return fit_operator(term, datum, next);
    case RuleTerm::Kind::Choice:
      return std::ranges::any_of(term.arguments,
                                 [&](const auto& each) { return fit(*each.term, datum, next); });
    case RuleTerm::Kind::Guarded:
      return fit(*term.arguments.front().term, datum,
                 [&] { return fit_conditions(std::span(term.arguments).subspan(1), next); });
    case RuleTerm::Kind::List: {
      const Datum list = subject_.numbers_of(datum);
      const bool is_as_long = list.kind == Datum::Kind::List && list.numbers.size() == term.arguments.size();
      return is_as_long ? fit_elements(term, list, 0, next) : differs(list);
    }
    default: {
      const Datum wanted = evaluate(term);
      const Datum found = subject_.numbers_of(datum);
      // A tensor of several axes is read as one number if its elements are alike, and is still no list.
      const bool is_list = datum.kind != Datum::Kind::Tensor || found.kind == Datum::Kind::List;
      const bool fits = (wanted.kind != Datum::Kind::List || is_list || wanted.numbers.size() == 1) &&
                        subject_.are_same(datum, wanted) == true;
      return fits ? advance(next) : differs(found);
    }
  }
}

bool Matcher::fit_variable(const RuleTerm& term, const Datum& datum, Next next) {
  std::optional<Datum>& slot = match_.slots[term.slot];
  if (slot) {
    return subject_.are_same(*slot, datum) == true ? advance(next) : miss([&] {
      return fmt::format("{} would be both {} and {}", written(term), slot->text(), datum.text());
    });
  }
  slot = datum;
  const absl::Cleanup unbind = [&] { slot.reset(); };
  return fit_all(match_.rule->variables[term.slot].patterns, datum, next);
}

bool Matcher::fit_all(std::span<const RuleTerm* const> patterns, const Datum& datum, Next next) {
  if (patterns.size() <= 1) return patterns.empty() ? next() : fit(*patterns.front(), datum, next);
  return fit(*patterns.front(), datum, [&] { return fit_all(patterns.subspan(1), datum, next); });
}

bool Matcher::fit_conditions(std::span<const RuleTerm::Argument> conditions, Next next) {
  if (conditions.empty()) return next();
  const RuleTerm& condition = *conditions.front().term;
  const auto rest = [&] { return fit_conditions(conditions.subspan(1), next); };
  if (condition.kind == RuleTerm::Kind::Gives)
    return fit(*condition.arguments[0].term, evaluate(*condition.arguments[1].term), rest);
  ++depth_;
  const absl::Cleanup leave = [&] { --depth_; };
  count_step();
  const auto truth = evaluate(condition).truth();
  return truth == true ? advance(rest) : miss([&] {
    return fmt::format("{} {}", written(condition), truth ? "does not hold" : "is not known to hold");
  });
}

bool Matcher::fit_elements(const RuleTerm& term, const Datum& list, size_t at, Next next) {
  if (at == list.numbers.size()) return next();
  return fit(
      *term.arguments[at].term,
      {.kind = Datum::Kind::Scalar, .numbers = {list.numbers[at]}, .dtype = list.dtype, .rank = list.rank},
      [&] { return fit_elements(term, list, at + 1, next); });
}

bool Matcher::fit_operator(const RuleTerm& term, const Datum& datum, Next next) {
  const Node* node = datum.value != nullptr ? datum.value->producer : nullptr;
  const bool is_last = match_.nodes.empty();
  const bool is_here = node != nullptr && (is_last || node->scope == match_.last().scope);
  const bool is_wanted = is_here && has_operator(node, term) && datum.value->position == term.output;
  const auto passes_on = [&](const Node* each) { return is_transparent(subject_.constants, each); };
  const auto may_look_through = [&] {
    return passes_on(node) &&
           std::find_if_not(match_.nodes.rbegin(), match_.nodes.rend(), passes_on) - match_.nodes.rbegin() <
               most_looked_through;
  };
  if (!is_wanted && (is_last || !is_here || !may_look_through())) {
    return !is_last && miss([&] {
      return fmt::format("{} {}, and the pattern has {}", datum.text(),
                         node != nullptr ? "comes from " + matched_node_text(*node) : "comes from no node",
                         written(term));
    });
  }
  match_.nodes.push_back(node);
  const absl::Cleanup forget = [&] { match_.nodes.pop_back(); };
  if (!is_wanted) return fit(term, subject_.datum_of(node->inputs.front()), next);
  return advance([&] { return fit_node(term, *node, next); });
}

bool Matcher::fit_node(const RuleTerm& term, const Node& node, Next next) {
  const auto unnamed = [&] {
    if (term.has_rest) {
      return term.slot < 0 ? next()
                           : fit_variable({.text = "...", .slot = term.slot},
                                          {.kind = Datum::Kind::Rest, .node = &node, .term = &term}, next);
    }
    const NodeArguments arguments(subject_, node, term.newest);
    auto others = arguments.beyond(term);
    std::erase_if(others, [&](const NodeArgument& each) { return arguments.is_default(each); });
    return others.empty() ? next() : miss([&] {
      const NodeArgument& first = others.front();
      const Datum numbers = subject_.numbers_of(first.datum);
      return fmt::format("{} also has {}{}{}; name that in the pattern, or end its arguments with ...",
                         matched_node_text(node), printable(first.role), first.role.empty() ? "" : "=",
                         (numbers.has_numbers() ? numbers : first.datum).text());
    });
  };
  return fit_arguments(term, node, 0, 0, unnamed);
}

/// `taken` flags the operands of a commutative node that earlier arguments have.
bool Matcher::fit_arguments(const RuleTerm& term, const Node& node, size_t at, std::uint64_t taken,
                            Next next) {
  if (at == term.arguments.size()) return next();
  const RuleTerm::Argument& argument = term.arguments[at];
  const auto fit_as = [&](const Datum& datum, std::uint64_t now_taken) {
    current_ = &node;
    return fit(*argument.term, datum, [&] { return fit_arguments(term, node, at + 1, now_taken, next); });
  };
  // A named rest is the operands after these, so these keep their places.
  if (has_trait(&node, Trait::Commutative) && argument.name.empty() && at < node.inputs.size() &&
      node.inputs.size() <= most_commuted && term.slot < 0) {
    for (size_t input = 0; input < node.inputs.size(); ++input) {
      const std::uint64_t bit = UINT64_C(1) << input;
      if ((taken & bit) == 0 && fit_as(subject_.datum_of(node.inputs[input]), taken | bit)) return true;
    }
    return false;
  }
  const NodeArguments arguments(subject_, node, term.newest);
  const Datum given = arguments.find(at, argument.name);
  if (!given.is_absent()) return fit_as(given, taken);
  if (argument.name.empty() && argument.is_optional)
    return argument.term->kind == RuleTerm::Kind::Variable ? fit_as({}, taken)
                                                           : fit_arguments(term, node, at + 1, taken, next);
  if (argument.name.empty() && argument.term->kind == RuleTerm::Kind::Variable)
    return miss([&] {
      return fmt::format("{} has no input for {}", matched_node_text(node), written(*argument.term));
    });
  return fit_as(arguments.default_at(at, argument.name), taken);
}

Matches find_matches(Subject& subject, const RewriteRule& rule, const ShouldStop& should_stop,
                     const std::function<std::string(const RuleMatch&)>& obstacle_to) {
  Matcher matcher(subject);
  matcher.keep_nearest_miss();
  Matches found;
  const auto nodes = subject.constants.index().nodes();
  // This is the number of the last match that each node is in, by node id.
  std::vector<size_t> last_holders(nodes.size());
  const auto take = [&](const RuleMatch& match) {
    if (const std::string obstacle = obstacle_to ? obstacle_to(match) : ""; !obstacle.empty()) {
      matcher.reject(obstacle);
      return false;
    }
    for (const Node* each : match.nodes) last_holders[each->id] = found.all.size();
    found.all.push_back(match);
    return true;
  };
  for (const Node& node : nodes) {
    if (!rule.may_end_with(node)) continue;
    if (should_stop && should_stop()) throw Cancelled();
    matcher.match(rule, node, take);
  }
  if (found.all.empty())
    found.nearest_miss = matcher.nearest_miss().empty() ? fmt::format("the model has no {} node to end it",
                                                                      fmt::join(rule.last_operators, " or "))
                                                        : matcher.nearest_miss();
  if (rule.variables.front().patterns.front()->kind == RuleTerm::Kind::Operator) return found;
  for (RuleMatch& match : found.all) {
    const RuleMatch& holder = found.all[last_holders[match.last().id]];
    const auto is_held = [&](const Node* each) {
      return std::ranges::count(holder.nodes, each) > 0 || is_transparent(subject.constants, each);
    };
    if (&holder != &match && std::ranges::all_of(match.nodes, is_held)) match.result = nullptr;
  }
  std::erase_if(found.all, [](const RuleMatch& each) { return each.result == nullptr; });
  return found;
}

}  // namespace onnx_lsp
