#include "onnx_lsp/runtime/agreement.h"

#include <absl/strings/ascii.h>
#include <absl/strings/match.h>

#include "onnx_lsp/analysis/node_queries.h"
#include "onnx_lsp/support/spelling.h"

namespace onnx_lsp {
namespace {

using Hint = Agreement::Hint;

/// An output is followed back through this many nodes that leave its meaning as it is.
constexpr int most_steps_back = 12;

Hint softmax_hint(const Snapshot& model, const Node& node) {
  constexpr int first_along_last = 13;
  const auto* attribute = find_attribute(node.proto->attribute(), "axis");
  const std::int64_t axis = attribute != nullptr                                        ? attribute->i()
                            : node.opset.value_or(first_along_last) >= first_along_last ? -1
                                                                                        : 1;
  const Value* result = value_at(node.outputs, 0);
  const auto& shape = result != nullptr ? model.facts(*result).shape : std::nullopt;
  if (axis == -1 || (shape && axis == std::ssize(*shape) - 1)) return Hint::ClassesLast;
  if (!shape) return Hint::None;
  return axis == 1 || axis == 1 - std::ssize(*shape) ? Hint::ClassesInChannels : Hint::NoClasses;
}

/// Scores come from a softmax or straight from a layer with weights. What is normalised, pooled or joined
/// last is an embedding, an image or a table of boxes.
Hint hint_of(const Snapshot& model, const Value* value) {
  bool is_rearranged = false;
  for (int step = 0; step < most_steps_back && value != nullptr && value->producer != nullptr; ++step) {
    const Node& node = *value->producer;
    const std::string& op = node.proto->op_type();
    if (is_among(op, "Softmax LogSoftmax")) return is_rearranged ? Hint::None : softmax_hint(model, node);
    if (absl::StrContains(op, "Normalization") || is_among(op, "Div Tanh Clip Relu Concat DepthToSpace"))
      return Hint::NoClasses;
    if (is_among(op, "Conv ConvTranspose")) return is_rearranged ? Hint::None : Hint::ClassesInChannels;
    if (is_among(op, "Reshape Flatten Squeeze Transpose")) {
      is_rearranged = true;
    } else if (!is_among(op, "Identity Cast QuantizeLinear DequantizeLinear Resize")) {
      break;
    }
    value = value_at(node.inputs, 0);
  }
  return Hint::None;
}

/// Gives the counts along the axis that has an output's classes, or none if it seems to have no classes.
TopClasses tops_of(const OutputGap& gap, Hint hint) {
  const std::string name = absl::AsciiStrToLower(gap.name);
  const auto is_called = [&](std::initializer_list<std::string_view> words) {
    return std::ranges::any_of(words, [&](std::string_view word) { return absl::StrContains(name, word); });
  };
  if (hint == Hint::ClassesLast) return gap.along_last;
  if (!is_called({"logit"}) && is_called({"emb",   "hidden", "feat",  "present", "past",  "cache", "state",
                                          "pool",  "latent", "box",   "coord",   "point", "image", "img",
                                          "depth", "flow",   "noise", "sample",  "audio", "wav",   "mel"}))
    return {};
  const bool is_named = is_called({"logit", "prob", "score", "class", "cls", "seg"});
  if (hint == Hint::NoClasses && !is_named) return {};
  constexpr size_t image_rank = 4;
  const std::vector<std::int64_t>& shape = gap.shape;
  if (shape.size() < image_rank)
    return hint == Hint::ClassesInChannels && shape.size() > 2 ? TopClasses() : gap.along_last;
  // The channels come last if the two axes before them look more like a height and a width.
  const bool is_channels_last = hint != Hint::ClassesInChannels && shape.back() != shape[2] &&
                                (shape[1] == shape[2] || shape.back() < std::min(shape[1], shape[2]));
  constexpr std::int64_t colours = 3;
  if ((is_channels_last ? shape.back() : shape[1]) == colours && !is_named && !is_called({"softmax"}))
    return {};
  return is_channels_last ? gap.along_last : gap.along_channels;
}

/// Spells a share so that only all is 100%.
std::string share_text(double share) {
  constexpr double nearly_all = 0.9995;
  return share >= nearly_all && share < 1 ? "over 99.9%" : fmt::format("{:.3g}%", 100 * share);
}

}  // namespace

double gap_error(const OutputGap& gap) {
  return gap.mismatch.empty() ? std::max(gap.relative_error, gap.unequal_share) : HUGE_VAL;
}

double error_of(const OutputAgreement& output) {
  return output.mismatches > 0 ? HUGE_VAL : std::max(output.relative_error, output.unequal_share.value_or(0));
}

std::vector<OutputAgreement> worst_outputs(std::vector<OutputAgreement> outputs) {
  constexpr size_t most_outputs = 4;
  std::ranges::stable_sort(outputs, std::greater(), error_of);
  outputs.resize(std::min(outputs.size(), most_outputs));
  return outputs;
}

double worst_error(const std::vector<OutputAgreement>& outputs) {
  double worst = 0;
  for (const OutputAgreement& each : outputs) worst = std::max(worst, error_of(each));
  return worst;
}

Agreement::Agreement(const Snapshot& model) {
  for (const Value* output : model.index().main().outputs) {
    if (output != nullptr) hints_.emplace(output->name, hint_of(model, output));
  }
}

void Agreement::add(const std::string& sample_name, const std::vector<OutputGap>& gaps) {
  totals_.resize(std::max(totals_.size(), gaps.size()));
  for (size_t at = 0; at < gaps.size(); ++at) {
    const OutputGap& gap = gaps[at];
    Totals& totals = totals_[at];
    OutputAgreement& output = totals.agreement;
    output.name = gap.name;
    if (!gap.is_compared) continue;
    if (output.samples++ == 0 || gap_error(gap) > output.worst_error) {
      output.worst_sample = sample_name;
      output.worst_error = gap_error(gap);
      output.worst_text = gap.text();
    }
    if (!gap.mismatch.empty()) {
      ++output.mismatches;
      continue;
    }
    totals.squared_errors += gap.relative_error * gap.relative_error;
    totals.unequal_shares += gap.unequal_share;
    // An output without elements is as it should be.
    totals.cosines += gap.cosine.value_or(1);
    if (gap.has_exact) output.unequal_share = 0;
    if (gap.cosine) output.cosine = 0;
    const auto hint = hints_.find(gap.name);
    const TopClasses tops = tops_of(gap, hint != hints_.end() ? hint->second : Hint::None);
    output.top_count += tops.count;
    output.top_agreed += tops.agreed;
  }
}

std::vector<OutputAgreement> Agreement::outputs() const {
  std::vector<OutputAgreement> outputs;
  for (const Totals& totals : totals_) {
    OutputAgreement& output = outputs.emplace_back(totals.agreement);
    const auto count = static_cast<double>(std::max<size_t>(1, output.samples - output.mismatches));
    output.relative_error = std::sqrt(totals.squared_errors / count);
    if (output.unequal_share) output.unequal_share = totals.unequal_shares / count;
    if (output.cosine) output.cosine = totals.cosines / count;
  }
  return outputs;
}

std::string agreement_text(const OutputAgreement& output) {
  const std::string subject = "the output " + quote(output.name);
  if (output.samples == 0) return subject + " was not compared";
  if (output.worst_error == 0) return subject + " is the same in every sample";
  std::vector<std::string> facts;
  if (output.mismatches > 0)
    facts.push_back(
        fmt::format("cannot be compared in {} of {}", output.mismatches, count_of(output.samples, "sample")));
  if (output.cosine)
    facts.push_back(fmt::format("has a relative error of {:.2g} and a cosine similarity of {:.{}f}",
                                output.relative_error, *output.cosine, *output.cosine > 0.9999 ? 6 : 4));
  if (output.unequal_share)
    facts.push_back(fmt::format("differs in {} of its elements", share_text(*output.unequal_share)));
  if (output.top_count > 0)
    facts.push_back(fmt::format(
        "its top class agrees in {} of {} ({})", number_text(output.top_agreed),
        number_text(output.top_count) + (output.top_count == 1 ? " case" : " cases"),
        share_text(static_cast<double>(output.top_agreed) / static_cast<double>(output.top_count))));
  std::string text = fmt::format("{} {}", subject, fmt::join(facts, ", and "));
  if (output.samples == 1 && output.mismatches == 0) return text;
  return fmt::format("{}. It is worst in {}, where it {}", text, output.worst_sample, output.worst_text);
}

}  // namespace onnx_lsp
