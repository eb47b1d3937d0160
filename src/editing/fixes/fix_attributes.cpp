// The quick fixes for an attribute that is missing, and for one that has become an input.

#include <onnx/defs/schema.h>

#include "onnx_lsp/editing/fixes/fixing.h"
#include "onnx_lsp/editing/nodes.h"
#include "onnx_lsp/model/attributes.h"
#include "onnx_lsp/model/elements.h"
#include "onnx_lsp/model/names.h"
#include "onnx_lsp/print/display.h"
#include "onnx_lsp/print/text.h"
#include "onnx_lsp/shapes/schema_checks.h"
#include "onnx_lsp/support/spelling.h"

namespace onnx_lsp {
namespace {

using T = TensorProto;
using Numbers = std::vector<std::int64_t>;

/// Gives the facts of the first of a node's inputs or outputs. Nothing is known of a value that the node does
/// not have.
Facts first_facts(const Fixing& fix, const Values& values) {
  return values.empty() || values.front() == nullptr ? Facts() : fix.snapshot.facts(*values.front());
}

/// The sizes of a shape from `first` on, if they are all numbers.
std::optional<Numbers> fixed_sizes(const Facts& facts, size_t first) {
  if (!facts.shape || facts.shape->size() < first) return std::nullopt;
  Numbers sizes;
  for (const Dim& dim : *facts.shape | std::views::drop(first)) {
    if (!dim.integer()) return std::nullopt;
    sizes.push_back(*dim.integer());
  }
  return sizes;
}

/// An image's batch and channels come before the axes that a window slides along.
constexpr size_t first_spatial_axis = 2;

/// The kernels that are worth trying: one as large as the strides, the largest that gives the declared
/// result, and the small square ones.
std::vector<Numbers> likely_kernels(const Node& node, const Facts& data, const Facts& result) {
  if (data.shape->size() <= first_spatial_axis) return {};
  const size_t axes = data.shape->size() - first_spatial_axis;
  const auto given = [&](std::string_view name, size_t at, std::int64_t fallback) {
    const auto* list = find_attribute(node.proto->attribute(), name);
    return list != nullptr && std::cmp_less(at, list->ints_size()) ? list->ints(static_cast<int>(at))
                                                                   : fallback;
  };
  const auto from = fixed_sizes(data, first_spatial_axis);
  const auto to = fixed_sizes(result, first_spatial_axis);
  Numbers tiling;
  Numbers solved;
  for (size_t axis = 0; axis < axes; ++axis) {
    tiling.push_back(given("strides", axis, 1));
    if (!from || !to || to->size() != axes) continue;
    const Dim span = Dim((*from)[axis]) + given("pads", axis, 0) + given("pads", axis + axes, 0) -
                     ((Dim((*to)[axis]) - 1) * tiling.back());
    const std::int64_t dilation = std::max<std::int64_t>(given("dilations", axis, 1), 1);
    solved.push_back(((std::max<std::int64_t>(span.integer().value_or(1), 1) - 1) / dilation) + 1);
  }
  std::vector<Numbers> kernels{tiling, solved, Numbers(axes, 2), Numbers(axes, 3), Numbers(axes, 5)};
  // Runtimes refuse padding that is as large as the kernel.
  std::erase_if(kernels, [&](const Numbers& kernel) {
    for (size_t axis = 0; axis < kernel.size(); ++axis) {
      if (kernel[axis] <= std::max(given("pads", axis, 0), given("pads", axis + axes, 0))) return true;
    }
    return kernel.empty();
  });
  return kernels;
}

/// The values that are worth trying for a numeric attribute, the likeliest first.
std::vector<Numbers> likely_numbers(const Fixing& fix, const AttributeProto& attribute) {
  const std::string& name = attribute.name();
  const Facts data = first_facts(fix, fix.node().inputs).innermost();
  const Facts result = first_facts(fix, fix.node().outputs);
  if (is_dtype_attribute(*fix.node().schema, name)) {
    if (result.dtype != 0) return {{result.dtype}};
    return {{T::FLOAT}, {T::INT64}, {T::BOOL}, {T::FLOAT16}, {T::INT32}, {T::DOUBLE}};
  }
  if (name == "shape" || name == "pooled_shape") {
    const auto sizes = fixed_sizes(result, name == "shape" ? 0 : first_spatial_axis);
    return sizes ? std::vector<Numbers>{*sizes} : std::vector<Numbers>();
  }
  // Any other value must fit the input's shape, and no trial can show that it does if that is unknown.
  if (!data.shape) return {};
  const size_t rank = data.shape->size();
  if (name == "kernel_shape") return likely_kernels(fix.node(), data, result);
  if (name == "pads" || name == "paddings") return {Numbers(2 * rank, 0)};
  if (name == "scales") return {Numbers(rank, 1)};
  if (name == "blocksize") return {{2}, {3}, {4}};
  if (name == "axis" || name == "axes") {
    std::vector<Numbers> axes;
    for (std::int64_t axis = 0; std::cmp_less_equal(axis, rank); ++axis) axes.push_back({axis});
    return axes;
  }
  if (name == "k" || name == "size" || name == "num_groups" || name == "num_scan_inputs")
    return {{1}, {2}, {3}};
  // The other attributes are a model's content, such as a vocabulary, and nothing suggests a value for them.
  return {};
}

std::vector<AttributeProto> likely_attributes(const Fixing& fix) {
  AttributeProto blank;
  blank.set_name(fix.fault.suggestion);
  blank.set_type(fix.node().schema->attributes().at(blank.name()).type);
  std::vector<AttributeProto> found;
  for (const std::string_view word : fix.snapshot.registry().allowed_values(*fix.node().schema, blank.name()))
    AttributeSlot(found.emplace_back(blank)).add_string(std::string(word));
  if (element_of(blank.type()) != AttributeProto::INT && element_of(blank.type()) != AttributeProto::FLOAT)
    return found;
  for (const Numbers& numbers : likely_numbers(fix, blank)) {
    const AttributeSlot slot(found.emplace_back(blank));
    for (const std::int64_t number : numbers) std::ignore = slot.add_number(std::to_string(number));
  }
  return found;
}

/// The dtype that the input at `position` must have, or 0 if it depends on an input whose own is unknown.
int dtype_of_input(const Fixing& fix, int position, const AttributeProto& attribute) {
  if (share_type(*fix.node().schema, 0, position)) return first_facts(fix, fix.node().inputs).dtype;
  return element_of(attribute.type()) == AttributeProto::FLOAT ? T::FLOAT : T::INT64;
}

/// The attribute's numbers as a tensor. Returns nothing if the dtype cannot hold them.
std::optional<T> attribute_as_tensor(const AttributeProto& attribute, int dtype) {
  std::vector<double> reals(attribute.floats().begin(), attribute.floats().end());
  Numbers integers(attribute.ints().begin(), attribute.ints().end());
  if (attribute.type() == AttributeProto::FLOAT) reals = {attribute.f()};
  if (attribute.type() == AttributeProto::INT) integers = {attribute.i()};
  std::vector<std::string> words;
  words.reserve(integers.size() + reals.size());
  for (const std::int64_t each : integers) words.push_back(std::to_string(each));
  for (const double each : reals) words.push_back(fmt::to_string(each));
  T tensor;
  tensor.set_data_type(dtype);
  if (attribute.type() != element_of(attribute.type())) tensor.add_dims(std::ssize(words));
  if (!set_elements(tensor, {words.begin(), words.end()})) return std::nullopt;
  for (size_t at = 0; at < reals.size() && !is_float(dtype); ++at) {
    if (real_at(tensor.raw_data(), dtype, at) != reals[at]) return std::nullopt;
  }
  return tensor;
}

/// The attribute of a Constant that gives the numbers of `given` in a dtype.
std::optional<AttributeProto> constant_value(const Fixing& fix, AttributeProto given, int dtype) {
  const AttributeType element = element_of(given.type());
  if (element != AttributeProto::INT && element != AttributeProto::FLOAT) return std::nullopt;
  // TopK's `k` was one number, and its input is a list of one.
  if (given.name() == "k" && given.type() == AttributeProto::INT) {
    given.set_type(AttributeProto::INTS);
    given.add_ints(given.i());
  }
  given.set_name("value_" + attribute_type_name(given.type()));
  const auto* constant =
      fix.snapshot.registry()
          .find("", "Constant", imported_version(*fix.node().scope->opsets, "").value_or(INT_MAX))
          .schema;
  if (dtype == (element == AttributeProto::INT ? T::INT64 : T::FLOAT) && constant != nullptr &&
      constant->attributes().contains(given.name()))
    return given;
  const auto tensor = attribute_as_tensor(given, dtype);
  if (!tensor) return std::nullopt;
  AttributeProto value;
  value.set_name("value");
  value.set_type(AttributeProto::TENSOR);
  *value.mutable_t() = *tensor;
  return value;
}

}  // namespace

void add_attribute(Fixing& fix) {
  for (const AttributeProto& added : likely_attributes(fix)) {
    fix.changes = {};
    *fix.changes.change(fix.node()).add_attribute() = added;
    const auto after = fix.try_changes();
    // A dtype decides only types, and any other attribute only shapes. Faults of the other kind were hidden.
    const bool is_dtype = is_dtype_attribute(*fix.node().schema, added.name());
    if (!after || !after->mends_node() || after->is_node_faulty ||
        std::ranges::count(after->elsewhere, is_dtype, is_type_fault) > 0)
      continue;
    const std::string spelt =
        fix.snapshot.dialect() == Format::Display ? "=" + attribute_repr(added) : text_attribute(added);
    fix.offer(fmt::format("Add the attribute {} as {}", quote(added.name()),
                          is_dtype ? dtype_name(static_cast<int>(added.i()))
                                   : spelt.substr(spelt.find_first_not_of("= ", spelt.find('=')))));
    // Each axis or word that fits is as likely as the next. Of sizes and dtypes, the likeliest is enough.
    if (!added.name().starts_with("ax") && added.type() != AttributeProto::STRING) return;
  }
}

void pass_as_input(Fixing& fix) {
  const Node& node = fix.node();
  const auto& attribute = *static_cast<const AttributeProto*>(fix.fault.part.owner);
  const auto& inputs = node.schema->inputs();
  const auto position = static_cast<int>(
      std::ranges::find(inputs, fix.fault.suggestion, &onnx::OpSchema::FormalParameter::GetName) -
      inputs.begin());
  if (!attribute.ref_attr_name().empty() ||
      (position < node.proto->input_size() && !node.proto->input(position).empty()))
    return;
  const auto value = constant_value(fix, attribute, dtype_of_input(fix, position, attribute));
  if (!value) return;
  NodeProto constant;
  constant.set_op_type("Constant");
  constant.add_output(fix.fresh_name(fix.fault.suggestion));
  *constant.add_attribute() = *value;
  fix.changes.prepend(node, constant);
  take_attribute(fix.changes.change(node), attribute.name());
  set_input(fix.changes.change(node), position, constant.output(0));
  if (const auto after = fix.try_changes(); !after || after->mends_node())
    fix.offer(fmt::format("Pass {} as an input", quote(attribute.name())));
}

}  // namespace onnx_lsp
