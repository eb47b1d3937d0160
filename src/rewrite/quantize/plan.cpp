#include "onnx_lsp/rewrite/quantize/plan.h"

#include "onnx_lsp/rewrite/errors.h"
#include "onnx_lsp/rewrite/quantize/pairs.h"
#include "onnx_lsp/rewrite/trials.h"
#include "onnx_lsp/storage/new_weights.h"

namespace onnx_lsp {
namespace {

/// Ranges gain nothing from more samples than this.
constexpr size_t most_calibration_samples = 256;

/// A narrower table may hold a rotary embedding's sines and cosines, which need more than 4 bits, and has few
/// bytes to save.
constexpr std::int64_t least_packed_row = 256;

[[noreturn]] void refuse_for_want_of_layers(const Draft& draft) {
  const auto has_default = [&](const Value* each) {
    const TensorProto* given = each != nullptr ? draft.default_of(*each) : nullptr;
    return given != nullptr && given->dims_size() > 1;
  };
  throw Refusal(
      std::ranges::any_of(draft.index().main().inputs, has_default)
          ? "no layer can be quantised, since the model lists its weights as inputs; freeze the defaults "
            "first"
          : fmt::format(
                "nothing is left to quantise: that takes a Conv, MatMul, Gemm, Gather or recurrent layer "
                "that is not kept in float, with {} finite floats or more in its weight",
                least_elements_quantized));
}

}  // namespace

QuantizationPlan::QuantizationPlan(Draft::State stage, const Trying& trying)
    : request_(trying.request),
      host_(trying.host),
      pins_(trying.pins),
      draft_(std::move(stage), host_.progress.should_stop) {
  find_layers();
  if (!request_.run.samples_path.empty() && !host_.run_plain) {
    draft_.note("the samples were not used, since the workspace is not trusted");
  } else if (!request_.run.samples_path.empty()) {
    const ScratchFolder folder;
    const auto snapshot = analysed(draft_.copy().model, host_.progress.should_stop);
    std::vector<std::pair<std::string, std::string>> samples;
    for (const Trial& each : TrialMaker(*snapshot, request_.run, {}, folder.path())
                                 .samples(most_calibration_samples, HeldOut::Skipped))
      samples.emplace_back(each.name, each.file);
    calibrate(samples);
    if (equalize_across_layers(draft_, integer_layers(), calibration_)) {
      draft_.commit();
      find_layers();
      calibrate(samples);
    }
  }
  stage_ = draft_.copy();
  start_new_weights(stage_.model);
  weights_.emplace(stage_.model, integer_layers(), calibration_, host_.progress.should_stop);
  for (const WeightedLayer& layer : layers_) {
    auto [form, reason] = fullest_form(layer);
    // A convolution's weight is rounded for its kernel only once it is known whether its input is equalised.
    const LayerForm tried = form == LayerForm::Static ? LayerForm::Stored : form;
    if (form == LayerForm::Packed
            ? weights_->nibbles(layer) == nullptr
            : form != LayerForm::Float && weights_->bytes(layer, tried,
                                                          tried == LayerForm::Dynamic &&
                                                              !weights_->divisors(layer).empty()) == nullptr)
      std::tie(form, reason) = std::pair(LayerForm::Float, "its weight is not finite");
    fullest_.forms.push_back(form);
    fullest_.reasons.push_back(std::move(reason));
  }
  if (!fullest_.quantizes_any()) refuse_for_want_of_layers(draft_);
}

void QuantizationPlan::find_layers() {
  layers_ = find_weighted_layers(draft_);
  is_pinned_ = pins_.in(draft_.index());
  // A runtime drops a Relu into the pair after it.
  for (const WeightedLayer& layer : layers_) {
    if (layer.kind == LayerKind::Convolution && is_pinned_[after_clamp(draft_, *layer.node).producer->id])
      is_pinned_[layer.node->id] = true;
  }
}

Readers QuantizationPlan::integer_layers() const {
  Readers found;
  for (const WeightedLayer& layer : layers_) {
    if (request_.quantization == Quantization::Int8 && layer.has_integer_form && !is_pinned_[layer.node->id])
      found.push_back(&layer);
  }
  return found;
}

void QuantizationPlan::calibrate(std::span<const std::pair<std::string, std::string>> samples) {
  std::set<WatchedValue> watched;
  std::vector<bool> is_integer(draft_.index().nodes().size());
  for (const WeightedLayer& layer : layers_) {
    if (layer.node->scope->owner != nullptr ||
        (layer.kind != LayerKind::Convolution && layer.kind != LayerKind::Product))
      continue;
    watched.insert(input_watched(layer));
    is_integer[layer.node->id] = request_.quantization == Quantization::Int8 && layer.has_integer_form &&
                                 is_op(layer.node, "Conv Gemm");
  }
  for (const auto& [value, owner] :
       find_paired_values(draft_, is_integer, [](const Node&, const Value&) { return true; }))
    watched.emplace(value->name, false);
  calibration_ = Calibration(draft_, watched, samples, host_);
}

std::pair<LayerForm, std::string> QuantizationPlan::fullest_form(const WeightedLayer& layer) const {
  if (is_pinned_[layer.node->id]) return {LayerForm::Float, std::string(reason_of_a_pin)};
  const bool is_int4 = request_.quantization == Quantization::Int4;
  const auto stored = [&](const char* reason) {
    return std::pair(layer.elements() < least_elements_quantized ? LayerForm::Float : LayerForm::Stored,
                     reason);
  };
  if (layer.kind == LayerKind::Embedding)
    return {is_int4 && layer.inner >= least_packed_row && layer.inner % 2 == 0 ? LayerForm::Packed
                                                                               : LayerForm::Stored,
            ""};
  if (is_int4)
    return layer.kind == LayerKind::Product ? std::pair(LayerForm::Packed, "")
                                            : stored("only products and embeddings take int4");
  if (!layer.has_integer_form) return stored("it has no integer form");
  const bool is_calibrated = is_op(layer.node, "Conv Gemm") && layer.dtype() == TensorProto::FLOAT &&
                             calibration_.of_input(layer) != nullptr && bias_of(draft_.model(), layer);
  // The tokens that a MatMul takes have outliers, which no calibrated range suits.
  if (layer.kind == LayerKind::Product) return {is_calibrated ? LayerForm::Static : LayerForm::Dynamic, ""};
  if (is_calibrated && calibration_.of_image(after_clamp(draft_, *layer.node)) != nullptr)
    return {LayerForm::Static, ""};
  return stored(request_.run.samples_path.empty() ? "a convolution needs samples to compute in int8"
                                                  : "the samples gave no range for it");
}

double QuantizationPlan::macs_of(const WeightedLayer& layer) const {
  if (layer.kind == LayerKind::Embedding) return 0;
  const ValueStatistics* seen = layer.kind == LayerKind::Convolution
                                    ? calibration_.of_image(after_clamp(draft_, *layer.node))
                                    : calibration_.of_input(layer);
  const double places =
      seen != nullptr ? seen->elements / seen->samples / static_cast<double>(seen->least.size()) : 1;
  return places * static_cast<double>(layer.elements());
}

Draft::State QuantizationPlan::written(std::span<const LayerForm> forms) {
  Draft draft(stage_.copy(), host_.progress.should_stop);
  write_forms(draft, {layers_, calibration_, *weights_, is_pinned_}, forms);
  return draft.release();
}

}  // namespace onnx_lsp
