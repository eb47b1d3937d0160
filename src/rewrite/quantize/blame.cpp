#include "onnx_lsp/rewrite/quantize/blame.h"

#include <chrono>

#include "onnx_lsp/rewrite/budget.h"
#include "onnx_lsp/rewrite/quantize/grafts.h"
#include "onnx_lsp/runtime/agreement.h"
#include "onnx_lsp/runtime/inputs/samples.h"
#include "onnx_lsp/runtime/probes.h"

namespace onnx_lsp {
namespace {

constexpr size_t most_blame_samples = 8;
constexpr size_t most_nodes_blamed = 5;
/// The search takes about this long if the request has no limit on time, and makes at least this many trials.
constexpr double usual_blame_seconds = 60;
constexpr double least_blame_trials = 12;

class BlameSearch {
 public:
  BlameSearch(const Snapshot& quantized, const Snapshot& original, std::span<const Gap> gaps,
              RunRequest request, const RunPlain& run_plain, const ShouldStop& should_stop)
      : original_(original),
        node_count_(quantized.index().nodes().size()),
        request_(std::move(request)),
        run_plain_(run_plain),
        should_stop_(should_stop),
        grafts_(quantized, original, gaps, should_stop) {
    const size_t count = std::max<size_t>(1, sample_names(quantized, request_).size());
    blame_.samples = std::min(count, most_blame_samples);
    for (size_t at = 0; at < blame_.samples; ++at) {
      request_.sample = at * count / blame_.samples;
      RunResults ignored;
      write_tensors(inputs_.emplace_back((folder_.path() / fmt::format("inputs{}", at)).string()),
                    named_tensors(feeds_for(original, find_feeds(quantized, request_, ignored))));
    }
    expected_ = run(original.model(), folder_);
  }

  /// Puts the error that each node brings alone in `errors_alone`, by node id, if any node is to blame.
  Blame find(std::vector<double>& errors_alone) {
    const size_t count = grafts_.all().size();
    std::vector<bool> is_grafted(count, true);
    const auto start = std::chrono::steady_clock::now();
    blame_.error = count > 0 ? error_with(is_grafted) : 0;
    if (blame_.error == 0 || std::isinf(blame_.error)) return {};
    const std::chrono::duration<double> trial = std::chrono::steady_clock::now() - start;
    const double trials =
        (request_.time_limit > 0 ? request_.time_limit : usual_blame_seconds) / trial.count();

    std::vector<double> alone(node_count_);
    std::vector<std::pair<double, size_t>> ranked;
    const auto error_with_only = [&](size_t begin, size_t end) {
      std::vector<bool> only(count);
      for (size_t at = begin; at < end; ++at) only[at] = true;
      const double error = error_with(only);
      if (end - begin == 1 && error > 0 && std::isfinite(error)) ranked.emplace_back(error, begin);
      return error;
    };
    measure_gains(count, error_with_only,
                  static_cast<int>(std::clamp<double>(trials, least_blame_trials, INT_MAX)));
    std::ranges::sort(ranked, std::greater());
    for (const auto& [error, at] : ranked) {
      const size_t node = grafts_.all()[at].layer->id;
      alone[node] = std::hypot(alone[node], error);
      if (blame_.nodes.size() == most_nodes_blamed) continue;
      is_grafted[at] = false;
      blame_.nodes.push_back({static_cast<int>(node), error, error_with(is_grafted)});
    }
    blame_.candidates = count;
    if (!ranked.empty()) errors_alone = std::move(alone);
    return std::move(blame_);
  }

 private:
  /// With the optimiser, the runtime would fuse or requantise what is around a part.
  [[nodiscard]] PlainResults run(const Model& model, const ScratchFolder& folder) const {
    const StagedModel staged(model, Placing::AsTheyAre, should_stop_);
    return run_plain_({.model = staged.path(), .inputs = inputs_, .folder = folder.path().string()});
  }

  [[nodiscard]] double error_with(const std::vector<bool>& is_grafted) const {
    const ScratchFolder folder;
    const PlainResults found = run(grafts_.original_with(is_grafted), folder);
    Agreement agreement;
    for (size_t at = 0; at < inputs_.size(); ++at) {
      for (const PlainResults* each : {&found, &expected_}) {
        const std::string failure =
            at < each->outcomes.size() ? each->outcomes[at].failure : each->load_failure + each->limit;
        if (!failure.empty()) throw Refusal(reworded(original_.index(), failure));
      }
      agreement.add("",
                    compare_outputs(found.outcomes[at].outputs, expected_.outcomes[at].outputs, request_));
    }
    return worst_error(agreement.outputs());
  }

  const Snapshot& original_;
  const size_t node_count_;
  RunRequest request_;
  const RunPlain& run_plain_;
  const ShouldStop& should_stop_;
  const Grafts grafts_;
  const ScratchFolder folder_;
  std::vector<std::string> inputs_;
  PlainResults expected_;
  Blame blame_;
};

}  // namespace

void find_blame(const Snapshot& quantized, const Snapshot& original, const RunRequest& request,
                const RunPlain& run_plain, const ShouldStop& should_stop, RunResults& results) {
  if (!is_quantized(quantized) || is_quantized(original)) return;
  try {
    results.blame = BlameSearch(quantized, original, results.gaps, request, run_plain, should_stop)
                        .find(results.added_errors);
  } catch (const Refusal& refusal) {
    results.notes.push_back(fmt::format(
        "the quantised nodes could not be tried one by one in the other model: {}", refusal.what()));
  }
}

}  // namespace onnx_lsp
