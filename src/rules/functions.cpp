#include "onnx_lsp/rules/functions.h"

#include "onnx_lsp/analysis/node_queries.h"

namespace onnx_lsp {
namespace {

using Given = std::span<const Datum>;

/// Applies a function to each pair of elements. One number stands for a list of itself, as in NumPy.
template <class Combine>
Datum by_element(const Datum& a, const Datum& b, const Combine& combine) {
  if (a.is_absent() || b.is_absent()) return {};
  const size_t count = a.numbers.size() == 1 ? b.numbers.size() : a.numbers.size();
  if (!a.has_numbers() || !b.has_numbers() || (b.numbers.size() != 1 && b.numbers.size() != count))
    return Datum::unknown();
  Datum result{.kind = std::max(a.kind, b.kind)};
  for (size_t at = 0; at < count; ++at)
    result.numbers.push_back(combine(a.numbers[at % a.numbers.size()], b.numbers[at % b.numbers.size()]));
  return result;
}

/// Integers and sizes stay so where `of_sizes` is given. Anything else is computed in floats.
Datum arithmetic_of(const Datum& a, const Datum& b, double (*of_floats)(double, double),
                    Dim (*of_sizes)(const Dim&, const Dim&) = nullptr) {
  return by_element(a, b, [&](const Number& x, const Number& y) -> Number {
    if (of_sizes != nullptr && !x.real && !y.real) return of_sizes(x.whole, y.whole);
    return x.as_float() && y.as_float() ? Number::of_float(of_floats(*x.as_float(), *y.as_float()))
                                        : Number();
  });
}

Datum subtract(const Datum& a, const Datum& b) {
  return arithmetic_of(a, b, [](double x, double y) { return x - y; }, operator-);
}

template <bool is_largest>
Datum extreme_of(Given given) {
  const auto choose = [](const Datum& a, const Datum& b) {
    return arithmetic_of(
        a, b, [](double x, double y) { return is_largest ? std::max(x, y) : std::min(x, y); },
        [](const Dim& x, const Dim& y) { return is_largest ? max(x, y) : min(x, y); });
  };
  if (given.size() == 2) return choose(given[0], given[1]);
  if (given[0].numbers.empty()) return Datum::unknown();
  Datum found = Datum::of(given[0].numbers.front());
  for (const Number& each : given[0].numbers) found = choose(found, Datum::of(each));
  return found;
}

Datum negated(const Datum& truth) {
  return Datum::of_truth(truth.truth() ? std::optional(!*truth.truth()) : std::nullopt);
}

/// Holds if all of some truths do, and fails if one does.
Datum all_hold(const Datum& truths) {
  return truths.has_numbers()
             ? Datum::of_truth(truths.numbers.empty() ? true : are_equal(truths, Datum::of(Dim(1))))
             : Datum::unknown();
}

Datum is_below(const Datum& a, const Datum& b, bool may_be_equal) {
  return all_hold(by_element(a, b, [&](const Number& x, const Number& y) -> Number {
    if (x.real || y.real) {
      if (!x.as_float() || !y.as_float()) return {};
      const Datum own{.kind = Datum::Kind::Scalar, .numbers = {x}, .dtype = a.dtype != 0 ? a.dtype : b.dtype};
      const bool holds = are_equal(own, Datum::of(y)) == true ? may_be_equal : *x.as_float() < *y.as_float();
      return Dim(holds ? 1 : 0);
    }
    if (may_be_equal ? at_most(x.whole, y.whole) : below(x.whole, y.whole)) return Dim(1);
    return (may_be_equal ? below(y.whole, x.whole) : at_most(y.whole, x.whole)) ? Dim(0) : Dim();
  }));
}

Datum either(const Datum& a, const Datum& b) {
  if (a.truth() == true || b.truth() == true) return Datum::of_truth(true);
  return Datum::of_truth(a.truth() && b.truth() ? std::optional(false) : std::nullopt);
}

Datum is_member(Given given) {
  Datum found = Datum::of_truth(given[1].kind == Datum::Kind::List ? std::optional(false) : std::nullopt);
  for (const Number& each : given[1].numbers)
    found = either(found, Datum::of_truth(are_equal(given[0], Datum::of(each))));
  return found;
}

std::optional<std::int64_t> integer_in(const Datum& datum) {
  return datum.numbers.size() == 1 ? datum.numbers.front().as_size().integer() : std::nullopt;
}

Datum joined_list(Given given) {
  Datum list{.kind = Datum::Kind::List};
  for (const Datum& each : given) {
    if (!each.has_numbers() || std::ssize(list.numbers) > most_contents)
      return each.is_absent() ? Datum() : Datum::unknown();
    list.numbers.insert(list.numbers.end(), each.numbers.begin(), each.numbers.end());
  }
  return list;
}

/// A list of positions gives a list, as in NumPy.
Datum element_at(Given given) {
  if (given[1].kind == Datum::Kind::List) {
    std::vector<Datum> elements;
    for (const Number& each : given[1].numbers)
      elements.push_back(element_at(std::array{given[0], Datum::of(each)}));
    return joined_list(elements);
  }
  const auto at = integer_in(given[1]);
  const auto& numbers = given[0].numbers;
  if (given[0].kind != Datum::Kind::List || !at || *at < -std::ssize(numbers) || *at >= std::ssize(numbers))
    return Datum::unknown();
  return {.kind = Datum::Kind::Scalar,
          .numbers = {numbers[from_start(*at, numbers.size())]},
          .dtype = given[0].dtype,
          .rank = given[0].rank};
}

Datum part_of(Given given) {
  Datum part = given[0];
  const auto length = std::ssize(part.numbers);
  const auto start = given[1].is_absent() ? 0 : integer_in(given[1]);
  const auto end = given[2].is_absent() ? length : integer_in(given[2]);
  if (part.kind != Datum::Kind::List || !start || !end) return Datum::unknown();
  const auto place = [&](std::int64_t at) {
    return std::clamp<std::int64_t>(from_start(at, length), 0, length);
  };
  part.numbers.resize(place(*end));
  part.numbers.erase(part.numbers.begin(), part.numbers.begin() + std::min(place(*start), place(*end)));
  return part;
}

Datum counted(Given given) {
  const auto start = given.size() == 1 ? 0 : integer_in(given.front());
  const auto end = integer_in(given.back());
  if (!start || !end || !at_most(Dim(*end) - *start, most_contents)) return Datum::unknown();
  Dims numbers;
  for (std::int64_t each = *start; each < *end; ++each) numbers.emplace_back(each);
  return Datum::of_sizes(numbers);
}

const Dims* shape_in(const Datum& datum) {
  return datum.facts != nullptr && datum.facts->shape ? &*datum.facts->shape : nullptr;
}

Datum is_constant_datum(Subject& subject, Given given) {
  if (given[0].is_absent()) return Datum::unknown();
  const Datum numbers = subject.numbers_of(given[0]);
  return Datum::of_truth(
      subject.constants.stored(given[0].value) != nullptr ||
      (numbers.has_numbers() &&
       std::ranges::all_of(numbers.numbers, [](const Number& each) { return each.as_float().has_value(); })));
}

Datum is_scalar_datum(Subject& subject, Given given) {
  const Dims* shape = shape_in(given[0]);
  if (given[0].facts != nullptr && (shape == nullptr || product(*shape) != 1)) return Datum::of_truth(false);
  const Datum numbers = subject.numbers_of(given[0]);
  return Datum::of_truth(numbers.numbers.size() == 1 && numbers.numbers.front().as_float());
}

Datum first_present(Subject& /*subject*/, Given given) { return given[0].is_absent() ? given[1] : given[0]; }

// Each of these makes a function of one expression.
#define COMPUTE(...) [](Given given) -> Datum { return __VA_ARGS__; }
#define INSPECT(...) \
  nullptr, []([[maybe_unused]] Subject& subject, Given given) -> Datum { return __VA_ARGS__; }

constexpr auto function_table = std::to_array<RuleFunction>({
    {"shape", "shape(x)", "The sizes of a value, as a list. A size may be a formula.", 1, 1,
     INSPECT(shape_in(given[0]) != nullptr ? Datum::of_sizes(*shape_in(given[0])) : Datum::unknown())},
    {"rank", "rank(x)", "The number of a value's axes.", 1, 1,
     INSPECT(shape_in(given[0]) != nullptr ? Datum::of(Dim(std::ssize(*shape_in(given[0]))))
                                           : Datum::unknown())},
    {"dtype", "dtype(x)", "The dtype of a value, to compare with a name such as `f32`.", 1, 1,
     INSPECT(given[0].facts != nullptr && given[0].facts->dtype != 0 ? Datum::of(Dim(given[0].facts->dtype))
                                                                     : Datum::unknown())},
    {"constant", "constant(x)", "Whether a value is a weight, or has elements that are known.", 1, 1, nullptr,
     is_constant_datum},
    {"scalar", "scalar(x)", "Whether a value is a constant of one element.", 1, 1, nullptr, is_scalar_datum},
    {"fixed", "fixed(x)", "Whether each size of a value is a number.", 1, 1,
     INSPECT(shape_in(given[0]) != nullptr ? Datum::of_truth(as_integers(*shape_in(given[0])).has_value())
                                           : Datum::unknown())},
    {"tensor", "tensor(x)", "Whether a value is a tensor, and no sequence, optional or map.", 1, 1,
     INSPECT(given[0].facts != nullptr && given[0].facts->kind != Kind::Unknown
                 ? Datum::of_truth(given[0].facts->kind == Kind::Tensor)
                 : Datum::unknown())},
    {"used_once", "used_once(x)", "Whether one input of one node is all that needs a value.", 1, 1,
     INSPECT(Datum::of_truth(given[0].value != nullptr && is_used_once(*given[0].value)))},
    {"equal_halves", "equal_halves(x)", "Whether the second half of a value's last axis repeats the first.",
     1, 1,
     INSPECT(
         Datum::of_truth(given[0].value != nullptr && subject.constants.has_equal_halves(*given[0].value)))},
    {"given", "given(x)", "Whether a variable stands for anything.", 1, 1,
     INSPECT(Datum::of_truth(!given[0].is_absent()))},
    {"default", "default(x, other)", "A variable if it stands for anything, and otherwise `other`.", 2, 2,
     nullptr, first_present},
    {"len", "len(list)", "The length of a list.", 1, 1,
     COMPUTE(given[0].kind == Datum::Kind::List ? Datum::of(Dim(std::ssize(given[0].numbers)))
                                                : Datum::unknown())},
    {"range", "range(start, end)", "The integers from `start`, or from 0, up to `end`.", 1, 2, counted},
    {"min", "min(a, b)", "The smaller of two numbers, or the least of one list.", 1, 2, extreme_of<false>},
    {"max", "max(a, b)", "The larger of two numbers, or the greatest of one list.", 1, 2, extreme_of<true>},
    {"abs", "abs(x)", "The magnitude of a number.", 1, 1,
     COMPUTE(extreme_of<true>(std::array{given[0], subtract(Datum::of(Dim(0)), given[0])}))},
    {"sqrt", "sqrt(x)", "The square root of a number.", 1, 1,
     COMPUTE(arithmetic_of(given[0], given[0], [](double x, double) { return std::sqrt(x); }))},
    {"+", "", "", 2, 2,
     COMPUTE(arithmetic_of(
         given[0], given[1], [](double x, double y) { return x + y; }, operator+))},
    {"-", "", "", 2, 2, COMPUTE(subtract(given[0], given[1]))},
    {"-x", "", "", 1, 1, COMPUTE(subtract(Datum::of(Dim(0)), given[0]))},
    {"*", "", "", 2, 2,
     COMPUTE(arithmetic_of(
         given[0], given[1], [](double x, double y) { return x * y; }, operator*))},
    {"/", "", "", 2, 2, COMPUTE(arithmetic_of(given[0], given[1], [](double x, double y) { return x / y; }))},
    {"//", "", "", 2, 2,
     COMPUTE(arithmetic_of(
         given[0], given[1], [](double x, double y) { return std::floor(x / y); }, floor_div))},
    {"%", "", "", 2, 2,
     COMPUTE(arithmetic_of(
         given[0], given[1], [](double x, double y) { return x - (y * std::floor(x / y)); }, floor_mod))},
    {"**", "", "", 2, 2,
     COMPUTE(arithmetic_of(given[0], given[1], [](double x, double y) { return std::pow(x, y); }))},
    {"==", "", "", 2, 2, INSPECT(Datum::of_truth(subject.are_same(given[0], given[1])))},
    {"!=", "", "", 2, 2, INSPECT(negated(Datum::of_truth(subject.are_same(given[0], given[1]))))},
    {"<", "", "", 2, 2, COMPUTE(is_below(given[0], given[1], false))},
    {"<=", "", "", 2, 2, COMPUTE(is_below(given[0], given[1], true))},
    {">", "", "", 2, 2, COMPUTE(is_below(given[1], given[0], false))},
    {">=", "", "", 2, 2, COMPUTE(is_below(given[1], given[0], true))},
    {"in", "", "", 2, 2, is_member},
    {"not", "", "", 1, 1, COMPUTE(negated(given[0]))},
    {"or", "", "", 2, 2, COMPUTE(either(given[0], given[1]))},
    {"and", "", "", 2, 2, COMPUTE(negated(either(negated(given[0]), negated(given[1]))))},
    {"[]", "", "", 2, 2, element_at},
    {"[:]", "", "", 3, 3, part_of},
    {"[,]", "", "", 0, SIZE_MAX, joined_list},
});
#undef COMPUTE
#undef INSPECT

}  // namespace

std::span<const RuleFunction> rule_functions() { return function_table; }

const RuleFunction* find_rule_function(std::string_view name) {
  const auto found = std::ranges::find(function_table, name, &RuleFunction::name);
  return found != function_table.end() ? &*found : nullptr;
}

Datum Evaluation::evaluate(const RuleTerm& term) {
  switch (term.kind) {
    case RuleTerm::Kind::Literal: return term.literal;
    case RuleTerm::Kind::Anything: return {};
    case RuleTerm::Kind::Variable: return look_up(term.slot);
    case RuleTerm::Kind::Conditional:
      return evaluate(*term.arguments[evaluate(*term.arguments[1].term).truth() == true ? 0 : 2].term);
    case RuleTerm::Kind::List:
    case RuleTerm::Kind::Function: break;
    default: return build(term);
  }
  absl::InlinedVector<Datum, 3> given;
  for (const auto& each : term.arguments) {
    Datum datum = evaluate(*each.term);
    given.push_back(term.function->compute != nullptr ? subject_.numbers_of(datum) : std::move(datum));
  }
  return term.function->compute != nullptr ? term.function->compute(given)
                                           : term.function->inspect(subject_, given);
}

}  // namespace onnx_lsp
