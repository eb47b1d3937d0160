#include "onnx_lsp/runtime/comparison.h"

#include <absl/strings/str_join.h>

#include "onnx_lsp/analysis/flow.h"
#include "onnx_lsp/analysis/statistics.h"
#include "onnx_lsp/analysis/stored.h"
#include "onnx_lsp/model/elements.h"
#include "onnx_lsp/runtime/recorder.h"
#include "onnx_lsp/support/spelling.h"

namespace onnx_lsp {
namespace {

constexpr std::int64_t compared_at_once = 16'384;
constexpr size_t longest_shown_string = 40;

bool has_numbers(int dtype) { return bit_width(dtype) > 0 && !is_complex(dtype); }

bool is_main_output(const Index& index, const Value& value) {
  return value.is_output && value.scope == &index.main();
}

}  // namespace

Comparison::Comparison(const Snapshot& own, const RunRequest& request, const fs::path& folder,
                       RunResults& results)
    : own_(own), request_(request), results_(results), path_(folder / "expected") {
  results.gaps.resize(own.index().values().size());
}

void Comparison::keep(size_t key, const TensorView& tensor) {
  reader_.reset();
  Kept& kept = kept_[key].emplace_back(Kept{tensor.dtype, {tensor.shape.begin(), tensor.shape.end()}});
  if (tensor.strings != nullptr) {
    for (const std::string& text : *tensor.strings) kept.string_sizes.push_back(text.size());
  }
  kept.offset = tensor.strings != nullptr ? file_.append(absl::StrJoin(*tensor.strings, ""))
                                          : file_.append(tensor.data);
}

void Comparison::expect_arrays(const fs::path& file) {
  const Scope& main = own_.index().main();
  std::vector<std::string> unknown;
  size_t position = 0;
  const Value* value = nullptr;
  const auto is_of_result = [&](std::string_view name) {
    value = main.find(name);
    // NumPy names the arrays that it is given without names by their positions.
    if (value == nullptr && position < main.outputs.size() && name == fmt::format("arr_{}", position))
      value = main.outputs[position];
    ++position;
    if (value == nullptr) unknown.emplace_back(name);
    return value != nullptr && value->producer != nullptr;
  };
  read_arrays(file, is_of_result, [&](const TensorProto& tensor) {
    pairs_[value] = {.partner = value->id,
                     .own = is_float(tensor.data_type())
                                ? dequantization_of(own_, *value).value_or(Dequantization())
                                : Dequantization()};
    keep(value->id, TensorView::of(tensor));
  });
  const std::string names = some_names(unknown);
  if (pairs_.empty())
    throw Error("no array in {} has the name of a result, such as the output {}{}", quote(file.string()),
                quote(main.outputs.empty() ? "" : main.output_name(0)),
                names.empty() ? "" : "; it has " + names);
  if (!unknown.empty())
    results_.notes.push_back("these expected arrays name no value of the model, and were not compared: " +
                             names);
}

void Comparison::expect_model(const Snapshot& other) {
  other_ = &other;
  const std::vector<const Value*> partners = pair_values(own_, other);
  for (const Value& value : own_.index().values()) {
    const Value* partner = partners[value.id];
    if (partner == nullptr) continue;
    const auto ours = dequantization_of(own_, value);
    const auto theirs = dequantization_of(other, *partner);
    // Two integers are compared as they are, unless the scales of both are known.
    const bool scales_both =
        (ours || is_float(own_.facts(value).dtype)) && (theirs || is_float(other.facts(*partner).dtype));
    pairs_[&value] =
        scales_both ? Pair{partner->id, ours.value_or(Dequantization()), theirs.value_or(Dequantization())}
                    : Pair{partner->id};
    kept_[partner->id];
    if (partner->name != value.name) results_.gaps[value.id].partner = partner->name;
  }
}

void Comparison::expect(const Value& of_other, const TensorView& tensor) {
  if (kept_.contains(of_other.id)) keep(of_other.id, tensor);
}

void Comparison::compare(const Value& value, const TensorView& tensor) {
  const auto pair = pairs_.find(&value);
  if (pair == pairs_.end()) return;
  const std::vector<Kept>& all = kept_[pair->second.partner];
  if (pair->second.times >= all.size()) return;
  const Kept& expected = all[pair->second.times++];
  Gap& gap = results_.gaps[value.id];
  const bool has_strings = tensor.strings != nullptr;
  const bool wants_strings = expected.dtype == TensorProto::STRING;
  if ((!has_strings && !has_numbers(tensor.dtype)) || (!wants_strings && !has_numbers(expected.dtype)))
    return;
  if (std::ranges::equal(tensor.shape, expected.shape) && has_strings == wants_strings)
    return has_strings ? compare_strings(tensor, expected, gap)
                       : compare_elements(tensor, expected, pair->second, gap);
  // Inside two models, values of one name and two shapes are more often two things than one that went wrong.
  if (other_ != nullptr && !is_main_output(own_.index(), value)) return;
  gap.is_compared = gap.differs = true;
  gap.largest = INFINITY;
  gap.mismatch = fmt::format("it is {}, where {} is expected", array_type(tensor.dtype, tensor.shape),
                             array_type(expected.dtype, expected.shape));
}

std::string_view Comparison::read_back(std::uint64_t offset, std::uint64_t size) {
  return (reader_ ? *reader_ : reader_.emplace(Bytes::of_file(path_))).read(offset, size);
}

void Comparison::compare_strings(const TensorView& tensor, const Kept& expected, Gap& gap) {
  gap.is_compared = true;
  std::uint64_t offset = expected.offset;
  for (int at = 0; at < tensor.strings->size() && !gap.differs; ++at) {
    const std::string_view wanted = read_back(offset, expected.string_sizes[at]);
    offset += wanted.size();
    if (wanted == tensor.strings->Get(at)) continue;
    gap.differs = true;
    gap.largest = INFINITY;
    gap.mismatch = fmt::format("its element {} is {}, where {} is expected", at,
                               quote(shortened(tensor.strings->Get(at), longest_shown_string)),
                               quote(shortened(wanted, longest_shown_string)));
  }
}

void Comparison::compare_elements(const TensorView& tensor, const Kept& expected, const Pair& pair,
                                  Gap& gap) {
  gap.is_compared = true;
  const std::int64_t count = tensor.count();
  // An index or a token is right or wrong.
  static const RunRequest exactly{.atol = 0, .rtol = 0};
  const auto is_whole = [](int dtype, const Dequantization& each) {
    return !is_float(dtype) && each.scale == 1 && each.zero_point == 0;
  };
  const bool are_whole = is_whole(tensor.dtype, pair.own) && is_whole(expected.dtype, pair.other);
  const bool is_exact = are_whole || (other_ == nullptr && is_whole(tensor.dtype, pair.own));
  std::vector<double> ours;
  std::vector<double> theirs;
  const auto size_of = [&](std::int64_t elements) {
    return ((elements * bit_width(expected.dtype)) + CHAR_BIT - 1) / CHAR_BIT;
  };
  for (std::int64_t first = 0; first < count; first += compared_at_once) {
    const std::int64_t length = std::min(compared_at_once, count - first);
    ours.resize(length);
    theirs.resize(length);
    const std::string_view bytes = read_back(expected.offset + size_of(first), size_of(length));
    read_numbers(tensor, first, pair.own, ours);
    read_numbers({expected.dtype, {}, bytes}, 0, pair.other, theirs);
    add_differences(ours, theirs, is_exact ? exactly : request_, gap);
    if (!are_whole) continue;
    // From here on a double no longer holds every integer.
    constexpr double first_inexact = 0x1p53;
    const TensorView block{tensor.dtype, {}, tensor.data.substr(first * bit_width(tensor.dtype) / CHAR_BIT)};
    for (std::int64_t at = 0; at < length; ++at) {
      if (std::abs(ours[at]) < first_inexact || ours[at] != theirs[at]) continue;
      const double distance = integer_distance(block, {expected.dtype, {}, bytes}, at);
      gap.differs |= distance > 0;
      gap.largest = std::max(gap.largest, distance);
      gap.squared_error += distance * distance;
    }
  }
}

/// A value without a partner is taken to have the error of the worst value that it is made from.
void Comparison::find_added_errors() {
  const Index& index = own_.index();
  std::vector<double> errors(index.values().size());
  results_.added_errors.resize(index.nodes().size());
  for (const Node& node : index.nodes()) {
    double given = 0;
    for (const Value* input : reads(node)) given = std::max(given, errors[input->id]);
    for (const Value* output : node.outputs) {
      if (output == nullptr) continue;
      const Gap& gap = results_.gaps[output->id];
      // A weight's error is laid at the node that uses it.
      const bool is_stored = output->is_constant();
      errors[output->id] = is_stored ? 0 : gap.is_compared ? gap.relative_error() : given;
      if (gap.differs && errors[output->id] > given)
        results_.added_errors[node.id] = std::max(results_.added_errors[node.id], errors[output->id] - given);
    }
  }
}

std::string Comparison::difference_text(const Value& value) const {
  const Gap& gap = results_.gaps[value.id];
  std::string text = fmt::format(
      "{} is the first value to differ{}: {}", quote(value.name),
      gap.partner.empty() ? "" : " from its partner, " + quote(gap.partner),
      !gap.mismatch.empty()     ? gap.mismatch
      : std::isinf(gap.largest) ? "only one of the two has a NaN or an infinity at some place"
                                : fmt::format("by up to {}, with a relative error of {}",
                                              brief_number(gap.largest), brief_number(gap.relative_error())));
  const Node* theirs =
      other_ != nullptr ? other_->index().values()[pairs_.at(&value).partner].producer : nullptr;
  if (theirs == nullptr) return text;
  if (theirs->proto->op_type() != value.producer->proto->op_type())
    return fmt::format("{}. It comes from {} here, and from {} there", text,
                       printable(value.producer->proto->op_type()), printable(theirs->proto->op_type()));
  WeightReader our_weights(own_.model());
  WeightReader their_weights(other_->model());
  for (size_t at = 0; at < std::min(value.producer->inputs.size(), theirs->inputs.size()); ++at) {
    const Value* input = value.producer->inputs[at];
    const auto* ours = input != nullptr ? stored_tensor(*input) : nullptr;
    const auto* other = theirs->inputs[at] != nullptr ? stored_tensor(*theirs->inputs[at]) : nullptr;
    if (ours == nullptr || other == nullptr || !are_comparable(*ours, *other) ||
        is_float(ours->data_type()) != is_float(other->data_type()))
      continue;
    if (const Distance apart = distance(our_weights, *ours, their_weights, *other); apart.differing > 0)
      text += fmt::format(". Its weight {} differs in {}, by up to {}", quote(input->name),
                          count_of(apart.differing, "element"), brief_number(apart.largest));
  }
  return text;
}

void Comparison::finish() {
  const Index& index = own_.index();
  const Value* first = nullptr;
  // Within one node of the main graph, a value in a subgraph or a function comes before that node's own
  // results.
  const auto place = [](const Value& value) {
    const Node* top = top_node_of(*value.producer);
    return std::pair(top->position, top == value.producer);
  };
  bool has_output = false;
  bool lacks_output = false;
  bool any_differs = false;
  for (const Value& value : index.values()) {
    const Gap& gap = results_.gaps[value.id];
    const bool is_output = is_main_output(index, value);
    if (is_output && !gap.is_compared && other_ != nullptr && !results_.failure)
      results_.notes.push_back(fmt::format(
          "the output {} was not compared: it has no partner, or is no tensor of numbers or strings",
          quote(value.name)));
    has_output |= is_output && gap.is_compared;
    lacks_output |= is_output && !gap.is_compared && value.producer != nullptr && other_ != nullptr;
    any_differs |= gap.differs;
    results_.outputs_differ |= is_output && gap.differs;
    if (gap.differs && value.producer != nullptr && (!value.is_constant() || is_output) &&
        (first == nullptr || place(value) < place(*first)))
      first = &value;
  }
  // Where an output cannot be compared, or none is expected, the other values stand for it.
  if (!has_output || lacks_output) results_.outputs_differ = any_differs;
  if (!results_.failure && std::ranges::none_of(results_.gaps, &Gap::is_compared))
    results_.failure.message =
        "no value could be compared: only tensors of numbers or strings are, and only where they have a "
        "partner";
  if (first != nullptr)
    results_.first_difference = {static_cast<int>(first->id), static_cast<int>(first->producer->id),
                                 difference_text(*first)};
  find_added_errors();
}

}  // namespace onnx_lsp
