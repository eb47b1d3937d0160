#include "requests/arguments.h"

#include <absl/strings/ascii.h>
#include <absl/strings/numbers.h>
#include <absl/strings/str_split.h>

#include "onnx_lsp/runtime/inputs/samples.h"
#include "onnx_lsp/support/spelling.h"
#include "project/project.h"

namespace onnx_lsp {
namespace {

/// Splits `NAME=REST`. The name is the shortest that a value has, or else all that is before the first `=`.
std::pair<std::string, std::string> split_at_name(const std::string& argument, const Model& model,
                                                  std::string_view kind,
                                                  std::string_view example = "NAME=VALUE") {
  size_t end = argument.find('=');
  if (end == std::string::npos) throw Error("{} names no {}; write it as {}", quote(argument), kind, example);
  if (argument.rfind('=') != end) {
    const Index index(model);
    size_t sign = end;
    const auto has_it = [&](const Scope& scope) { return scope.names.contains(argument.substr(0, sign)); };
    while (sign != std::string::npos && std::ranges::none_of(index.scopes(), has_it))
      sign = argument.find('=', sign + 1);
    if (sign != std::string::npos) end = sign;
  }
  return {argument.substr(0, end), argument.substr(end + 1)};
}

bool is_array_file(std::string_view text) { return text.ends_with(".npy") || text.ends_with(".pb"); }

Strings sizes_in(std::string_view shape) {
  return absl::StrSplit(shape, absl::ByAnyChar(",[]"), absl::SkipWhitespace());
}

Dim read_size(std::string_view word) {
  if (word == "?") return {};
  std::int64_t number = 0;
  if (absl::SimpleAtoi(word, &number) && number >= 0) return number;
  if (!is_identifier(word))
    throw Error("a size is a number, a name or ?, as in batch,3,224,224, and not {}", quote(word));
  return Dim::symbol(std::string(word));
}

ImageFit read_image_fit(const std::string& name) {
  const auto fit = std::ranges::find(image_fit_names, name) - image_fit_names.begin();
  if (fit == std::ssize(image_fit_names))
    throw Error("an image's fit is stretch, crop or pad, not {}", quote(name));
  return static_cast<ImageFit>(fit);
}

void require_sound(const ImageSettings& images) {
  if (images.size.size() > 2 || std::ranges::any_of(images.size, [](std::int64_t each) { return each <= 0; }))
    throw Error("an image's size is its height and its width, as in 224,224");
  const auto is_positive = [](double each) { return each > 0 && std::isfinite(each); };
  if (!std::ranges::all_of(images.deviation, is_positive) ||
      (images.pixel_max != 0 && !is_positive(images.pixel_max)))
    throw Error("an image's standard deviation and its largest pixel must be positive");
}

}  // namespace

RunRequest RunArguments::read(const Model& model) const {
  RunRequest typed = request;
  for (const std::string& each : inputs) {
    const auto [name, text] = split_at_name(each, model, "input", "in x=x.npy or x=[1,2]");
    const bool is_literal = text.starts_with('[') || text.starts_with('"') || text.starts_with('\'');
    typed.inputs.push_back({name, text, !is_literal && (is_present(text) || is_array_file(text))});
  }
  for (const std::string& each : shapes) {
    const auto [name, text] = split_at_name(each, model, "input", "in x=1,3,224,224");
    auto& shape = typed.shapes[name] = {};
    for (const std::string& size : sizes_in(text)) {
      if (!absl::SimpleAtoi(size, &shape.emplace_back()) || shape.back() < 0)
        throw Error("the shape of {} must be sizes, as in 1,3,224,224, not {}", quote(name), quote(text));
    }
  }
  const auto level = std::ranges::find(optimization_names, optimization) - optimization_names.begin();
  if (level == std::ssize(optimization_names))
    throw Error("the optimization is none, basic, extended or all, not {}", quote(optimization));
  typed.optimization = static_cast<Optimization>(level);
  typed.images.fit = read_image_fit(image_fit);
  require_sound(typed.images);
  share_sample_files(typed);
  return typed;
}

NamePairs read_pairs(const Strings& arguments, std::string_view form) {
  NamePairs pairs;
  for (const std::string& each : arguments) {
    if (each.find('=') == std::string::npos) throw Error("{} has no =; write it as {}", quote(each), form);
    pairs.push_back(absl::StrSplit(each, absl::MaxSplits('=', 1)));
  }
  return pairs;
}

Strings read_value_names(const Strings& arguments, const Scope& scope) {
  Strings names;
  for (const std::string& each : arguments) {
    for (std::string& name : scope.find(each) != nullptr ? Strings{each} : Strings(absl::StrSplit(each, ',')))
      names.push_back(std::move(name));
  }
  return names;
}

std::vector<GivenValue> read_settings(const Strings& settings, const Model& model) {
  std::vector<GivenValue> values;
  for (const std::string& each : settings) {
    const auto [name, text] = split_at_name(each, model, "input");
    values.push_back({name, text, is_array_file(text)});
  }
  return values;
}

RewriteRequest RewriteArguments::read(const Model& model) const {
  RewriteRequest typed = request;
  for (const std::string& each : weights) {
    const auto [name, file] = split_at_name(each, model, "weight");
    typed.weights.push_back({name, file, true});
  }
  typed.settings = read_settings(settings, model);
  InterfaceEdits& edits = typed.interface;
  for (const std::string& each : names) edits.names.push_back(split_at_name(each, model, "value", "OLD=NEW"));
  for (const std::string& each : dtypes)
    edits.dtypes.push_back(split_at_name(each, model, "input", "in x=uint8"));
  for (const std::string& each : layouts)
    edits.layouts.push_back(split_at_name(each, model, "input", "in x=NHWC"));
  edits.metadata = read_pairs(metadata, "KEY=VALUE");
  if (!outputs.empty() || !exposed.empty()) {
    const Index index(model);
    edits.outputs = read_value_names(outputs, index.main());
    edits.exposed = read_value_names(exposed, index.main());
  }
  for (const std::string& each : shapes) {
    const auto [name, text] = split_at_name(each, model, "input");
    Dims& sizes = typed.shapes.emplace_back(NewShape{name}).sizes;
    for (const std::string& size : sizes_in(text))
      sizes.push_back(read_size(absl::StripAsciiWhitespace(size)));
  }
  for (const std::string& each : replacements) {
    if (typed.required_rules.emplace_back(read_rule(each, "the rule"))->replacement == nullptr)
      throw Error("the rule {} has no replacement; write it as PATTERN => REPLACEMENT",
                  quote(typed.required_rules.back()->title()));
  }
  for (const std::string& each : rule_files) {
    const RuleList rules = read_rule_file(each);
    if (std::ranges::none_of(rules, [](const auto& rule) { return rule->replacement != nullptr; }))
      throw Error("{} has no rule with a replacement, as in PATTERN => REPLACEMENT", quote(each));
    typed.rules.insert(typed.rules.end(), rules.begin(), rules.end());
  }
  typed.skipped.insert(skipped.begin(), skipped.end());
  const Targets chosen(targets);
  typed.is_for_runtime = chosen.has_runtime;
  typed.targets = chosen.tables;
  // A search tries too many models to ask the runtime about each.
  if (chosen.has_runtime) typed.targets.push_back(built_in_target("cpu"));
  if (!quantization.empty() && quantization != "int8" && quantization != "int4")
    throw Error("a model is quantised to int8 or int4, not {}", quote(quantization));
  if (!quantization.empty())
    typed.quantization = quantization == "int8" ? Quantization::Int8 : Quantization::Int4;
  typed.placing = embed_data ? Placing::Inside : external_data ? Placing::Outside : Placing::AsTheyAre;
  typed.run = run.read(model);
  return typed;
}

}  // namespace onnx_lsp
