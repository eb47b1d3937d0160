// Cuts a match out as a small model, so that its rule is tried on inputs that the model's own may never give.

#include <absl/strings/str_cat.h>
#include <absl/strings/str_join.h>

#include "onnx_lsp/model/elements.h"
#include "onnx_lsp/model/ir_versions.h"
#include "onnx_lsp/rewrite/user_rules.h"
#include "onnx_lsp/support/spelling.h"

namespace onnx_lsp {
namespace {

/// A rule is tried at no more kinds of match than this. The run of the whole model sees the others.
constexpr size_t most_kinds = 32;
constexpr size_t most_scales = 4;
/// A larger number is a mask or a bound that stands for infinity.
constexpr double largest_threshold = 1e6;
/// A batch has the first of these sizes, and any other axis about the second. One that is unknown has the
/// first.
constexpr std::int64_t trial_batch = 3;
constexpr std::int64_t trial_size = 5;
constexpr std::int64_t most_trial_elements_shown = 12;

void add_scale(RuleTrial& trial, double number) {
  const double size = std::abs(number);
  if (size < largest_threshold && std::ranges::count(trial.numbers, number) == 0)
    trial.numbers.insert(trial.numbers.begin(), number);
  if (size > moderate_scale && size < largest_threshold && trial.scales.size() < most_scales &&
      std::ranges::count(trial.scales, size) == 0)
    trial.scales.push_back(size);
}

void add_scales(RuleTrial& trial, const NodeProto& node) {
  if (node.op_type() == "IsNaN" || node.op_type() == "IsInf")
    trial.numbers.insert(trial.numbers.begin(), node.op_type() == "IsNaN" ? std::nan("") : HUGE_VAL);
  for (const AttributeProto& each : node.attribute()) {
    add_scale(trial, each.f());
    if (each.has_t() && is_float(each.t().data_type()) && element_count(each.t()) == 1)
      add_scale(trial, real_at(raw_bytes(each.t()), each.t().data_type(), 0));
  }
}

/// Gives the element of a tensor that broadcasting takes to an element of a larger one.
std::int64_t element_for(const TensorProto& tensor, const TensorProto& larger, std::int64_t element) {
  std::int64_t own = 0;
  std::int64_t stride = 1;
  for (int back = 1; back <= std::min(tensor.dims_size(), larger.dims_size()); ++back) {
    const std::int64_t size = tensor.dims(tensor.dims_size() - back);
    own += element % larger.dims(larger.dims_size() - back) % size * stride;
    element /= larger.dims(larger.dims_size() - back);
    stride *= size;
  }
  return own;
}

bool has_real_numbers(const TensorProto& tensor) {
  return bit_width(tensor.data_type()) >= CHAR_BIT && !is_complex(tensor.data_type()) &&
         !tensor.raw_data().empty();
}

std::string number_at(const TensorProto& tensor, std::int64_t at) {
  return fmt::format("{:.6g}", real_at(tensor.raw_data(), tensor.data_type(), at));
}

std::string first_elements(const TensorProto& tensor) {
  const std::int64_t count = has_real_numbers(tensor) ? *element_count(tensor) : 0;
  std::vector<std::string> texts;
  texts.reserve(most_trial_elements_shown);
  for (std::int64_t at = 0; at < std::min(count, most_trial_elements_shown); ++at)
    texts.push_back(number_at(tensor, at));
  return fmt::format("{} {{{}{}}}", array_type(tensor), fmt::join(texts, ", "),
                     count > most_trial_elements_shown ? ", …" : "");
}

}  // namespace

std::string RuleTrials::kind_of(const RuleMatch& match) const {
  std::string kind;
  for (const Node* node : match.nodes) {
    kind += node->proto->op_type();
    for (const AttributeProto& each : node->proto->attribute()) kind += each.SerializeAsString();
  }
  std::vector<Dim> sizes{1};
  for (const Value* input : match.inputs()) {
    const Facts& facts = draft_.facts(input);
    absl::StrAppend(&kind, ";", facts.dtype, contents_text(facts).value_or(""));
    // What matters of a size is whether it is 1, and which others it is equal to.
    for (const Dim& size : facts.shape.value_or(Dims())) {
      const auto place = std::ranges::find(sizes, size) - sizes.begin();
      absl::StrAppend(&kind, ",", place);
      if (place == std::ssize(sizes)) sizes.push_back(size);
    }
  }
  return kind;
}

/// A constant stays what it is, as do sizes, and any other value becomes an input.
bool RuleTrials::declare(const Value& value, RuleTrial& trial) const {
  GraphProto& graph = *trial.pattern.proto().mutable_graph();
  const Facts facts = inference_->of(value).mapped([&](const Dim& size) {
    return size.is_known() ? size.substitute([&](const Dim& symbol) -> Dim {
      const auto found = sizes_.find(symbol.text());
      return found != sizes_.end() ? found->second : trial_batch;
    })
                           : size;
  });
  if (facts.kind != Kind::Tensor || facts.dtype == 0) return false;
  Dims shape = facts.shape.value_or(Dims{trial_batch, trial_size});
  std::ranges::replace_if(shape, [](const Dim& each) { return !each.integer(); }, Dim(trial_batch));
  const auto integers = facts.contents ? as_integers(*facts.contents) : std::nullopt;
  const auto reals = reals_of(facts);
  if (integers && integers->size() == 1) add_scale(trial, static_cast<double>(integers->front()));
  if (reals && reals->size() == 1) add_scale(trial, reals->front());
  const TensorProto* stored = draft_.constants().stored(&value);
  const auto filler = stored == nullptr && !integers && !reals ? draft_.uniform(&value) : std::nullopt;
  if (stored == nullptr && !integers && !reals && !filler) {
    onnx::ValueInfoProto& input = *graph.add_input();
    input.set_name(std::string(value.name));
    write_type(Facts::tensor(facts.dtype, shape), *input.mutable_type());
    return true;
  }
  TensorProto& tensor = *graph.add_initializer();
  if (stored != nullptr) {
    tensor = *stored;
  } else {
    tensor.set_data_type(facts.dtype);
    tensor.set_raw_data("");
    for (const Dim& size : shape) tensor.add_dims(*size.integer());
    for (std::int64_t at = 0; at < element_count(tensor); ++at)
      integers ? append_integer(tensor, (*integers)[at])
               : append_number(tensor, reals ? (*reals)[at] : *filler);
  }
  tensor.set_name(std::string(value.name));
  return true;
}

void RuleTrials::add(const RuleMatch& match, const Replacement& replacement) {
  auto& kinds = kinds_[match.rule];
  if (kinds.size() == most_kinds || !kinds.insert(kind_of(match)).second) return;
  if (!inference_) {
    inference_ = draft_.infer_by_names();
    sizes_ = ValidSizes(draft_.index(), {}).choose(trial_batch, trial_size);
  }
  RuleTrial trial{match.rule,
                  Refusal(match.last(), ""),
                  {},
                  {},
                  {},
                  {moderate_scale},
                  {0.5, -1.5, 0, 2.5, 1, -1, -0.5, 2, -3},
                  true};
  static_cast<Provenance&>(trial.pattern) = draft_.model();
  onnx::ModelProto& model = trial.pattern.proto();
  model.set_ir_version(std::max(draft_.model().proto().ir_version(), first_ir_with_defaults));
  *model.mutable_opset_import() = *match.last().scope->opsets;
  *model.mutable_functions() = draft_.model().proto().functions();
  model.mutable_graph()->set_name("match");
  if (!std::ranges::all_of(match.inputs(), [&](const Value* each) { return declare(*each, trial); })) return;
  for (const int slot : match.rule->named) {
    if (match.slots[slot] && match.slots[slot]->value != nullptr)
      trial.variables.try_emplace(match.slots[slot]->value->name, match.rule->variables[slot].name);
  }
  model.mutable_graph()->add_output()->set_name(std::string(match.result->name));
  for (const Value* each : replacement.taken_over)
    model.mutable_graph()->add_output()->set_name(std::string(each->name));
  trial.replacement = trial.pattern.copy();
  onnx::ModelProto& other = trial.replacement.proto();
  for (const Node* node : match.sorted_nodes()) {
    add_scales(trial, *model.mutable_graph()->add_node() = *node->proto);
    trial.is_elementwise &= has_trait(node, Trait::Elementwise);
    if (std::ranges::count(replacement.unneeded, node) == 0)
      *other.mutable_graph()->add_node() = *node->proto;
  }
  int names = 0;
  for (const NodeProto& node : replacement.spell(
           match, [&](const std::string& stem) { return fmt::format("{} {}", stem, ++names); })) {
    add_scales(trial, *other.mutable_graph()->add_node() = node);
    if (!imported_version(other.opset_import(), node.domain())) {
      other.add_opset_import()->set_domain(node.domain());
      other.mutable_opset_import()->rbegin()->set_version(newest_opset(node.domain()).value_or(1));
    }
  }
  all.push_back(std::move(trial));
}

bool overflows(const Counterexample& example) {
  const TensorProto& expected = example.expected.front();
  const TensorProto& found = example.found.front();
  if (array_type(expected) != array_type(found) || !has_real_numbers(expected)) return false;
  return std::ranges::any_of(std::views::iota(std::int64_t{0}, *element_count(expected)),
                             [&](std::int64_t at) {
                               return std::isfinite(real_at(expected.raw_data(), expected.data_type(), at)) &&
                                      !std::isfinite(real_at(found.raw_data(), found.data_type(), at));
                             });
}

std::string example_text(const RuleTrial& trial, const Counterexample& example) {
  const auto outputs = std::ranges::mismatch(example.expected, example.found, {}, &TensorProto::raw_data,
                                             &TensorProto::raw_data);
  const bool has_pair = outputs.in1 != example.expected.end() && outputs.in2 != example.found.end();
  const TensorProto& expected = has_pair ? *outputs.in1 : example.expected.front();
  const TensorProto& found = has_pair ? *outputs.in2 : example.found.front();
  const bool is_alike = array_type(expected) == array_type(found) && has_real_numbers(expected);
  std::int64_t worst = 0;
  double largest = -1;
  for (std::int64_t at = 0; is_alike && at < element_count(expected); ++at) {
    const double wanted = real_at(expected.raw_data(), expected.data_type(), at);
    const double given = real_at(found.raw_data(), found.data_type(), at);
    const double gap = std::isnan(wanted) || wanted == given ? 0
                       : std::isfinite(given - wanted)       ? std::abs(given - wanted)
                                                             : HUGE_VAL;
    if (gap > largest) std::tie(worst, largest) = std::pair(at, gap);
  }
  const bool shows_one =
      is_alike && trial.is_elementwise && std::ranges::all_of(example.inputs, has_real_numbers);
  std::vector<std::string> inputs;
  for (const TensorProto& each : example.inputs) {
    const auto variable = trial.variables.find(each.name());
    inputs.push_back(
        fmt::format("{} = {}", variable != trial.variables.end() ? variable->second : quote(each.name()),
                    shows_one ? number_at(each, element_for(each, expected, worst)) : first_elements(each)));
  }
  const std::string start = inputs.empty() ? "" : fmt::format("for {}, ", fmt::join(inputs, " and "));
  if (!is_alike)
    return fmt::format("{}the pattern gives {}, and the replacement {}", start, first_elements(expected),
                       first_elements(found));
  return fmt::format("{}the pattern gives {}{}, and the replacement {}", start, number_at(expected, worst),
                     shows_one ? "" : fmt::format(" as element {}", worst), number_at(found, worst));
}

}  // namespace onnx_lsp
