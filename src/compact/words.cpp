#include "onnx_lsp/compact/words.h"

#include "onnx_lsp/model/long_lists.h"
#include "onnx_lsp/model/names.h"
#include "onnx_lsp/operators/formulas/polynomial.h"
#include "onnx_lsp/operators/operator.h"
#include "onnx_lsp/print/display.h"
#include "onnx_lsp/support/spelling.h"

namespace onnx_lsp {
namespace {

/// A formula or a symbol that is longer than this gets a short name.
constexpr size_t longest_size = 20;
constexpr size_t longest_shown_attribute = 60;

std::string nested(std::span<const std::string> elements, std::span<const Dim> shape) {
  if (elements.empty()) return "[]";
  if (shape.empty()) return elements.front();
  const size_t width = elements.size() / shape.front().integer().value_or(1);
  std::string text = "[";
  for (size_t at = 0; at < elements.size(); at += width)
    (text += at > 0 ? ", " : "") += nested(elements.subspan(at, width), shape.subspan(1));
  return text + "]";
}

}  // namespace

std::string CompactWords::define(const std::string& stem, const std::string& meaning) {
  if (taken_.empty()) {
    taken_.insert(value_names_.begin(), value_names_.end());
    taken_.insert(inference_.symbols.begin(), inference_.symbols.end());
    for (const auto& [symbol, node] : inference_.data_symbols) taken_.insert(symbol);
  }
  std::string name;
  while (name.empty() || !taken_.insert(name).second) name = stem + std::to_string(++numbers_[stem]);
  definitions_.push_back(name + " = " + meaning);
  return name;
}

Dim CompactWords::short_symbol(const Dim& symbol) {
  const Atom& atom = *as_atom(symbol);
  if (is_identifier(atom.name) && atom.name.size() <= longest_size) return symbol;
  const auto [known, is_new] = symbols_.try_emplace(symbol);
  if (is_new) known->second = Dim::symbol(define("d", printable(atom.name)), atom.least);
  return known->second;
}

std::string CompactWords::size(const Dim& dim) {
  if (!dim.is_formula())
    return dim == INT64_MAX    ? "i64.max"
           : dim == INT64_MIN  ? "i64.min"
           : dim == -INT64_MAX ? "-i64.max"
                               : dim.text();
  if (const auto known = sizes_.find(dim); known != sizes_.end()) return known->second;
  const Dim renamed = dim.substitute([&](const Dim& symbol) { return short_symbol(symbol); });
  std::string text = renamed.text();
  if (text.size() > longest_size) {
    const std::vector<Dim> symbols = renamed.symbols();
    text = define(symbols.size() == 1 ? symbols.front().text() + "_" : "size_", text);
  }
  return sizes_[dim] = text;
}

std::string CompactWords::shape(const Dims& dims) {
  std::string text = "[";
  for (const Dim& each : dims) (text += &each == dims.data() ? "" : ", ") += size(each);
  return text + "]";
}

std::string CompactWords::type(const Facts& facts) {
  const auto element = [&] { return facts.element ? type(*facts.element) : "?"; };
  switch (facts.kind) {
    case Kind::Sequence: return "seq(" + element() + ")";
    case Kind::Optional: return "optional(" + element() + ")";
    case Kind::Map: return "map(" + short_dtype(facts.dtype) + ", " + element() + ")";
    case Kind::Opaque: return "opaque";
    case Kind::Unknown: return "?";
    default:
      return (facts.kind == Kind::Sparse ? "sparse " : "") + short_dtype(facts.dtype) +
             (facts.shape ? shape(*facts.shape) : "[…]");
  }
}

std::string CompactWords::type(const Value& value) {
  const FactsClass number = inference_.classes[value.row];
  if (number == 0) return type(inference_.of(value));
  std::string& known = types_[number];
  return known.empty() ? known = type(inference_.of(value)) : known;
}

std::string CompactWords::literal(const Facts& facts) {
  absl::InlinedVector<std::string, most_elements_written> elements;
  for (const Dim& each : facts.contents ? std::span(*facts.contents) : std::span<const Dim>()) {
    const bool is_boolean = facts.dtype == TensorProto::BOOL && each.integer();
    elements.push_back(!is_boolean ? size(each) : each == 0 ? "false" : "true");
  }
  for (const Real& each :
       facts.reals && !facts.contents ? std::span(*facts.reals) : std::span<const Real>()) {
    const auto number = each.number();
    elements.push_back(!number
                           ? each.substitute([&](const Dim& symbol) { return short_symbol(symbol); }).text()
                       : facts.dtype == TensorProto::DOUBLE ? float_text(*number)
                                                            : float_text(static_cast<float>(*number)));
  }
  return nested(elements, *facts.shape);
}

std::string CompactWords::attribute(const Node* node, const AttributeProto& attribute) {
  const int length = attribute.ref_attr_name().empty() ? list_length(attribute) : 0;
  if (length > most_elements_written)
    return fmt::format("{}[{}], {}", short_dtype(list_dtype(attribute)), length, list_statistics(attribute));
  if (length > 0) {
    std::string text = "[";
    for (int at = 0; at < length; ++at) (text += at > 0 ? ", " : "") += list_element_repr(attribute, at);
    return text + "]";
  }
  if (attribute.has_t()) {
    const TensorProto& tensor = attribute.t();
    return shortened(display_elements(tensor).value_or(fmt::format("{}[{}]", short_dtype(tensor.data_type()),
                                                                   fmt::join(tensor.dims(), ", "))),
                     longest_shown_attribute);
  }
  const bool is_dtype = node != nullptr && node->schema != nullptr && attribute.i() > 0 &&
                        attribute.i() <= TensorProto::DataType_MAX &&
                        is_dtype_attribute(*node->schema, attribute.name());
  return is_dtype ? short_dtype(static_cast<int>(attribute.i()))
                  : shortened(attribute_repr(attribute), longest_shown_attribute);
}

}  // namespace onnx_lsp
