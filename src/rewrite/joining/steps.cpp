#include "onnx_lsp/rewrite/joining/steps.h"

#include <absl/strings/ascii.h>
#include <absl/strings/match.h>
#include <absl/strings/str_split.h>

#include "onnx_lsp/model/repeated.h"
#include "onnx_lsp/rewrite/interface_edits.h"
#include "onnx_lsp/support/spelling.h"
#include "onnx_lsp/support/suggest.h"

namespace onnx_lsp {
namespace {

/// Reads a file of one string on each line, a list in brackets, or words with commas between them.
TensorProto read_strings(const std::string& text) {
  if (text.starts_with('[')) return parse_literal(text, TensorProto::STRING);
  const bool is_path = is_file(text) || absl::EndsWithIgnoreCase(text, ".txt");
  const std::string all = is_path ? read_typed_file(text, "the strings") : text;
  if (is_path && (all.starts_with('{') || all.starts_with("[\"") || all.starts_with("[\n")))
    throw Error("{} seems to be JSON, and must have one string on each line", quote(text));
  TensorProto tensor;
  tensor.set_data_type(TensorProto::STRING);
  for (const std::string_view each :
       absl::StrSplit(absl::StripTrailingAsciiWhitespace(all), is_path ? '\n' : ','))
    tensor.add_string_data(std::string(absl::StripAsciiWhitespace(each)));
  tensor.add_dims(tensor.string_data_size());
  return tensor;
}

/// A list of strings may get any length. One number fills a list of them.
void set_constant(TensorProto& constant, const std::string& text) {
  const int dtype = constant.data_type();
  const bool is_bare_list = absl::StrContains(text, ',') && !text.starts_with('[');
  TensorProto tensor = absl::EndsWithIgnoreCase(text, ".npy") ? converted_safely(read_array(text), dtype)
                       : dtype == TensorProto::STRING
                           ? read_strings(text)
                           : parse_literal(is_bare_list ? "[" + text + "]" : text, dtype);
  if (tensor.dims().empty() && dtype != TensorProto::STRING) {
    const std::string element = std::exchange(*tensor.mutable_raw_data(), "");
    for (std::int64_t at = 0; at < element_count(constant); ++at) *tensor.mutable_raw_data() += element;
    *tensor.mutable_dims() = constant.dims();
  }
  if (dtype != TensorProto::STRING && !std::ranges::equal(tensor.dims(), constant.dims()))
    throw Error("it is {}, not {}", array_type(constant), array_type(tensor));
  tensor.set_name(constant.name());
  constant = std::move(tensor);
}

void follow_image_size(JoinPart& step, const GraphProto& next) {
  auto& constants = *step.model.proto().mutable_graph()->mutable_initializer();
  const auto size = std::ranges::find(constants, "size", &TensorProto::name);
  for (const auto& input : next.input()) {
    const auto& shape = input.type().tensor_type().shape().dim();
    if (size == constants.end() || shape.size() != 4) continue;
    if (shape[2].dim_value() > 0 && shape[3].dim_value() > 0 &&
        likely_layout(facts_of(input.type(), [](const std::string&) { return Dim(); })) != "NHWC")
      set_constant(*size, fmt::format("{},{}", shape[2].dim_value(), shape[3].dim_value()));
    return;
  }
}

/// Returns false if the part has no constant and no input of that name.
bool apply_setting(JoinPart& part, const std::string& word, const std::string& text, Suggestion& suggestion) {
  GraphProto& graph = *part.model.proto().mutable_graph();
  const auto is_it = [&](const auto& each) {
    suggestion.consider(each.name());
    return is_named(word, part.name, each.name());
  };
  if (const auto input = std::ranges::find_if(graph.input(), is_it); input != graph.input().end()) {
    const std::string name = input->name();
    set_defaults(part.model, {{name, text, absl::EndsWithIgnoreCase(text, ".npy")}});
    if (part.model.proto().ir_version() != onnx::IR_VERSION_2017_11_3)
      drop_if(*graph.mutable_input(), [&](const auto& each) { return each.name() == name; });
    return true;
  }
  const auto constant = std::ranges::find_if(*graph.mutable_initializer(), is_it);
  // The weights of a network have names such as `mean` too.
  if (constant == graph.mutable_initializer()->end() || (part.model.made_from && word == constant->name()))
    return false;
  set_constant(*constant, text);
  return true;
}

}  // namespace

std::span<const ReadyStep> ready_steps() {
  static constexpr auto steps = std::to_array<ReadyStep>({
#include <steps.inc>
  });
  return steps;
}

const ReadyStep* find_step(std::string_view name) {
  for (const ReadyStep& each : ready_steps()) {
    if (absl::EqualsIgnoreCase(each.name, name)) return &each;
  }
  return nullptr;
}

const ReadyStep& step_named(std::string_view name) {
  if (const ReadyStep* step = find_step(name)) return *step;
  std::vector<std::string_view> names;
  std::ranges::transform(ready_steps(), std::back_inserter(names), &ReadyStep::name);
  throw Error("there is no step {}; they are {}", quote(name), fmt::join(names, ", "));
}

JoinPart ReadyStep::part() const {
  return {std::string(name), parse_source(std::make_shared<Text>(std::string(text)), Format::Text).model,
          true};
}

NamePairs settings_of(const Model& step) {
  NamePairs settings;
  const GraphProto& graph = step.proto().graph();
  for (const TensorProto& constant : graph.initializer()) {
    if (std::ranges::count(graph.input(), constant.name(), &onnx::ValueInfoProto::name) > 0) continue;
    std::vector<std::string> words(constant.string_data().begin(), constant.string_data().end());
    const std::string raw = raw_bytes(constant);
    for (std::int64_t at = std::ssize(words); at < element_count(constant); ++at)
      words.push_back(fmt::format("{:g}", real_at(raw, constant.data_type(), at)));
    settings.emplace_back(constant.name(), fmt::to_string(fmt::join(words, ",")));
  }
  return settings;
}

void apply_settings(std::vector<JoinPart>& parts, const NamePairs& settings) {
  for (size_t at = 0; at + 1 < parts.size(); ++at) {
    if (parts[at].is_step) follow_image_size(parts[at], parts[at + 1].model.proto().graph());
  }
  for (const auto& [name, text] : settings) {
    Suggestion suggestion(name);
    bool is_used = false;
    try {
      for (JoinPart& part : parts) is_used |= apply_setting(part, name, text, suggestion);
    } catch (const Error& error) {
      throw Error("cannot set {}: {}", quote(name), error.what());
    }
    if (!is_used)
      throw Error("no part has a setting or an input {}{}", quote(name),
                  suggestion.name() != name ? suggestion.question() : "");
  }
}

}  // namespace onnx_lsp
