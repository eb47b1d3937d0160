#include "onnx_lsp/rewrite/run_timer.h"

namespace onnx_lsp {

std::optional<double> RunTimer::seconds_of(const Model& model) {
  constexpr double seconds_spent = 0.4;
  constexpr double least_runs = 2;
  constexpr double most_runs = 40;
  const StagedModel staged(model, Placing::AsTheyAre, host_.progress.should_stop);
  const auto runs_wanted = [&] {
    return static_cast<size_t>(
        usual_seconds_ ? std::clamp(seconds_spent / *usual_seconds_, least_runs, most_runs) : least_runs);
  };
  const auto least_of = [&](size_t runs) {
    const ScratchFolder folder;
    std::optional<double> least;
    for (const PlainOutcome& each : host_
                                        .run_plain({.model = staged.path(),
                                                    .optimization = Optimization::All,
                                                    .inputs = std::vector(runs, inputs_),
                                                    .folder = folder.path().string(),
                                                    .is_timed = true})
                                        .outcomes) {
      if (each.seconds > 0) least = std::min(each.seconds, least.value_or(each.seconds));
    }
    return least;
  };
  const size_t runs = runs_wanted();
  const auto seconds = least_of(runs);
  if (!usual_seconds_) usual_seconds_ = seconds;
  return runs_wanted() > runs ? least_of(runs_wanted()) : seconds;
}

}  // namespace onnx_lsp
