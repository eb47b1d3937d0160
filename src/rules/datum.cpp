#include "onnx_lsp/rules/datum.h"

#include <absl/strings/str_join.h>

#include "onnx_lsp/model/elements.h"
#include "onnx_lsp/model/narrow_floats.h"
#include "onnx_lsp/support/spelling.h"

namespace onnx_lsp {
namespace {

/// People and exporters write a constant such as the root of 2 with about seven digits.
constexpr double spelling_error = 1e-6;

bool are_alike(double a, double b, int dtype) {
  if (a == b || !std::isfinite(a) || !std::isfinite(b) || (dtype != 0 && !is_float(dtype))) return a == b;
  if (dtype != 0 && bit_width(dtype) < bit_width(TensorProto::FLOAT))
    return encode_narrow_float(a, dtype) == encode_narrow_float(b, dtype);
  const bool are_fractions = a != std::trunc(a) && b != std::trunc(b);
  return (dtype == TensorProto::FLOAT && static_cast<float>(a) == static_cast<float>(b)) ||
         (are_fractions && std::abs(a - b) <= spelling_error * std::abs(a));
}

std::optional<bool> are_equal_numbers(const Number& a, const Number& b, int dtype, int rank) {
  if (a.real || b.real) {
    const auto first = a.as_float();
    const auto second = b.as_float();
    return first && second ? std::optional(are_alike(*first, *second, dtype)) : std::nullopt;
  }
  const auto counted = [&](const Dim& axis) { return axis.integer().value_or(0) < 0 ? axis + rank : axis; };
  if (equal(counted(a.whole), counted(b.whole))) return true;
  return differ(a.whole, b.whole) ? std::optional(false) : std::nullopt;
}

Datum numbers_in(const Facts& facts) {
  Datum found{.kind = Datum::Kind::List, .dtype = facts.dtype};
  if (!facts.shape || (!facts.contents && !facts.reals)) return Datum::unknown();
  if (facts.contents) found.numbers.assign(facts.contents->begin(), facts.contents->end());
  for (const Real& each : facts.contents ? std::span<const Real>() : std::span(*facts.reals))
    found.numbers.push_back(each.number() ? Number::of_float(*each.number()) : Number());
  if (facts.shape->size() == 1) return found;
  const Number* only = found.uniform();
  return only != nullptr ? Datum{.kind = Datum::Kind::Scalar, .numbers = {*only}, .dtype = facts.dtype}
                         : Datum::unknown();
}

}  // namespace

std::optional<double> Number::as_float() const {
  return real || !whole.integer() ? real : std::optional(static_cast<double>(*whole.integer()));
}

Dim Number::as_size() const {
  constexpr double past_int64 = 0x1p63;
  if (!real) return whole;
  return *real == std::trunc(*real) && std::abs(*real) < past_int64 ? Dim(static_cast<std::int64_t>(*real))
                                                                    : Dim();
}

Datum Datum::of(const AttributeProto& attribute) {
  if (!attribute.ref_attr_name().empty()) return unknown();
  Datum made{.kind = Kind::List, .dtype = TensorProto::FLOAT};
  switch (attribute.type()) {
    case AttributeProto::INT: return of(Dim(attribute.i()));
    case AttributeProto::INTS: return of_sizes({attribute.ints().begin(), attribute.ints().end()});
    case AttributeProto::STRING: return {.kind = Kind::Word, .word = attribute.s()};
    case AttributeProto::FLOAT:
      return {.kind = Kind::Scalar, .numbers = {Number::of_float(attribute.f())}, .dtype = made.dtype};
    case AttributeProto::FLOATS:
      for (const float each : attribute.floats()) made.numbers.push_back(Number::of_float(each));
      return made;
    default: return {.kind = Kind::Attribute, .attribute = &attribute};
  }
}

const Number* Datum::uniform() const {
  const auto is_first = [&](const Number& each) {
    return each.real ? each.real == numbers.front().real : each.whole == numbers.front().whole;
  };
  return !numbers.empty() && std::ranges::all_of(numbers, is_first) ? &numbers.front() : nullptr;
}

std::optional<bool> Datum::truth() const {
  const auto is_zero = kind == Kind::Scalar ? are_equal_numbers(numbers.front(), Dim(0), 0, 0) : std::nullopt;
  return is_zero ? std::optional(!*is_zero) : std::nullopt;
}

std::string Datum::text() const {
  std::vector<std::string> texts;
  for (const Number& each : numbers)
    texts.push_back(!each.real                     ? each.whole.text()
                    : dtype == TensorProto::DOUBLE ? float_text(*each.real)
                                                   : float_text(static_cast<float>(*each.real)));
  switch (kind) {
    case Kind::Absent: return "nothing";
    case Kind::Tensor: return value != nullptr ? quote(value->name) : "a new value";
    case Kind::Scalar: return texts.front();
    case Kind::List: return "[" + absl::StrJoin(texts, ", ") + "]";
    case Kind::Word: return quote(word);
    default: return "?";
  }
}

std::optional<bool> are_equal(const Datum& a, const Datum& b) {
  using enum Datum::Kind;
  if (a.kind == Unknown || b.kind == Unknown) return std::nullopt;
  if (!a.has_numbers() || !b.has_numbers())
    return a.kind == b.kind && a.value == b.value && a.result == b.result && a.word == b.word &&
           a.node == b.node &&
           (a.kind != Attribute || a.attribute->SerializeAsString() == b.attribute->SerializeAsString());
  if (a.kind == b.kind ? a.numbers.size() != b.numbers.size() : a.numbers.empty() || b.numbers.empty())
    return false;
  std::optional<bool> answer = true;
  for (size_t at = 0; at < std::max(a.numbers.size(), b.numbers.size()); ++at) {
    const auto each = are_equal_numbers(a.numbers[at % a.numbers.size()], b.numbers[at % b.numbers.size()],
                                        a.dtype != 0 ? a.dtype : b.dtype, std::max(a.rank, b.rank));
    if (each == false) return false;
    if (!each) answer.reset();
  }
  return answer;
}

Datum Subject::datum_of(const Value* value) const {
  return value != nullptr
             ? Datum{.kind = Datum::Kind::Tensor, .value = value, .facts = &constants.facts(value)}
             : Datum();
}

std::optional<double> Subject::uniform(const Value& value) {
  if (!reads_weights_) return std::nullopt;
  const auto [known, is_new] = uniforms_.try_emplace(&value);
  try {
    if (is_new) known->second = constants.uniform(&value);
  } catch (const Error&) {
    // A weight whose file is missing is equal to no number.
    return std::nullopt;
  }
  return known->second;
}

Datum Subject::numbers_of(const Datum& datum) {
  if (datum.kind == Datum::Kind::Attribute && datum.attribute->has_t())
    return numbers_in(facts_of(datum.attribute->t()));
  if (datum.kind != Datum::Kind::Tensor) return datum;
  if (datum.value != nullptr && is_overridable(constants.index().model(), *datum.value))
    return Datum::unknown();
  Datum found = numbers_in(*datum.facts);
  found.rank = datum.rank;
  const auto only = found.has_numbers() || datum.value == nullptr ? std::nullopt : uniform(*datum.value);
  if (!only) return found;
  return {.kind = Datum::Kind::Scalar, .numbers = {Number::of_float(*only)}, .dtype = datum.facts->dtype};
}

std::optional<bool> Subject::are_same(const Datum& a, const Datum& b) {
  if (a.kind == Datum::Kind::Tensor && b.kind == Datum::Kind::Tensor) {
    if (a.value == b.value && a.result == b.result) return true;
    if (a.facts->dtype != b.facts->dtype || a.facts->shape != b.facts->shape) return false;
  }
  const bool are_attributes = a.kind == Datum::Kind::Attribute && b.kind == a.kind;
  if (are_attributes || a.is_absent() || b.is_absent()) return are_equal(a, b);
  return are_equal(numbers_of(a), numbers_of(b));
}

}  // namespace onnx_lsp
