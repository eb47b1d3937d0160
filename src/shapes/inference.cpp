#include "onnx_lsp/shapes/inference.h"

#include "onnx_lsp/shapes/inference_run.h"
#include "onnx_lsp/support/spelling.h"

namespace onnx_lsp {
namespace {

/// Keeps the types and shapes alone, with nothing that points to a node.
Facts types_and_shapes(const Facts& facts) {
  Facts kept = facts.without_contents().mapped([](const Dim& dim) { return dim.is_known() ? dim : Dim(); });
  kept.cause = nullptr;
  kept.items = nullptr;
  if (kept.element) kept.element = std::make_shared<Facts>(types_and_shapes(*kept.element));
  return kept;
}

}  // namespace

Inference infer(const Index& index, const AnalysisOptions& options) {
  Memo fresh;
  InferenceState state(index, options);
  return InferenceRun(index, options, options.memo != nullptr ? *options.memo : fresh, state).infer();
}

void require_symbols(const Inference& inference, const Bindings& bindings) {
  const auto& symbols = inference.symbols;
  for (const std::string& name : bindings | std::views::keys) {
    if (std::ranges::count(symbols, name) == 0)
      throw Error("the inputs have no dimension {}; they have {}", quote(name),
                  symbols.empty() ? "no dynamic ones" : printable(fmt::to_string(fmt::join(symbols, ", "))));
  }
}

class Inferrer::Kept : public InferenceState {
 public:
  using InferenceState::InferenceState;
  /// The run of the memo that the classes of facts are from.
  std::uint64_t run = 0;
};

Inferrer::Inferrer() = default;
Inferrer::~Inferrer() = default;

Inference Inferrer::infer(const Index& index, const AnalysisOptions& options) {
  kept_ = nullptr;
  if (options.memo == nullptr) return onnx_lsp::infer(index, options);
  auto kept = std::make_unique<Kept>(index, options);
  kept->visits = std::make_unique<Visits>(index, options.memo->classes(), kept->result);
  Inference result = InferenceRun(index, options, *options.memo, *kept).infer();
  kept->run = options.memo->run();
  if (!kept->visits->has_given_up()) kept_ = std::move(kept);
  return result;
}

Inference Inferrer::update(Inference last, const Index& index, const Splice& splice,
                           const AnalysisOptions& options) {
  if (!kept_ || options.memo == nullptr || kept_->run != options.memo->run()) return infer(index, options);
  kept_->result = std::move(last);
  try {
    return InferenceRun(index, options, *options.memo, *kept_).update(splice);
  } catch (const StartOver&) {
    return infer(index, options);
  }
}

void infer_by_function(NodeFacts& node, const Index& index, const Scope& function) {
  Memo memo;
  const AnalysisOptions options;
  InferenceState state(index, options);
  const std::vector<Facts> outputs = InferenceRun(index, options, memo, state).infer_for(node, function);
  for (int position = 0; std::cmp_less(position, outputs.size()); ++position)
    node.set(position, types_and_shapes(outputs[position]));
}

}  // namespace onnx_lsp
