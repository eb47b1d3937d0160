#include "onnx_lsp/rewrite/user_rules.h"

#include "onnx_lsp/model/names.h"
#include "onnx_lsp/rewrite/errors.h"
#include "onnx_lsp/rewrite/passes.h"
#include "onnx_lsp/rewrite/repair/repair.h"
#include "onnx_lsp/rewrite/simplify/simplify.h"
#include "onnx_lsp/support/spelling.h"
#include "onnx_lsp/support/suggest.h"

namespace onnx_lsp {
namespace {

/// An exponential of the first of these overflows.
constexpr auto large_numbers = std::to_array<double>({100, -100, 1, 1000, -1000, 0.5, -2});

/// Verifies a rule at the nodes of one match.
class RuleJudge {
 public:
  RuleJudge(RuleTrial& trial, const RewriteRequest& request, const RewriteHost& host)
      : trial_(trial),
        request_(request),
        host_(host),
        pattern_(analysed(std::move(trial.pattern), host.progress.should_stop)),
        replacement_(analysed(std::move(trial.replacement), host.progress.should_stop)) {}

  /// Throws `Refusal` if the rule is wrong. Gives a warning if it only overflows sooner than its pattern.
  std::optional<std::string> run() {
    require_right({.max_error = request_.max_error, .large_scales = trial_.scales});
    // No random number is ever the bound of a comparison, or halfway between two integers.
    if (trial_.is_elementwise && !request_.max_error) require_right({.only_numbers = trial_.numbers});
    const Check large = check({.max_error = std::numeric_limits<float>::max(),
                               .only_numbers = {large_numbers.begin(), large_numbers.end()}});
    if (!large.example || !overflows(*large.example)) return std::nullopt;
    const std::string words = "overflows on large inputs: " + example_text(trial_, *large.example);
    if (request_.verifying == Verifying::Required) refuse(words);
    return fmt::format("the rule {} {}", quote(trial_.rule->title()), words);
  }

 private:
  Check check(RewriteRequest own) {
    own.run = request_.run.without_inputs();
    Verifier verifier(pattern_->model(), *pattern_, {}, std::move(own), host_);
    verifier.keeps_example = true;
    return verifier.check(*replacement_);
  }

  void require_right(RewriteRequest own) {
    const Check found = check(std::move(own));
    if (found.fault)
      refuse(found.example ? "is wrong: " + example_text(trial_, *found.example)
                           : std::string("cannot be used: ") + found.fault->what());
  }

  [[noreturn]] void refuse(const std::string& words) const {
    const Refusal& place = trial_.place;
    Refusal refusal(fmt::format("{}the rule {} {}", place.what(), quote(trial_.rule->title()), words));
    std::tie(refusal.name, refusal.op, refusal.result) = std::tie(place.name, place.op, place.result);
    throw std::move(refusal);
  }

  const RuleTrial& trial_;
  const RewriteRequest& request_;
  const RewriteHost& host_;
  const std::unique_ptr<const Snapshot> pattern_;
  const std::unique_ptr<const Snapshot> replacement_;
};

/// What is known inside a function is true of one call, so a rule cannot go by it if the calls differ.
bool needs_inlining(const Draft& draft, const RewriteRule& rule) {
  if (draft.model().proto().functions().empty()) return false;
  Subject subject(draft.index(), draft.inference());
  return std::ranges::any_of(find_matches(subject, rule).all, [&](const RuleMatch& each) {
    return !subject.constants.holds_at_each_call(*each.last().scope);
  });
}

const NodeProto* custom_node_in(const Replacement& replacement) {
  const auto found = std::ranges::find_if(replacement.steps, [](const Replacement::Step& each) {
    return Registry::built_in()->history(each.proto.domain(), each.proto.op_type()).empty();
  });
  return found != replacement.steps.end() ? &found->proto : nullptr;
}

}  // namespace

void require_known_steps(const RewriteRequest& request) {
  if (request.skipped.empty()) return;
  std::vector<std::string> names = step_names(true);
  std::ranges::move(repair_names(), std::back_inserter(names));
  for (const RuleList* list : {&request.required_rules, &request.rules}) {
    for (const auto& rule : *list) {
      if (!rule->name.empty()) names.emplace_back(rule->name);
    }
  }
  for (const std::string& each : request.skipped) {
    if (std::ranges::count(names, each) > 0) continue;
    Suggestion suggestion(each);
    for (const std::string& name : names) suggestion.consider(name);
    throw Error("no rule is called {}{}", quote(each),
                suggestion.name().empty() ? fmt::format("; they are {}", fmt::join(names, ", "))
                                          : suggestion.question());
  }
}

std::string apply_user_rules(Draft& draft, const Model& original, const RewriteRequest& request,
                             const RewriteHost& host) {
  RuleSweep sweep{.vocabularies = request.is_for_runtime ? Vocabularies::Runtime : Vocabularies::Named};
  for (const RuleList* list : {&request.required_rules, &request.rules}) {
    for (const auto& rule : *list) {
      if (rule->replacement != nullptr && !request.skipped.contains(rule->name))
        sweep.rules.push_back(rule.get());
    }
  }
  if (std::ranges::any_of(sweep.rules,
                          [&](const RewriteRule* each) { return needs_inlining(draft, *each); })) {
    inline_calls(draft);
    draft.note("the functions were inlined, since a rule matches in one whose calls differ");
  }
  RuleTrials trials(draft);
  std::string unverifiable;
  sweep.observe = [&](const RuleMatch& match, const Replacement& replacement) {
    if (const NodeProto* custom = custom_node_in(replacement)) {
      unverifiable = "ONNX Runtime has no operator " + quote(operator_name(*custom));
    } else if (request.verifying != Verifying::Off && host.run_plain) {
      trials.add(match, replacement);
    }
  };
  const auto counts = sweep_rules(draft, sweep);
  for (const RewriteRule* rule : sweep.rules) {
    const bool is_required =
        std::ranges::any_of(request.required_rules, [&](const auto& each) { return each.get() == rule; });
    // Of a file's rules, only one that stands alone is expected to match.
    if (counts.contains(rule) || (!is_required && sweep.rules.size() > 1)) continue;
    Draft before({original.copy()}, host.progress.should_stop);
    if (draft.opset() != before.opset()) change_opset(before, request.opset);
    const std::string reason = fmt::format("the rule {} replaces nothing: {}", quote(rule->title()),
                                           explain_no_replacement(before, *rule, sweep.vocabularies));
    is_required ? throw Refusal(reason) : draft.note(reason);
  }
  absl::flat_hash_set<const RewriteRule*> warned;
  for (RuleTrial& trial : trials.all) {
    if (auto warning = RuleJudge(trial, request, host).run(); warning && warned.insert(trial.rule).second)
      draft.note(std::move(*warning));
  }
  return unverifiable;
}

}  // namespace onnx_lsp
