#include "onnx_lsp/rewrite/attempts.h"

#include "onnx_lsp/model/elements.h"
#include "onnx_lsp/model/references.h"
#include "onnx_lsp/rewrite/errors.h"
#include "onnx_lsp/rewrite/precision/float16.h"
#include "onnx_lsp/rewrite/simplify/simplify.h"
#include "onnx_lsp/runtime/guilty.h"

namespace onnx_lsp {
namespace {

/// Each attempt loads the model, so a search makes as many as read about this many bytes, within these
/// bounds.
constexpr std::uint64_t bytes_searched = UINT64_C(4) << 30;
constexpr std::uint64_t least_attempts = 12;
constexpr std::uint64_t most_attempts = 96;
/// A search fits its result to the inputs that it tries, so it leaves room for the error on others.
constexpr double searched_share = 0.7;
/// The ranges of values are measured on no more sets of inputs than this.
constexpr size_t most_samples = 3;
/// In a search, a node is worth its weights and this many bytes more.
constexpr std::uint64_t node_worth = 1024;

/// A model between two passes.
using Stage = Draft::State;

class Attempts {
 public:
  Attempts(const Snapshot& model, const RewriteRequest& request, const RewriteHost& host, Verifier* verifier)
      : model_(model), request_(request), host_(host), verifier_(verifier) {}

  Attempt run() {
    Stage stage = restructured(request_.skipped);
    Attempt attempt = request_.to_float16 ? halved_whole(stage) : checked(stage);
    if (!attempt.check.fault) return attempt;
    if (!request_.to_float16) return checked(without_guilty_steps(attempt));
    if (const Attempt in_float = checked(stage); in_float.check.fault) {
      stage = without_guilty_steps(in_float);
      attempt = halved_whole(stage);
    }
    return attempt.check.fault ? without_guilty_nodes(stage, std::move(attempt)) : std::move(attempt);
  }

 private:
  [[nodiscard]] std::unique_ptr<Draft> draft_of(const Stage& stage) const {
    return std::make_unique<Draft>(stage.copy(), host_.progress.should_stop);
  }

  [[nodiscard]] int attempts_allowed() const {
    std::uint64_t bytes = 1;
    for_each_tensor(model_.model(), [&](const TensorProto& each, const std::string&) {
      bytes += byte_size(each).value_or(0);
    });
    // The runtime takes about as long to load a node as this many bytes of weights.
    constexpr std::uint64_t bytes_of_a_node = 64 << 10;
    bytes += bytes_of_a_node * model_.index().nodes().size();
    return static_cast<int>(std::clamp(bytes_searched / bytes, least_attempts, most_attempts));
  }

  /// Makes the changes that come before float16.
  [[nodiscard]] Stage restructured(const StepNames& skipped) const {
    if (!request_.simplifies && request_.opset == 0 && !request_.to_float16) return {model_.model().copy()};
    Draft draft({model_.model().copy()}, host_.progress.should_stop);
    if (request_.simplifies) simplify(draft, skipped, request_.run, host_.run);
    if (request_.opset != 0) change_opset(draft, request_.opset);
    // Simplifying trusts the model to be valid. One that is not is refused when it is checked.
    if (request_.opset != 0 && request_.simplifies &&
        !first_error(*analysed(draft.copy().model, host_.progress.should_stop), ""))
      simplify(draft, skipped, request_.run, host_.run);
    if (request_.fuses && !first_error(*analysed(draft.copy().model, host_.progress.should_stop), ""))
      fuse(draft, skipped, request_, host_.run);
    if (request_.to_float16) prepare_for_float16(draft);
    return draft.release();
  }

  [[nodiscard]] Attempt checked(const Stage& stage, double share = 1) const {
    Stage done = stage.copy();
    if (request_.writes_shapes) {
      Draft draft(std::move(done), host_.progress.should_stop);
      write_shapes(draft);
      done = draft.release();
    }
    Attempt attempt{analysed(std::move(done.model), host_.progress.should_stop), std::move(done.changes),
                    std::move(done.notes)};
    attempt.check.fault = first_error(*attempt.result, "the result would not be valid");
    if (!attempt.check.fault && verifier_ != nullptr)
      attempt.check = verifier_->check(*attempt.result, share);
    return attempt;
  }

  /// Throws an attempt's fault, at the node where the values first part from those of the model if none is
  /// named.
  [[noreturn]] void refuse(const Attempt& attempt) const {
    const Refusal& fault = *attempt.check.fault;
    if (!attempt.check.inputs) throw Refusal(fault);
    const RunResults results = host_.run(*attempt.result, *attempt.check.inputs, &model_.model());
    const Finding& first = results.first_difference;
    if (first.node == no_id) throw Refusal(fault);
    throw Refusal(attempt.result->index().nodes()[first.node],
                  fmt::format("{}; {}", fault.what(), first.message));
  }

  [[nodiscard]] Stage without_guilty_steps(const Attempt& failed) const {
    const std::vector<std::string> steps = step_names(request_.fuses);
    const auto names_of = [&](const std::vector<bool>& is_left_out, StepNames names = {}) {
      for (size_t step = 0; step < steps.size(); ++step) {
        if (is_left_out[step]) names.insert(steps[step]);
      }
      return names;
    };
    const auto passes = [&](const std::vector<bool>& is_left_out) {
      try {
        return !checked(restructured(names_of(is_left_out, request_.skipped))).check.fault;
      } catch (const Refusal&) {
        // The new opset may have no way to say a node that is left.
        return false;
      }
    };
    if (!request_.simplifies || !passes(std::vector<bool>(steps.size(), true))) refuse(failed);
    const std::vector<bool> is_left_out =
        find_guilty(std::vector<std::uint64_t>(steps.size(), 1), passes, attempts_allowed());
    const StepNames names = names_of(is_left_out);
    Stage stage = restructured(names_of(is_left_out, request_.skipped));
    stage.notes.push_back(fmt::format("the step{} {} {} left out, since otherwise {}",
                                      names.size() == 1 ? "" : "s", fmt::join(names, ", "),
                                      names.size() == 1 ? "was" : "were", failed.check.fault->what()));
    return stage;
  }

  /// Runs a model with probes, to learn the range of each value.
  [[nodiscard]] RunResults ranges_of(const Stage& stage, const RunRequest& inputs) const {
    return host_.run(*analysed(draft_of(stage)->release().model, host_.progress.should_stop), inputs,
                     nullptr);
  }

  /// Converts all that is not known to need float32.
  Attempt halved_whole(const Stage& stage) {
    samples_.clear();
    const auto draft = draft_of(stage);
    if (host_.run && (!request_.run.inputs.empty() || !request_.run.inputs_path.empty())) {
      const RunResults& samples = samples_.emplace_back(ranges_of(stage, request_.run));
      if (samples.failure) draft->note("your inputs did not run to the end: " + samples.failure.message);
    }
    plan_ = plan_float16(*draft, samples_, host_.progress.should_stop);
    convert_to_float16(*draft, plan_);
    return checked(draft->release());
  }

  [[nodiscard]] Attempt halved(const Stage& stage, const Float16Plan& plan, double share = 1) const {
    const auto draft = draft_of(stage);
    convert_to_float16(*draft, plan);
    return checked(draft->release(), share);
  }

  /// Searches for the part of the plan that gives a right result.
  [[nodiscard]] Float16Plan sound_part(const Stage& stage, Float16Plan plan) const {
    // A fault of the runtime is that of an operator, so the search gets each operator's nodes together.
    std::ranges::stable_sort(plan, {}, [](const HalvedNode& each) {
      return std::tuple(!each.is_weights_only, !each.is_layer, std::string_view(each.op));
    });
    std::vector<std::uint64_t> worths;
    for (const HalvedNode& each : plan) worths.push_back(each.weight_bytes + node_worth);
    const auto without = [&](const std::vector<bool>& is_kept) {
      Float16Plan fewer;
      for (size_t at = 0; at < plan.size(); ++at) {
        if (!is_kept[at]) fewer.push_back(plan[at]);
      }
      return fewer;
    };
    const auto passes = [&](const std::vector<bool>& is_kept) {
      return !halved(stage, without(is_kept), searched_share).check.fault;
    };
    return without(find_guilty(worths, passes, attempts_allowed()));
  }

  Attempt without_guilty_nodes(const Stage& stage, Attempt attempt) {
    const bool is_on_large_inputs = attempt.check.inputs && attempt.check.inputs->spread == Spread::Large;
    const std::string cause =
        fmt::format("{}{}", attempt.check.fault->what(),
                    is_on_large_inputs ? "; if yours are never that large, give some to convert more" : "");
    const auto computing = [&] { return std::ranges::count(plan_, false, &HalvedNode::is_weights_only); };
    const auto planned = computing();
    // One run shows all the values that overflow, where a search would have to find each.
    while (attempt.check.inputs && samples_.size() < most_samples) {
      const size_t before = plan_.size();
      samples_.push_back(ranges_of(stage, *attempt.check.inputs));
      plan_ = plan_float16(*draft_of(stage), samples_, host_.progress.should_stop);
      if (plan_.size() == before) break;
      attempt = halved(stage, plan_);
    }
    if (attempt.check.fault) {
      Float16Plan found = sound_part(stage, plan_);
      attempt = halved(stage, plan_ = without_light_groups(*draft_of(stage), found));
      // Fewer casts may bring out another fault of the runtime.
      if (attempt.check.fault) attempt = halved(stage, plan_ = std::move(found));
    }
    if (attempt.check.fault) refuse(attempt);
    const auto kept = planned - computing();
    attempt.notes.push_back(fmt::format("{} in float32, since otherwise {}",
                                        kept == 0   ? "some weights stay"
                                        : kept == 1 ? "1 more node stays"
                                                    : fmt::format("{} more nodes stay", kept),
                                        cause));
    return attempt;
  }

  const Snapshot& model_;
  const RewriteRequest& request_;
  const RewriteHost& host_;
  Verifier* const verifier_;
  /// Runs of the model before it is converted to float16.
  std::vector<RunResults> samples_;
  Float16Plan plan_;
};

}  // namespace

Attempt best_attempt(const Snapshot& model, const RewriteRequest& request, const RewriteHost& host,
                     Verifier* verifier) {
  Attempt attempt = Attempts(model, request, host, verifier).run();
  if (attempt.check.fault) throw std::move(*attempt.check.fault);
  return attempt;
}

}  // namespace onnx_lsp
