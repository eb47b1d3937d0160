// Chooses the short names of the compact view.

#include <absl/strings/ascii.h>
#include <absl/strings/match.h>
#include <absl/strings/str_replace.h>
#include <absl/strings/strip.h>

#include "onnx_lsp/compact/plan.h"
#include "onnx_lsp/print/text.h"
#include "onnx_lsp/support/spelling.h"

namespace onnx_lsp {
namespace {

/// A result or a weight keeps no name of its own that is longer than this.
constexpr size_t longest_kept = 20;
/// No name is longer than this, but for its quotes and its number.
constexpr size_t longest_name = 48;

/// Whether a name can stand without quotes, as `q_proj.weight` can.
bool is_bare(std::string_view name) {
  return !name.empty() && !absl::ascii_isdigit(name.front()) && name.front() != '.' &&
         std::ranges::all_of(name, [](char c) { return is_word_character(c) || c == '.'; });
}

/// Whether a name is worth keeping: it is short, and is none that an exporter gives to any value.
bool is_telling_name(std::string_view name) {
  return name.size() <= longest_kept && is_bare(name) && !name.starts_with("val_") &&
         !name.starts_with("p2o.") && !absl::StrContains(name, "tmp_") &&
         !absl::StrContains(name, "_output_");
}

std::string operator_word(const Node& node) {
  return absl::StrReplaceAll(absl::AsciiStrToLower(node.proto->op_type()), {{"normalization", "norm"},
                                                                            {"integer", ""},
                                                                            {"quantizelinear", "quantize"},
                                                                            {"globalaverage", "average"}});
}

/// Gives the name that a schema has for an input or an output, unless that is a letter or stands for several.
std::string parameter_name_at(const std::vector<onnx::OpSchema::FormalParameter>& parameters,
                              size_t position) {
  const bool is_named = position < parameters.size() && parameters[position].GetName().size() > 1 &&
                        parameters[position].GetOption() != onnx::OpSchema::Variadic;
  return is_named ? absl::AsciiStrToLower(parameters[position].GetName()) : "";
}

/// Says in a word what a weight is to its node: by the end of its name, or else by its place.
std::string weight_role(const Node& node, size_t position, const Value& weight) {
  const std::string_view name = absl::StripSuffix(weight.name, "_quantized");
  const std::string_view last = absl::StrContains(name, '.') ? name.substr(name.rfind('.') + 1) : "";
  if (is_identifier(last) && is_telling_name(last) && !absl::ascii_isdigit(last.back()))
    return std::string(last);
  if (std::string role =
          position > 0 && node.schema != nullptr ? parameter_name_at(node.schema->inputs(), position) : "";
      !role.empty())
    return role;
  const bool is_bias =
      node.proto->op_type() == "Add" ||
      (position >= 2 && node.schema != nullptr && position < node.schema->inputs().size() &&
       (node.schema->inputs()[position].GetName() == "B" || node.proto->op_type() == "Gemm"));
  return is_bias ? "bias" : "weight";
}

class Namer {
 public:
  explicit Namer(const CompactPlan& plan) : plan_(plan), names_(plan.index.values().size()) {}

  std::vector<std::string> run() {
    const Index& index = plan_.index;
    for (const Values* values : {&index.main().inputs, &index.main().outputs}) {
      for (const Value* value : *values) {
        if (value != nullptr && plan_.spelling(*value) == Spelling::Name) name(*value, value->name);
      }
    }
    // A literal may be a symbol, so no result gets a symbol's name.
    for (const std::string& symbol : plan_.inference.symbols) taken_.try_emplace(symbol, 1);
    for (const auto& [symbol, node] : plan_.inference.data_symbols) taken_.try_emplace(symbol, 1);
    // The names that mean something are given first, so that it is the others that get numbers.
    for (const auto step : {&Namer::name_telling_results, &Namer::name_other_results,
                            &Namer::name_layer_weights, &Namer::name_other_weights}) {
      for (const Scope& scope : index.scopes()) {
        for (const Node* node : plan_.of(scope).lines) (this->*step)(*node);
      }
    }
    for (const Value& value : index.values()) {
      if (value.origin != Origin::Result && plan_.spelling(value) == Spelling::Name) name(value, value.name);
    }
    return std::move(names_);
  }

 private:
  void name(const Value& value, std::string_view wanted) {
    std::string& name = names_[value.id];
    if (!name.empty()) return;
    const std::string stem = shortened(wanted, longest_name);
    name = stem;
    while (!taken_.try_emplace(name, 1).second) name = stem + "_" + std::to_string(taken_[stem]++);
    if (!is_bare(name)) name = text_line(name);
  }

  void name_telling_results(const Node& node) {
    for (const Value* output : node.outputs) {
      const Module* giver = output != nullptr ? plan_.giver_of(*output) : nullptr;
      if (giver != nullptr) name(*output, heading_of(*giver));
      const Module* layer = plan_.layer_of(node);
      const bool is_result = layer != nullptr && output == layer->layer->results.front();
      if (is_result && !layer->layer->is_quantized()) name(*output, layer->layer->name);
      if (output != nullptr && is_telling_name(output->name)) name(*output, output->name);
      if (is_result && layer->layer->is_quantized())
        name(*output, operator_word(*layer->layer->calls.back()));
    }
  }

  void name_other_results(const Node& node) {
    for (const Value* output : node.outputs) {
      if (output == nullptr || !names_[output->id].empty()) continue;
      const auto role = output->position > 0 && node.schema != nullptr
                            ? parameter_name_at(node.schema->outputs(), output->position)
                            : "";
      name(*output, role.empty() ? operator_word(node) : role);
    }
  }

  /// The weights of a quantised layer are named as if its operator read them, since its line shows them so.
  void name_layer_weights(const Node& node) {
    const KnownLayer* layer = plan_.quantized_layer_of(node);
    if (layer == nullptr || layer->calls.front() != &node) return;
    Values inputs;
    for (const Value* input : std::span(node.inputs).first(shown_input_count(node)))
      inputs.push_back(input != nullptr ? &plan_.shown_for(*input) : nullptr);
    name_weights(node, inputs, layer->results.front());
  }

  void name_other_weights(const Node& node) { name_weights(node, node.inputs, value_at(node.outputs, 0)); }

  /// A weight keeps as much of its name as is short. Its line and its heading say where it belongs.
  void name_weights(const Node& node, const Values& inputs, const Value* result) {
    const auto is_weight = [&](const Value* each) {
      return each != nullptr && plan_.spelling(*each) == Spelling::Weight;
    };
    const auto count = std::ranges::count_if(inputs, is_weight);
    for (size_t position = 0; position < inputs.size(); ++position) {
      const Value* weight = inputs[position];
      if (!is_weight(weight) || !names_[weight->id].empty()) continue;
      if (is_telling_name(weight->name) && count * weight->name.size() <= 2 * longest_kept) {
        name(*weight, weight->name);
        continue;
      }
      const std::string role = weight_role(node, position, *weight);
      const Module* giver = result != nullptr ? plan_.giver_of(*result) : nullptr;
      const std::string whole =
          giver != nullptr && !giver->is_block && count == 1 ? names_[result->id] + "." + role : "";
      name(*weight, is_telling_name(whole) ? whole : role);
    }
  }

  const CompactPlan& plan_;
  std::vector<std::string> names_;
  /// The names that are in use, each with the next number to try after it.
  absl::flat_hash_map<std::string, int> taken_;
};

}  // namespace

std::vector<std::string> choose_names(const CompactPlan& plan) { return Namer(plan).run(); }

}  // namespace onnx_lsp
