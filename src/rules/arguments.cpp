#include "onnx_lsp/rules/arguments.h"

#include <absl/strings/match.h>

#include "onnx_lsp/analysis/node_queries.h"

namespace onnx_lsp {
namespace {

using onnx::OpSchema;

Datum repeated(std::int64_t number, std::int64_t count) {
  return count > 0 && count <= 2 * max_rank ? Datum::of_sizes(Dims(count, number)) : Datum();
}

Datum first_axes(std::int64_t count, bool is_reversed = false) {
  Dims axes;
  for (std::int64_t axis = 0; axis < std::min(count, max_rank); ++axis)
    axes.emplace_back(is_reversed ? count - 1 - axis : axis);
  return count > 0 ? Datum::of_sizes(axes) : Datum();
}

/// Gives the defaults that the schemas have only in prose.
Datum unwritten_default(const OpSchema& schema, std::string_view role, const Facts& first,
                        const Facts& second) {
  const std::string& op = schema.Name();
  const auto names = [&](std::string_view name) { return is_role(name, role); };
  const std::int64_t rank = first.shape ? std::ssize(*first.shape) : 0;
  const bool has_window = schema.attributes().contains("kernel_shape");
  if (has_window && names("pads")) return repeated(0, 2 * (rank - 2));
  if (has_window && (names("strides") || names("dilations"))) return repeated(1, rank - 2);
  if (has_window && names("output_padding")) return repeated(0, rank - 2);
  if (names("kernel_shape") && is_among(op, "Conv ConvTranspose") && second.shape && second.shape->size() > 2)
    return Datum::of_sizes({second.shape->begin() + 2, second.shape->end()});
  if (op == "Transpose" && names("perm")) return first_axes(rank, true);
  if (op == "Slice" && names("steps")) return Datum::of(Dim(1));
  if (op == "Slice" && names("axes") && second.shape && second.shape->size() == 1)
    return first_axes(second.shape->front().integer().value_or(0));
  if (op == "Clip" && (names("min") || names("max")))
    return Datum::of(Number::of_float((names("min") ? -1 : 1) * std::numeric_limits<double>::infinity()));
  const bool is_zero = (op == "Pad" && names("value")) || (op == "Trilu" && names("k")) ||
                       names("training_mode") ||
                       (is_among(op, "Conv ConvTranspose LayerNormalization") && names("B"));
  return is_zero ? Datum::of(Dim(0)) : Datum();
}

}  // namespace

bool is_role(std::string_view a, std::string_view b) {
  const auto plain = [](std::string_view role) { return role == "constant_value" ? "value" : role; };
  return absl::EqualsIgnoreCase(plain(a), plain(b));
}

std::vector<std::string> roles_of(const std::vector<const OpSchema*>& history, bool with_outputs) {
  std::vector<std::string> roles;
  const auto add = [&](const std::string& role) {
    if (std::ranges::none_of(roles, [&](const auto& each) { return is_role(each, role); }))
      roles.push_back(role);
  };
  for (const OpSchema* schema : history | std::views::reverse) {
    for (const auto& each : schema->inputs()) add(each.GetName());
    const size_t inputs = roles.size();
    for (const auto& each : schema->attributes()) add(each.first);
    std::sort(roles.begin() + static_cast<std::ptrdiff_t>(inputs), roles.end());
    for (size_t at = 1; with_outputs && at < schema->outputs().size(); ++at)
      add(schema->outputs()[at].GetName());
  }
  return roles;
}

int position_of(const std::vector<OpSchema::FormalParameter>& parameters, std::string_view role) {
  const auto found =
      std::ranges::find_if(parameters, [&](const auto& each) { return is_role(each.GetName(), role); });
  return found != parameters.end() ? static_cast<int>(found - parameters.begin()) : -1;
}

std::string_view role_at(const OpSchema* schema, const OpSchema* newest, size_t position) {
  for (const OpSchema* each : {schema, newest}) {
    if (each != nullptr && position < each->inputs().size())
      return each->inputs()[position].GetOption() == OpSchema::Variadic ? std::string_view()
                                                                        : each->inputs()[position].GetName();
  }
  return {};
}

Datum default_of(const OpSchema& schema, const OpSchema& newest, std::string_view role, const Facts& first,
                 const Facts& second) {
  for (const OpSchema* each : {&schema, &newest}) {
    for (const auto& [name, declared] : each->attributes()) {
      if (is_role(name, role) && declared.default_value.has_type()) return Datum::of(declared.default_value);
    }
  }
  return unwritten_default(newest, role, first, second);
}

Datum NodeArguments::with_rank(Datum datum, std::string_view role) const {
  if (role != "axis" && role != "axes") return datum;
  // These count their axes in the result, or between the axes.
  if (is_op(&node_, "ConcatFromSequence Flatten OneHot")) return datum;
  const auto& shape =
      subject_.constants.facts(is_op(&node_, "Unsqueeze") ? result_of(node_) : input_of(node_, 0)).shape;
  datum.rank = shape ? static_cast<int>(shape->size()) : 0;
  return datum;
}

Datum NodeArguments::find(size_t position, std::string_view role) const {
  if (role.empty()) role = role_at(node_.schema, newest_, position);
  if (role.empty()) return subject_.datum_of(input_of(node_, position));
  for (const AttributeProto& each : node_.proto->attribute()) {
    if (is_role(each.name(), role)) return with_rank(Datum::of(each), role);
  }
  const int input = node_.schema != nullptr ? position_of(node_.schema->inputs(), role) : -1;
  return input < 0 ? Datum() : with_rank(subject_.datum_of(input_of(node_, input)), role);
}

Datum NodeArguments::default_at(size_t position, std::string_view role) const {
  if (node_.schema == nullptr) return {};
  if (role.empty()) role = role_at(node_.schema, newest_, position);
  const Constants& known = subject_.constants;
  return with_rank(default_of(*node_.schema, *newest_, role, known.facts(input_of(node_, 0)),
                              known.facts(input_of(node_, 1))),
                   role);
}

std::vector<NodeArgument> NodeArguments::beyond(const RuleTerm& term) const {
  const auto by_position =
      static_cast<size_t>(std::ranges::count(term.arguments, "", &RuleTerm::Argument::name));
  std::vector<NodeArgument> found;
  const auto add = [&](std::string_view role, int position, const Datum& datum) {
    for (size_t at = 0; at < term.arguments.size() && !role.empty(); ++at) {
      if (is_role(at < by_position ? role_at(node_.schema, newest_, at) : term.arguments[at].name, role))
        return;
    }
    found.push_back({role, position, with_rank(datum, role)});
  };
  for (size_t at = by_position; at < node_.inputs.size(); ++at) {
    if (!node_.proto->input(static_cast<int>(at)).empty())
      add(role_at(node_.schema, newest_, at), static_cast<int>(at), subject_.datum_of(node_.inputs[at]));
  }
  for (const AttributeProto& each : node_.proto->attribute()) add(each.name(), -1, Datum::of(each));
  return found;
}

bool NodeArguments::is_default(const NodeArgument& argument) const {
  const Datum& datum = argument.datum;
  // An empty tensor is how an input is left out of a Resize.
  if (is_op(&node_, "Resize") && datum.facts != nullptr && datum.facts->shape == Dims{0}) return true;
  return !argument.role.empty() && subject_.are_same(datum, default_at(0, argument.role)) == true;
}

}  // namespace onnx_lsp
