#include "onnx_lsp/operators/facts.h"

#include <absl/strings/ascii.h>
#include <fmt/ranges.h>

#include <algorithm>

#include "onnx_lsp/model/elements.h"
#include "onnx_lsp/model/names.h"
#include "onnx_lsp/model/references.h"
#include "onnx_lsp/support/spelling.h"

namespace onnx_lsp {
namespace {

using ReadName = std::function<Dim(const std::string&)>;
using WriteName = std::function<std::string(const Dim&)>;

Dim join_dims(const Dim& a, const Dim& b) { return a == b || !a.is_known() ? a : !b.is_known() ? b : Dim(); }

template <class List, class Join>
std::shared_ptr<const List> join_lists(const std::shared_ptr<const List>& a,
                                       const std::shared_ptr<const List>& b, const Join& join) {
  if (!a || !b || a->size() != b->size()) return nullptr;
  auto joined = std::make_shared<List>();
  std::ranges::transform(*a, *b, std::back_inserter(*joined), join);
  return joined;
}

bool same_dim(const Dim& a, const Dim& b) { return a == b || (!a.is_known() && !b.is_known()); }

template <class Optional, class Same>
bool same_lists(const Optional& a, const Optional& b, const Same& same) {
  return a && b ? std::ranges::equal(*a, *b, same) : !a && !b;
}

template <class TensorType>
Facts tensor_facts(Kind kind, const TensorType& type, const ReadName& read) {
  Facts facts{.kind = kind, .dtype = TensorProto::DataType_IsValid(type.elem_type()) ? type.elem_type() : 0};
  if (!type.has_shape() || type.shape().dim_size() > max_rank) return facts;
  Dims& shape = facts.shape.emplace();
  for (const auto& dim : type.shape().dim()) {
    shape.push_back(dim.has_dim_value() && dim.dim_value() >= 0 ? dim.dim_value()
                    : dim.has_dim_param()                       ? read(dim.dim_param())
                                                                : Dim());
  }
  return facts;
}

template <class TensorType>
void write_tensor_type(const Facts& facts, TensorType& type, const WriteName& name) {
  if (facts.dtype != 0) type.set_elem_type(facts.dtype);
  if (!facts.shape) return;
  auto& shape = *type.mutable_shape();
  for (const Dim& dim : *facts.shape) {
    auto* written = shape.add_dim();
    if (const auto size = dim.integer()) written->set_dim_value(*size);
    if (dim.is_formula()) written->set_dim_param(name(dim));
  }
}

const Facts& element_facts(const Facts& facts) {
  static const Facts nothing;
  return facts.element ? *facts.element : nothing;
}

}  // namespace

Facts Facts::container(Kind kind, Facts element, Dim length) {
  int depth = 0;
  for (const Facts* inner = &element; inner->element; inner = inner->element.get()) ++depth;
  if (depth >= max_nesting) element = {};
  return {.kind = kind, .element = std::make_shared<Facts>(std::move(element)), .length = std::move(length)};
}

Facts Facts::sequence(std::vector<Facts> items, Facts element_if_empty) {
  Facts element = items.empty() ? std::move(element_if_empty) : items.front();
  for (const Facts& item : items) element = join(element, item);
  Facts facts = container(Kind::Sequence, std::move(element), std::ssize(items));
  if (std::ssize(items) <= most_contents)
    facts.items = std::make_shared<std::vector<Facts>>(std::move(items));
  return facts;
}

bool Facts::has_type() const {
  if (kind == Kind::Sequence || kind == Kind::Optional) return element_facts(*this).has_type();
  return kind != Kind::Unknown && kind != Kind::Opaque && dtype != 0 &&
         (kind != Kind::Map || element_facts(*this).has_type());
}

Facts Facts::without_contents() const {
  Facts facts = *this;
  facts.contents = nullptr;
  facts.reals = nullptr;
  return facts;
}

Facts Facts::mapped(const std::function<Dim(const Dim&)>& replace) const {
  Facts facts = *this;
  if (facts.shape) std::ranges::transform(*facts.shape, facts.shape->begin(), replace);
  facts.contents = join_lists(contents, contents, [&](const Dim& each, const Dim&) { return replace(each); });
  facts.reals =
      join_lists(reals, reals, [](const Real& each, const Real&) { return each.number() ? each : Real(); });
  facts.items =
      join_lists(items, items, [&](const Facts& each, const Facts&) { return each.mapped(replace); });
  if (element) facts.element = std::make_shared<Facts>(element->mapped(replace));
  facts.length = replace(length);
  return facts;
}

Facts join(const Facts& a, const Facts& b) {
  Facts joined{.cause = a.cause != nullptr ? a.cause : b.cause};
  if (a.kind != b.kind) return joined;
  joined.kind = a.kind;
  joined.dtype = a.dtype == b.dtype ? a.dtype : 0;
  if (a.shape && b.shape && a.shape->size() == b.shape->size()) {
    std::ranges::transform(*a.shape, *b.shape, std::back_inserter(joined.shape.emplace()), join_dims);
  }
  if (a.shape && a.shape == b.shape && a.dtype == b.dtype) {
    joined.contents = join_lists(a.contents, b.contents, join_dims);
    joined.reals =
        join_lists(a.reals, b.reals, [](const Real& x, const Real& y) { return x == y ? x : Real(); });
  }
  joined.items = join_lists(a.items, b.items, join);
  joined.length = join_dims(a.length, b.length);
  if (!a.element || !b.element) return joined;
  // An empty container says nothing against the shape of the other's elements.
  const bool one_is_empty = (a.length == 0 || b.length == 0) && a.innermost().dtype == b.innermost().dtype;
  joined.element =
      one_is_empty ? (a.length == 0 ? b : a).element : std::make_shared<Facts>(join(*a.element, *b.element));
  return joined;
}

void fill_unknowns(Facts& facts, const Facts& other) {
  if (facts.kind == Kind::Unknown) facts.kind = other.kind;
  if (facts.kind != other.kind) return;
  if (facts.dtype == 0) facts.dtype = other.dtype;
  if (!facts.shape) {
    facts.shape = other.shape;
  } else if (other.shape && other.shape->size() == facts.shape->size()) {
    std::ranges::transform(*facts.shape, *other.shape, facts.shape->begin(),
                           [](const Dim& ours, const Dim& theirs) {
                             return ours.is_known() || !theirs.is_known() ? ours : theirs;
                           });
  }
  if (!other.element) return;
  Facts element = element_facts(facts);
  fill_unknowns(element, *other.element);
  facts.element = std::make_shared<Facts>(std::move(element));
}

bool shapes_conflict(const Facts& a, const Facts& b) {
  const auto may_agree = [](const Dim& x, const Dim& y) { return !x.integer() || !y.integer() || x == y; };
  return a.shape && b.shape && !std::ranges::equal(*a.shape, *b.shape, may_agree);
}

bool same_claims(const Facts& a, const Facts& b) {
  const auto same_real = [](const Real& x, const Real& y) {
    return x == y || (!x.is_known() && !y.is_known());
  };
  return a.kind == b.kind && a.dtype == b.dtype && same_lists(a.shape, b.shape, same_dim) &&
         (a.contents == b.contents || same_lists(a.contents, b.contents, same_dim)) &&
         (a.reals == b.reals || same_lists(a.reals, b.reals, same_real)) &&
         same_lists(a.items, b.items, same_claims) && same_dim(a.length, b.length) &&
         (a.element == b.element || same_claims(element_facts(a), element_facts(b)));
}

Facts facts_of(const onnx::TypeProto& type, const ReadName& read) {
  switch (type.value_case()) {
    case onnx::TypeProto::kTensorType: return tensor_facts(Kind::Tensor, type.tensor_type(), read);
    case onnx::TypeProto::kSparseTensorType:
      return tensor_facts(Kind::Sparse, type.sparse_tensor_type(), read);
    case onnx::TypeProto::kSequenceType:
      return Facts::container(Kind::Sequence, facts_of(type.sequence_type().elem_type(), read));
    case onnx::TypeProto::kOptionalType:
      return Facts::container(Kind::Optional, facts_of(type.optional_type().elem_type(), read));
    case onnx::TypeProto::kOpaqueType: return {.kind = Kind::Opaque};
    case onnx::TypeProto::kMapType: {
      Facts map = Facts::container(Kind::Map, facts_of(type.map_type().value_type(), read));
      map.dtype = type.map_type().key_type();
      return map;
    }
    default: return {};
  }
}

Facts facts_of(const TensorProto& tensor) {
  const int dtype = tensor.data_type();
  const auto count = element_count(tensor);
  if (dtype_name(dtype) == "?") return Facts::tensor(0);
  if (!count || tensor.dims_size() > max_rank) return Facts::tensor(dtype);
  Facts facts = Facts::tensor(dtype, Dims(tensor.dims().begin(), tensor.dims().end()));
  if (*count > (is_float(dtype) ? most_reals : most_contents) || is_complex(dtype) || find_reference(tensor))
    return facts;
  const std::string raw = raw_bytes(tensor);
  if (raw.size() != byte_size(tensor)) return facts;
  Dims contents;
  Reals reals;
  for (int index = 0; index < *count; ++index) {
    if (is_float(dtype)) {
      reals.emplace_back(real_at(raw, dtype, index));
    } else {
      const std::int64_t value = integer_at(raw, dtype, index);
      contents.push_back(dtype == TensorProto::UINT64 && value < 0 ? Dim() : value);
    }
  }
  if (is_float(dtype)) {
    facts.reals = std::make_shared<Reals>(std::move(reals));
  } else {
    facts.contents = std::make_shared<Dims>(std::move(contents));
  }
  return facts;
}

void write_type(const Facts& facts, onnx::TypeProto& type, const WriteName& name) {
  switch (facts.kind) {
    case Kind::Tensor: return write_tensor_type(facts, *type.mutable_tensor_type(), name);
    case Kind::Sparse: return write_tensor_type(facts, *type.mutable_sparse_tensor_type(), name);
    case Kind::Sequence:
      return write_type(element_facts(facts), *type.mutable_sequence_type()->mutable_elem_type(), name);
    case Kind::Optional:
      return write_type(element_facts(facts), *type.mutable_optional_type()->mutable_elem_type(), name);
    case Kind::Map:
      type.mutable_map_type()->set_key_type(facts.dtype);
      return write_type(element_facts(facts), *type.mutable_map_type()->mutable_value_type(), name);
    case Kind::Opaque: type.mutable_opaque_type(); return;
    case Kind::Unknown: return;
  }
}

std::string describe(const Facts& facts) {
  switch (facts.kind) {
    case Kind::Sequence: return "sequence of " + describe(element_facts(facts));
    case Kind::Optional: return "optional " + describe(element_facts(facts));
    case Kind::Map:
      return fmt::format("map from {} to {}", dtype_name(facts.dtype), describe(element_facts(facts)));
    case Kind::Opaque: return "opaque";
    default:
      return fmt::format("{}{}{}", facts.kind == Kind::Sparse ? "sparse " : "", dtype_name(facts.dtype),
                         facts.shape ? " " + dims_text(*facts.shape) : "");
  }
}

std::string schema_type(const Facts& facts) {
  const auto dtype = absl::AsciiStrToLower(dtype_name(facts.dtype));
  switch (facts.kind) {
    case Kind::Sequence: return "seq(" + schema_type(element_facts(facts)) + ")";
    case Kind::Optional: return "optional(" + schema_type(element_facts(facts)) + ")";
    case Kind::Map: return "map(" + dtype + "," + schema_type(element_facts(facts)) + ")";
    case Kind::Sparse: return "sparse_tensor(" + dtype + ")";
    default: return "tensor(" + dtype + ")";
  }
}

std::optional<std::string> contents_text(const Facts& facts) {
  std::vector<std::string> elements;
  bool any_known = false;
  const auto add = [&](const auto& list) {
    for (const auto& each : list) {
      any_known |= each.is_known();
      elements.push_back(printable(each.text()));
    }
  };
  if (facts.contents) add(*facts.contents);
  if (facts.reals) add(*facts.reals);
  if (!any_known) return std::nullopt;
  if (facts.dtype == TensorProto::BOOL) {
    for (auto& each : elements) each = each == "0" ? "false" : each == "1" ? "true" : each;
  }
  constexpr size_t most_shown = 16;
  if (elements.size() > most_shown) {
    elements.resize(most_shown);
    elements.emplace_back("…");
  }
  return facts.shape && facts.shape->empty() ? elements.front()
                                             : fmt::format("[{}]", fmt::join(elements, ", "));
}

}  // namespace onnx_lsp
