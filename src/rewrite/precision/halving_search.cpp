#include "onnx_lsp/rewrite/precision/halving_search.h"

#include "onnx_lsp/rewrite/budget.h"
#include "onnx_lsp/rewrite/errors.h"
#include "onnx_lsp/runtime/guilty.h"
#include "onnx_lsp/runtime/inputs/samples.h"

namespace onnx_lsp {
namespace {

/// A search fits its result to the inputs that it tries, so it leaves room for the error on others.
constexpr double searched_share = 0.7;
/// The ranges of values are measured on no more of the user's samples than this at first, and then on as many
/// of the sets of inputs on which a result is wrong.
constexpr size_t most_range_runs = 3;
/// In a search, a node is worth its weights and this many bytes more.
constexpr std::uint64_t node_worth = 1024;

Float16Plan plan_without(const Float16Plan& plan, const std::vector<bool>& is_kept) {
  Float16Plan fewer;
  for (size_t at = 0; at < plan.size(); ++at) {
    if (!is_kept[at]) fewer.push_back(plan[at]);
  }
  return fewer;
}

size_t count_computing(const Float16Plan& plan) {
  return std::ranges::count(plan, false, &HalvedNode::is_weights_only);
}

bool is_on_large_inputs(const Attempt& attempt) {
  return attempt.check.inputs && attempt.check.inputs->spread == Spread::Large;
}

}  // namespace

/// Runs the model with probes, to learn the range of each value.
const RunResults& HalvingSearch::learn_ranges(const RunRequest& inputs) {
  const auto model = analysed(trying_.draft_of(stage_)->release().model, trying_.host.progress.should_stop);
  return runs_.emplace_back(trying_.host.run(*model, inputs, nullptr));
}

void HalvingSearch::make_plan() {
  const auto draft = trying_.draft_of(stage_);
  plan_ = plan_float16(*draft, trying_.request, runs_, trying_.pins.in(draft->index()),
                       trying_.host.progress.should_stop);
}

Stage HalvingSearch::converted(const Float16Plan& plan) const {
  const auto draft = trying_.draft_of(stage_);
  convert_to_float16(*draft, trying_.request, plan);
  return draft->release();
}

Attempt HalvingSearch::halved(const Float16Plan& plan, double share) const {
  return trying_.checked(converted(plan), share);
}

Attempt HalvingSearch::whole() {
  RunRequest inputs = trying_.request.run;
  const size_t sets = !inputs.samples_path.empty() ? sample_names(trying_.model, inputs).size()
                      : inputs.inputs.empty() && inputs.inputs_path.empty() ? 0
                                                                            : 1;
  const size_t runs = trying_.host.run && has_short_range() ? std::min(sets, most_range_runs) : 0;
  std::string failure;
  for (size_t run = 0; run < runs; ++run) {
    inputs.sample = run * sets / runs;
    if (const RunResults& results = learn_ranges(inputs); results.failure) failure = results.failure.message;
  }
  make_plan();
  Attempt attempt = halved(plan_);
  if (!failure.empty()) attempt.notes.push_back("your inputs did not run to the end: " + failure);
  return attempt;
}

/// Searches for the part of a plan that does not break the model.
Float16Plan HalvingSearch::sound_part(Float16Plan plan) const {
  // A fault of the runtime is that of an operator, so the search gets each operator's nodes together.
  std::ranges::stable_sort(plan, {}, [](const HalvedNode& each) {
    return std::tuple(!each.is_weights_only, !each.is_layer, std::string_view(each.op));
  });
  std::vector<std::uint64_t> worths;
  for (const HalvedNode& each : plan) worths.push_back(each.weight_bytes + node_worth);
  const auto passes = [&](const std::vector<bool>& is_kept) {
    return !halved(plan_without(plan, is_kept), searched_share).check.fault;
  };
  return plan_without(plan, find_guilty(worths, passes, trying_.most_attempts));
}

/// Takes back the parts of the plan that bring the most error for what they save.
Attempt HalvingSearch::within_budget(double allowed_error) {
  const Float16Plan full = plan_;
  const auto error_with_only = [&](size_t begin, size_t end) {
    const auto only = std::span(full).subspan(begin, end - begin);
    return trying_.measured(converted({only.begin(), only.end()}), sets_for_gains);
  };
  const std::vector<double> gains = measure_gains(full.size(), error_with_only, trying_.most_attempts);
  double total = 0;
  for (const HalvedNode& each : full) total += static_cast<double>(each.weight_bytes + node_worth);
  std::vector<Restoration> restorations;
  restorations.reserve(full.size());
  for (size_t at = 0; at < full.size(); ++at)
    restorations.push_back({gains[at], static_cast<double>(full[at].weight_bytes + node_worth) / total});

  std::map<size_t, double> errors;
  const auto error_without = [&](const std::vector<bool>& is_kept) {
    const Float16Plan fewer = plan_without(full, is_kept);
    return errors[count_computing(full) - count_computing(fewer)] =
               trying_.measured(converted(fewer), sets_for_errors);
  };
  BudgetSearch search(std::move(restorations));
  error_without(search.restored());
  search.reach({allowed_error * searched_share, allowed_error * searched_share}, error_without);
  Attempt attempt = halved(plan_ = plan_without(full, search.restored()));
  while (attempt.check.is_only_too_far() && search.go_further())
    attempt = halved(plan_ = plan_without(full, search.restored()));

  const std::vector<bool> is_kept = search.restored();
  error_without(is_kept);
  TradeOff& trade_off = attempt.trade_off.emplace(TradeOff{.budget = allowed_error});
  for (const auto& [kept, error] : errors) {
    if (std::isfinite(error))
      trade_off.points.push_back(
          {kept, error, std::nullopt, kept == count_computing(full) - count_computing(plan_)});
  }
  const auto draft = trying_.draft_of(stage_);
  for (size_t at = 0; at < full.size(); ++at) {
    if (is_kept[at] && !full[at].is_weights_only)
      trade_off.kept.push_back(
          float_node(draft->index().nodes()[full[at].id], reason_of_error(std::sqrt(gains[at]))));
  }
  return attempt;
}

/// No search helps if rounding the inputs and outputs is enough to give a wrong result.
void HalvingSearch::require_sound_interface() const {
  if (const Attempt attempt = halved({}); attempt.check.fault)
    throw Refusal(
        fmt::format("the inputs and outputs need float32: with only those converted, and {}{}",
                    attempt.check.fault->what(),
                    is_on_large_inputs(attempt) ? "; if yours are never that large, give some" : ""));
}

Attempt HalvingSearch::mended(Attempt attempt) {
  if (trying_.request.converts_interface) require_sound_interface();
  const std::string cause = fmt::format(
      "{}{}", attempt.check.fault->what(),
      is_on_large_inputs(attempt) ? "; if yours are never that large, give some to convert more" : "");
  const size_t planned = count_computing(plan_);
  // One run shows all the values that overflow, where a search would have to find each.
  for (size_t run = 0; run < most_range_runs && attempt.check.inputs && has_short_range(); ++run) {
    const size_t before = plan_.size();
    learn_ranges(*attempt.check.inputs);
    make_plan();
    if (plan_.size() == before) break;
    attempt = halved(plan_);
  }
  // Many small errors add up, and each can be measured. A crash or an overflow can only be there or not.
  if (attempt.check.is_only_too_far())
    attempt = within_budget(trying_.verifier->allowed_error(*attempt.result));
  if (attempt.check.fault) {
    Float16Plan found = sound_part(plan_);
    attempt = halved(plan_ = without_light_groups(*trying_.draft_of(stage_), found));
    // Fewer casts may bring out another fault of the runtime.
    if (attempt.check.fault) attempt = halved(plan_ = std::move(found));
  }
  if (attempt.check.fault) trying_.refuse(attempt);
  const size_t kept = planned - count_computing(plan_);
  attempt.notes.push_back(fmt::format("{} in float32, since otherwise {}",
                                      kept == 0   ? "some weights stay"
                                      : kept == 1 ? "1 more node stays"
                                                  : fmt::format("{} more nodes stay", kept),
                                      cause));
  return attempt;
}

}  // namespace onnx_lsp
