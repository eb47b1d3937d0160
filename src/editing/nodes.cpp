#include <numeric>

#include "onnx_lsp/editing/nodes.h"
#include "onnx_lsp/model/elements.h"

namespace onnx_lsp {
namespace {

const AttributeProto& given_or_default(const Node& node, const std::string& name) {
  if (const auto* given = find_attribute(node.proto->attribute(), name)) return *given;
  const auto declared = node.schema->attributes().find(name);
  return declared != node.schema->attributes().end() ? declared->second.default_value
                                                     : AttributeProto::default_instance();
}

}  // namespace

std::int64_t integer_of(const Node& node, const std::string& name, std::int64_t otherwise) {
  const auto& found = given_or_default(node, name);
  return found.has_name() ? found.i() : otherwise;
}

double real_of(const Node& node, const std::string& name) { return given_or_default(node, name).f(); }

std::string text_of(const Node& node, const std::string& name) { return given_or_default(node, name).s(); }

Integers integers_of(const Node& node, std::string_view name) {
  const auto* given = find_attribute(node.proto->attribute(), name);
  return given != nullptr ? Integers(given->ints().begin(), given->ints().end()) : Integers();
}

std::optional<std::vector<double>> reals_of(const Facts& facts) {
  if (!facts.reals) return std::nullopt;
  std::vector<double> numbers;
  for (const Real& each : *facts.reals) {
    if (!each.number()) return std::nullopt;
    numbers.push_back(*each.number());
  }
  return numbers;
}

std::optional<Integers> list_of(const Draft& draft, const Node& node, std::string_view attribute,
                                size_t position) {
  if (const auto* given = find_attribute(node.proto->attribute(), attribute))
    return Integers(given->ints().begin(), given->ints().end());
  return input_of(node, position) != nullptr ? draft.integers(node.inputs[position]) : Integers();
}

std::optional<Integers> permutation_of(const Draft& draft, const Node& node) {
  if (const auto* given = find_attribute(node.proto->attribute(), "perm"))
    return Integers(given->ints().begin(), given->ints().end());
  const auto& shape = draft.facts(input_of(node, 0)).shape;
  if (!shape) return std::nullopt;
  Integers reversed(shape->size());
  std::iota(reversed.rbegin(), reversed.rend(), 0);
  return reversed;
}

std::optional<std::vector<Cutting>> cuttings_of(const Draft& draft, const Node& node) {
  enum : std::uint8_t { Data, Starts, Ends, Axes, Steps };
  const auto& shape = draft.facts(input_of(node, Data)).shape;
  const auto starts = list_of(draft, node, "starts", Starts);
  const auto ends = list_of(draft, node, "ends", Ends);
  const auto axes = list_of(draft, node, "axes", Axes);
  const auto steps = list_of(draft, node, "steps", Steps);
  if (!shape || !starts || !ends || !axes || !steps || ends->size() != starts->size()) return std::nullopt;
  std::vector<Cutting> cuttings;
  for (size_t at = 0; at < starts->size(); ++at) {
    const std::int64_t axis =
        from_start(at < axes->size() ? (*axes)[at] : static_cast<std::int64_t>(at), shape->size());
    if (axis < 0 || axis >= std::ssize(*shape)) return std::nullopt;
    cuttings.push_back({axis, (*starts)[at], (*ends)[at], at < steps->size() ? (*steps)[at] : 1});
  }
  return cuttings;
}

std::optional<AttributeProto> take_attribute(NodeProto& node, std::string_view name) {
  auto& attributes = *node.mutable_attribute();
  const auto found = std::ranges::find_if(attributes, [&](const auto& each) { return each.name() == name; });
  if (found == attributes.end()) return std::nullopt;
  AttributeProto taken = *found;
  attributes.erase(found);
  return taken;
}

void set_attribute(NodeProto& node, AttributeProto attribute) {
  take_attribute(node, attribute.name());
  *node.add_attribute() = std::move(attribute);
}

void set_input(NodeProto& node, int position, const std::string& name) {
  while (node.input_size() <= position) node.add_input("");
  node.set_input(position, name);
  while (!node.input().empty() && node.input().rbegin()->empty()) node.mutable_input()->RemoveLast();
}

bool repeats_along(const TensorProto& tensor, size_t axis) {
  const std::string_view data = tensor.raw_data();
  if (data.empty() || bit_width(tensor.data_type()) < CHAR_BIT) return false;
  size_t row = data.size();
  for (size_t each = 0; each <= axis; ++each) row /= tensor.dims(static_cast<int>(each));
  const auto count = static_cast<size_t>(tensor.dims(static_cast<int>(axis)));
  for (size_t at = 0; at < data.size() / row; ++at) {
    if (data.substr(at * row, row) != data.substr((at - (at % count)) * row, row)) return false;
  }
  return true;
}

void set_list(Draft& draft, NodeProto& node, const std::string& attribute, const Integers& list) {
  constexpr int first_with_inputs = 13;
  draft.opset() < first_with_inputs ? set_attribute(node, onnx::MakeAttribute(attribute, list))
                                    : set_input(node, 1, draft.add_integers(list));
}

Dims allowing_empty(Dims sizes) {
  for (Dim& size : sizes) size = size.substitute([](const Dim& each) { return Dim::symbol(each.text(), 0); });
  return sizes;
}

std::optional<Integers> reshape_target(const Dims& from, const Dims& to) {
  Integers target;
  bool may_be_empty = false;
  for (size_t axis = 0; axis < to.size(); ++axis) {
    const Dim& size = to[axis];
    target.push_back(size.integer() > 0                         ? *size.integer()
                     : axis < from.size() && size == from[axis] ? 0
                                                                : -1);
    may_be_empty |= target.back() == 0 && !at_most(1, size);
  }
  // The size for a -1 cannot be worked out from an empty tensor, unless that size is the one that is 0.
  const auto wildcards = std::ranges::count(target, -1);
  return wildcards == 0 || (wildcards == 1 && !may_be_empty) ? std::optional(target) : std::nullopt;
}

}  // namespace onnx_lsp
