#include "onnx_lsp/rewrite/attempts.h"

#include "onnx_lsp/rewrite/errors.h"
#include "onnx_lsp/rewrite/precision/float32.h"
#include "onnx_lsp/rewrite/precision/halving_search.h"
#include "onnx_lsp/rewrite/quantize/quantize.h"
#include "onnx_lsp/rewrite/repair/repair.h"
#include "onnx_lsp/rewrite/simplify/simplify.h"
#include "onnx_lsp/runtime/guilty.h"

namespace onnx_lsp {
namespace {

class Attempts {
 public:
  explicit Attempts(const Trying& trying) : trying_(trying), request_(trying.request), host_(trying.host) {}

  Attempt run() {
    const Stage stage = restructured(request_.skipped);
    Attempt attempt = finished(stage);
    if (!attempt.check.fault) return attempt;
    if (!request_.halves() && !request_.quantizes()) return finished(without_guilty_steps(attempt));
    if (const Attempt in_float = trying_.checked(stage); in_float.check.fault)
      attempt = finished(without_guilty_steps(in_float));
    return attempt.check.fault && halving_ ? halving_->mended(std::move(attempt)) : std::move(attempt);
  }

 private:
  /// Makes the changes that come before float16 or quantising.
  [[nodiscard]] Stage restructured(const StepNames& skipped) const {
    if (!request_.simplifies && request_.opset == 0 && request_.float_dtype == 0 && request_.targets.empty())
      return {trying_.model.model().copy()};
    Draft draft({trying_.model.model().copy()}, host_.progress.should_stop);
    if (request_.float_dtype == TensorProto::FLOAT) convert_to_float32(draft, request_.converts_interface);
    if (request_.simplifies) simplify(draft, skipped, request_.run, host_.run);
    if (request_.opset != 0) change_opset(draft, request_.opset);
    // Simplifying trusts the model to be valid. One that is not is refused when it is checked.
    if (request_.opset != 0 && request_.simplifies &&
        !first_error(*analysed(draft.copy().model, host_.progress.should_stop), ""))
      simplify(draft, skipped, request_.run, host_.run);
    if (request_.fuses && !first_error(*analysed(draft.copy().model, host_.progress.should_stop), ""))
      fuse(draft, skipped, request_, host_.run);
    if (!request_.targets.empty()) repair(draft, request_, skipped, host_);
    if (request_.halves()) prepare_for_float16(draft, request_);
    return draft.release();
  }

  /// Lowers a stage's precision if the request asks for that, and checks the result.
  Attempt finished(const Stage& stage) {
    if (request_.quantizes()) return quantized(stage.copy(), trying_);
    return request_.halves() ? halving_.emplace(stage.copy(), trying_).whole() : trying_.checked(stage);
  }

  [[nodiscard]] Stage without_guilty_steps(const Attempt& failed) const {
    std::vector<std::string> steps = step_names(request_.fuses);
    if (!request_.targets.empty()) std::ranges::move(repair_names(), std::back_inserter(steps));
    const auto names_of = [&](const std::vector<bool>& is_left_out, StepNames names = {}) {
      for (size_t step = 0; step < steps.size(); ++step) {
        if (is_left_out[step]) names.insert(steps[step]);
      }
      return names;
    };
    const auto passes = [&](const std::vector<bool>& is_left_out) {
      try {
        return !trying_.checked(restructured(names_of(is_left_out, request_.skipped))).check.fault;
      } catch (const Refusal&) {
        // The new opset may have no way to say a node that is left.
        return false;
      }
    };
    if ((!request_.simplifies && request_.targets.empty()) || !passes(std::vector<bool>(steps.size(), true)))
      trying_.refuse(failed);
    const std::vector<bool> is_left_out =
        find_guilty(std::vector<std::uint64_t>(steps.size(), 1), passes, trying_.most_attempts);
    const StepNames names = names_of(is_left_out);
    Stage stage = restructured(names_of(is_left_out, request_.skipped));
    stage.notes.push_back(fmt::format("the step{} {} {} left out, since otherwise {}",
                                      names.size() == 1 ? "" : "s", fmt::join(names, ", "),
                                      names.size() == 1 ? "was" : "were", failed.check.fault->what()));
    return stage;
  }

  const Trying& trying_;
  const RewriteRequest& request_;
  const RewriteHost& host_;
  std::optional<HalvingSearch> halving_;
};

}  // namespace

Attempt best_attempt(const Trying& trying) {
  Attempt attempt = Attempts(trying).run();
  if (attempt.check.fault) throw std::move(*attempt.check.fault);
  if (attempt.trade_off) {
    attempt.trade_off->weight_bytes_before = stored_bytes(trying.model.model());
    attempt.trade_off->weight_bytes_after = stored_bytes(attempt.result->model());
  }
  return attempt;
}

}  // namespace onnx_lsp
