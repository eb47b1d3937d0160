#include "onnx_lsp/rules/literals.h"

#include "onnx_lsp/model/attributes.h"
#include "onnx_lsp/model/elements.h"
#include "onnx_lsp/model/names.h"
#include "onnx_lsp/shapes/schema_checks.h"
#include "onnx_lsp/support/spelling.h"

namespace onnx_lsp {
namespace {

bool has_float(const Datum& datum) {
  return std::ranges::any_of(datum.numbers, [](const Number& each) { return each.real.has_value(); });
}

}  // namespace

bool has_formula(const Datum& datum) {
  return std::ranges::any_of(datum.numbers, [](const Number& each) { return !each.as_float(); });
}

int dtype_for(const onnx::OpSchema* schema, std::span<const Datum> inputs, size_t position, int usual) {
  const auto* parameter = schema != nullptr ? parameter_at(schema->inputs(), position) : nullptr;
  if (parameter == nullptr)
    return has_float(inputs[position]) ? int{TensorProto::FLOAT} : int{TensorProto::INT64};
  bool has_sizes = false;
  for (size_t at = 0; at < inputs.size(); ++at) {
    if (at != position && !share_type(*schema, position, at)) continue;
    if (inputs[at].facts != nullptr && inputs[at].facts->dtype != 0) return inputs[at].facts->dtype;
    has_sizes |= has_formula(inputs[at]);
  }
  const auto is_allowed = [&](int dtype) {
    const std::string name = schema_type(Facts::tensor(dtype));
    return dtype != 0 &&
           std::ranges::any_of(parameter->GetTypes(), [&](const auto* each) { return *each == name; });
  };
  const std::array<int, 5> choices{
      has_sizes || (!is_float(usual) && !is_allowed(TensorProto::FLOAT)) ? TensorProto::INT64 : usual,
      TensorProto::FLOAT, TensorProto::INT64, TensorProto::INT32, TensorProto::BOOL};
  const auto found = std::ranges::find_if(choices, is_allowed);
  return found != choices.end() ? *found : usual;
}

TensorProto constant_of(const Datum& datum, int dtype) {
  if (bit_width(dtype) < CHAR_BIT || is_complex(dtype))
    throw Unwritable{fmt::format("{} cannot be written as {}", datum.text(),
                                 dtype == 0 ? "an unknown dtype" : dtype_name(dtype))};
  TensorProto tensor;
  tensor.set_data_type(dtype);
  tensor.set_raw_data("");
  if (datum.kind == Datum::Kind::List) tensor.add_dims(std::ssize(datum.numbers));
  for (size_t at = 0; at < datum.numbers.size(); ++at) {
    const Number& number = datum.numbers[at];
    const auto whole = number.as_size().integer();
    is_float(dtype) ? append_number(tensor, *number.as_float()) : append_integer(tensor, whole.value_or(0));
    const bool fits = is_float(dtype) ? std::isfinite(real_at(tensor.raw_data(), dtype, at)) ==
                                            std::isfinite(*number.as_float())
                                      : whole == integer_at(tensor.raw_data(), dtype, at);
    if (!fits) throw Unwritable{fmt::format("{} cannot hold {}", dtype_name(dtype), datum.text())};
  }
  return tensor;
}

AttributeProto attribute_of(const std::string& name, const Datum& datum, AttributeType type, int usual) {
  AttributeProto attribute;
  // A subgraph reads values of its own accord, which a match does not follow.
  if (datum.kind == Datum::Kind::Attribute) {
    if (element_of(datum.attribute->type()) == AttributeProto::GRAPH)
      throw Unwritable{fmt::format("a rule cannot pass on a subgraph, as {} is", quote(name))};
    attribute = *datum.attribute;
    attribute.set_name(name);
    return attribute;
  }
  if (type == AttributeProto::UNDEFINED) {
    type = datum.kind == Datum::Kind::Word ? AttributeProto::STRING
           : has_float(datum)              ? AttributeProto::FLOAT
                                           : AttributeProto::INT;
    if (datum.kind == Datum::Kind::List) type = list_of(type);
  }
  attribute.set_name(name);
  attribute.set_type(type);
  const AttributeType element = element_of(type);
  const bool is_list = element != type;
  if (element == AttributeProto::STRING && datum.kind == Datum::Kind::Word) {
    AttributeSlot(attribute).add_string(std::string(datum.word));
  } else if (!datum.has_numbers() || has_formula(datum) || (!is_list && datum.uniform() == nullptr) ||
             (element != AttributeProto::FLOAT && element != AttributeProto::INT &&
              type != AttributeProto::TENSOR)) {
    throw Unwritable{fmt::format("the attribute {} needs a constant of the type {}", quote(name),
                                 attribute_type_name(type))};
  } else if (type == AttributeProto::TENSOR) {
    *attribute.mutable_t() = constant_of({.kind = Datum::Kind::List, .numbers = {*datum.uniform()}}, usual);
  } else {
    const int dtype = element == AttributeProto::FLOAT ? TensorProto::FLOAT : TensorProto::INT64;
    const TensorProto numbers = constant_of(datum, dtype);
    for (size_t at = 0; at < datum.numbers.size(); ++at) {
      const auto real = static_cast<float>(real_at(numbers.raw_data(), dtype, at));
      if (dtype == TensorProto::FLOAT) is_list ? attribute.add_floats(real) : attribute.set_f(real);
      if (dtype == TensorProto::FLOAT) continue;
      const std::int64_t whole = integer_at(numbers.raw_data(), dtype, at);
      is_list ? attribute.add_ints(whole) : attribute.set_i(whole);
    }
  }
  return attribute;
}

}  // namespace onnx_lsp
