#pragma once

// Prepares a model for quantising, and chooses the most that each of its layers can be quantised.

#include "onnx_lsp/rewrite/quantize/forms.h"
#include "onnx_lsp/rewrite/trying.h"

namespace onnx_lsp {

/// The form of each layer, and why it is not a smaller or a faster one.
struct LayerChoices {
  std::vector<LayerForm> forms;
  /// An entry is empty for a layer that is quantised as far as its kind ever is.
  std::vector<std::string> reasons;

  void set(size_t layer, LayerForm form, std::string reason) {
    forms[layer] = form;
    reasons[layer] = std::move(reason);
  }
  [[nodiscard]] bool quantizes_any() const {
    return std::ranges::count(forms, LayerForm::Float) != std::ssize(forms);
  }
};

inline bool multiplies_integers(LayerForm form) {
  return form == LayerForm::Static || form == LayerForm::Dynamic;
}

class QuantizationPlan {
 public:
  /// Calibrates a simplified model on the request's samples, if it has any, and rounds its weights. Throws
  /// `Refusal` if no layer can be quantised.
  QuantizationPlan(Draft::State stage, const Trying& trying);

  [[nodiscard]] std::span<const WeightedLayer> layers() const { return layers_; }
  [[nodiscard]] const LayerChoices& fullest() const { return fullest_; }
  /// Gives the multiply-adds of a layer for one sample. Without samples, that is for one token or pixel.
  [[nodiscard]] double macs_of(const WeightedLayer& layer) const;
  /// Gives a copy of the model in which the layers have these forms.
  Draft::State written(std::span<const LayerForm> forms);

 private:
  void find_layers();
  void calibrate(std::span<const std::pair<std::string, std::string>> samples);
  [[nodiscard]] Readers integer_layers() const;
  [[nodiscard]] std::pair<LayerForm, std::string> fullest_form(const WeightedLayer& layer) const;

  const RewriteRequest& request_;
  const RewriteHost& host_;
  const Pins& pins_;
  Draft draft_;
  /// The draft's model, with the scratch file that has the rounded weights.
  Draft::State stage_;
  std::vector<WeightedLayer> layers_;
  std::vector<bool> is_pinned_;
  Calibration calibration_;
  std::optional<RoundedWeights> weights_;
  LayerChoices fullest_;
};

}  // namespace onnx_lsp
