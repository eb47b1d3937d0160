#include "onnx_lsp/runtime/optimizer.h"

#include <absl/strings/str_split.h>

#include "onnx_lsp/model/elements.h"
#include "onnx_lsp/model/references.h"
#include "onnx_lsp/model/repeated.h"
#include "onnx_lsp/runtime/guilty.h"
#include "onnx_lsp/runtime/observing.h"
#include "onnx_lsp/runtime/output_gaps.h"
#include "onnx_lsp/runtime/probes.h"
#include "onnx_lsp/support/spelling.h"

namespace onnx_lsp {
namespace {

constexpr int most_attempts = 40;
/// A check of the optimiser loads no more weights and no more nodes than this.
constexpr std::uint64_t most_bytes_loaded = 16 << 20;
constexpr size_t most_nodes_loaded = 10'000;

/// The runtime logs its rewrite rules as one pass for each level, but can disable them one by one.
constexpr std::string_view rewrite_rules =
    "CastElimination ClipQuantRewrite ConvAddFusion ConvBNFusion ConvMulFusion DivMulFusion EliminateDropout "
    "EliminateIdentity EliminateSlice ExpandElimination FuseReluClip GemmSumFusion GemmTransposeFusion "
    "LabelEncoderFusion MatMul_BatchNormalization_Fusion NoopElimination NotWhereFusion Pad_Fusion "
    "PreShapeNodeElimination ReluQuantRewrite UnsqueezeElimination";

/// Asks the runtime for its passes, with a model that none of them can fail on.
std::vector<std::string> list_passes(const PlainRun& like, const RunPlain& run_plain) {
  const auto text = std::make_shared<Text>(
      R"(<ir_version: 7, opset_import: ["" : 13]> g (float[1] x) => (float[1] y) { y = Neg (x) })");
  const StagedModel harmless(parse_source(text, Format::Text).model, Placing::AsTheyAre, {});
  std::vector<std::string> passes = absl::StrSplit(rewrite_rules, ' ');
  const PlainResults results = run_plain({.model = harmless.path(),
                                          .optimization = like.optimization,
                                          .folder = like.folder,
                                          .lists_passes = true});
  for (const std::string& each : results.passes) {
    if (!each.ends_with("RuleBasedTransformer") && std::ranges::count(passes, each) == 0)
      passes.push_back(each);
  }
  return passes;
}

std::string failure_of(const PlainResults& results) {
  return !results.limit.empty()          ? results.limit
         : !results.load_failure.empty() ? results.load_failure
                                         : results.outcomes.front().failure;
}

/// Names the fewest passes to disable so that the results of an optimised `run` are sound. The list is empty
/// if disabling passes does not help.
std::vector<std::string> find_guilty_passes(PlainRun run, const RunPlain& run_plain,
                                            const std::function<bool(const PlainResults&)>& is_sound) {
  const std::vector<std::string> passes = list_passes(run, run_plain);
  const auto named = [&](const std::vector<bool>& flags) {
    std::vector<std::string> names;
    for (size_t at = 0; at < passes.size(); ++at) {
      if (flags[at]) names.push_back(passes[at]);
    }
    return names;
  };
  const auto is_sound_without = [&](const std::vector<bool>& is_disabled) {
    run.disabled_passes = named(is_disabled);

    return is_sound(run_plain(run));
  };
  if (!is_sound_without(std::vector<bool>(passes.size(), true))) return {};
  return named(find_guilty(std::vector<std::uint64_t>(passes.size(), 1), is_sound_without, most_attempts));
}

/// Words the end of a message about a fault of the optimiser, with the way round it.
std::string blame_text(const std::vector<std::string>& guilty_passes) {
  if (guilty_passes.empty()) return "";
  return fmt::format("; the cause is the runtime's {} {}, which a session's disabled_optimizers can turn off",
                     guilty_passes.size() == 1 ? "pass" : "passes",
                     printable(fmt::to_string(fmt::join(guilty_passes, ", "))));
}

/// Copies a model, with its later weights turned into inputs. A network repeats its layers, so the optimiser
/// finds the same patterns in the first few.
Model with_few_weights(const Model& whole) {
  Model model = whole.copy();
  GraphProto& graph = *model.proto().mutable_graph();
  absl::flat_hash_set<std::string> inputs;
  for (const auto& each : graph.input()) inputs.insert(each.name());
  std::uint64_t bytes = 0;
  const auto becomes_input = [&](const TensorProto& tensor, const std::string& name) {
    const std::uint64_t size = byte_size(tensor).value_or(0);
    if (size <= largest_inline_tensor || bytes + size <= most_bytes_loaded) {
      bytes += size;
      return false;
    }
    if (inputs.contains(name)) return true;
    auto& input = *graph.add_input();
    input.set_name(name);
    write_type(facts_of(tensor), *input.mutable_type());
    return true;
  };
  drop_if(*graph.mutable_initializer(), [&](const auto& each) { return becomes_input(each, each.name()); });
  drop_if(*graph.mutable_node(), [&](const NodeProto& node) {
    const auto* value = node.op_type() == "Constant" ? find_attribute(node.attribute(), "value") : nullptr;
    return value != nullptr && becomes_input(value->t(), node.output(0));
  });
  return model;
}

}  // namespace

std::optional<std::string> optimizer_refusal(const Snapshot& snapshot, const RunPlain& run_plain,
                                             const ShouldStop& should_stop) {
  // An EPContext makes a provider load the program that it holds.
  const auto holds_program = [](const Node& node) { return node.proto->op_type() == "EPContext"; };
  if (snapshot.index().nodes().size() > most_nodes_loaded ||
      std::ranges::any_of(snapshot.index().nodes(), holds_program))
    return std::nullopt;
  std::optional<StagedModel> staged;
  try {
    staged.emplace(with_few_weights(snapshot.model()), Placing::AsTheyAre, should_stop);
  } catch (const Error&) {
    // A weight that cannot be read has a diagnostic of its own.
    return std::nullopt;
  }
  const ScratchFolder folder;
  PlainRun run{.model = staged->path(), .optimization = Optimization::All, .folder = folder.path().string()};
  const auto loads = [](const PlainResults& each) { return each.load_failure.empty(); };
  // Folding computes with the model's constants, so it is turned on only to confirm a refusal.
  PlainRun unfolded = run;
  unfolded.disabled_passes = {"ConstantFolding"};
  if (loads(run_plain(unfolded)) || !loads(run_plain({.model = run.model, .folder = run.folder})))
    return std::nullopt;
  const PlainResults optimized = run_plain(run);
  if (loads(optimized)) return std::nullopt;
  return reworded(snapshot.index(), optimized.load_failure) +
         blame_text(find_guilty_passes(run, run_plain, loads));
}

OptimizedRun compare_optimized(const Snapshot& snapshot, const RunRequest& request, const RunPlain& run_plain,
                               const ShouldStop& should_stop, bool finds_passes) {
  const StagedModel staged(snapshot.model(), Placing::AsTheyAre, should_stop);
  const ScratchFolder folder;
  PlainRun run{.model = staged.path(),
               .inputs = {(folder.path() / "inputs").string()},
               .folder = folder.path().string()};
  RunResults ignored;
  write_tensors(run.inputs.front(), named_tensors(find_feeds(snapshot, request, ignored)));
  const PlainResults plain = run_plain(run);
  run.optimization = request.optimization;
  const PlainResults optimized = run_plain(run);
  const std::string lead = fmt::format("with the optimiser at '{}'", request.optimization);
  if (!optimized.limit.empty()) return {fmt::format("{}, {}", lead, optimized.limit), true};
  if (!failure_of(plain).empty())
    return {fmt::format("{}, the model {}", lead, failure_of(optimized).empty() ? "runs" : "fails too")};

  const auto random = random_outputs(snapshot);
  const auto gaps_of = [&](const PlainResults& results) {
    auto gaps = compare_outputs(results.outcomes.front().outputs, plain.outcomes.front().outputs, request);
    for (OutputGap& gap : gaps) {
      if (random.contains(gap.name)) gap = {gap.name};
    }
    return gaps;
  };
  // Fusing changes the last bits, so one element outside the tolerance is not yet a fault.
  const auto fault_of = [&](const PlainResults& results) -> std::string {
    if (const std::string failure = failure_of(results); !failure.empty())
      return fmt::format("the model does not {}: {}", results.load_failure.empty() ? "run" : "load",
                         reworded(snapshot.index(), failure));
    for (const OutputGap& gap : gaps_of(results)) {
      if (!gap.mismatch.empty() || gap.unequal_share > 0 ||
          (gap.has_outlier && gap.relative_error > request.rtol))
        return fmt::format("the output {} {}, beside the run without it", quote(gap.name), gap.text());
    }
    return "";
  };
  if (const std::string fault = fault_of(optimized); !fault.empty()) {
    const auto is_sound = [&](const PlainResults& each) { return fault_of(each).empty(); };
    auto passes = finds_passes ? find_guilty_passes(run, run_plain, is_sound) : std::vector<std::string>();
    return {fmt::format("{}, {}{}", lead, fault, blame_text(passes)), true, std::move(passes)};
  }
  const std::vector<OutputGap> gaps = gaps_of(optimized);
  if (std::ranges::none_of(gaps, &OutputGap::is_compared))
    return {lead + ", the model runs; its outputs are random or NaN, and were not compared"};
  return {fmt::format("{}, the outputs {}agree with those of the run without it, and differ by at most {}",
                      lead,
                      std::ranges::all_of(gaps, &OutputGap::is_compared) ? "" : "that are not random or NaN ",
                      brief_number(std::ranges::max(gaps, {}, &OutputGap::largest).largest))};
}

}  // namespace onnx_lsp
