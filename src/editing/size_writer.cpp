#include "onnx_lsp/editing/size_writer.h"

#include <numeric>

#include "onnx_lsp/operators/formulas/polynomial.h"

namespace onnx_lsp {
namespace {

/// For each size, this many tensors of different shapes are remembered as its sources.
constexpr size_t most_sources = 8;
constexpr int first_with_partial_shape = 15;
constexpr int first_with_integer_extremes = 13;

}  // namespace

void SizeWriter::offer(const Value& value) {
  const auto& shape = draft_.facts(&value).shape;
  for (size_t axis = 0; shape && draft_.facts(&value).kind == Kind::Tensor && axis < shape->size(); ++axis) {
    if (!(*shape)[axis].is_formula()) continue;
    auto& known = sources_[(*shape)[axis]];
    const auto is_alike = [&](const Value* each) { return draft_.facts(each).shape == shape; };
    if (known.size() < most_sources && std::ranges::none_of(known, is_alike)) known.push_back(&value);
  }
}

std::string SizeWriter::write(const Value& value) {
  place_ = value.producer;
  const Facts& facts = draft_.facts(&value);
  const Dims& sizes = *facts.contents;
  if (!facts.shape.value().empty()) return list(sizes);
  if (const auto known = scalars_.find(sizes.front()); known != scalars_.end()) return known->second;
  const Run run = longest_run(sizes, 0);
  // A whole shape serves many sizes, and a list of one that is there already serves this one.
  const bool has_list = run.length == 0 || lists_.contains(sizes);
  const std::string name = add("Gather", {has_list ? list(sizes) : whole_shape(*run.source),
                                          constant({has_list ? 0 : run.start}, true)});
  return name.empty() ? name : scalars_[sizes.front()] = name;
}

std::string SizeWriter::write(const Node& place, const Dims& sizes) {
  place_ = &place;
  return std::ranges::all_of(sizes, &Dim::is_known) ? list(sizes) : "";
}

std::string SizeWriter::add(const std::string& op, const Names& inputs,
                            const std::vector<AttributeProto>& attributes) {
  if (std::ranges::count(inputs, "") > 0) return "";
  ++count_;
  return is_trial_ ? op : draft_.insert(*place_, op, inputs, attributes);
}

std::string SizeWriter::constant(const Integers& numbers, bool is_scalar) {
  return is_trial_ ? "constant" : draft_.add_integers(numbers, is_scalar);
}

SizeWriter::Run SizeWriter::longest_run(const Dims& wanted, size_t from) const {
  const auto* formula = std::find_if(wanted.begin() + from, wanted.end(), std::mem_fn(&Dim::is_formula));
  const auto known = formula != wanted.end() ? sources_.find(*formula) : sources_.end();
  Run best;
  for (const Value* source : known != sources_.end() ? known->second : std::vector<const Value*>()) {
    const Dims& shape = shape_of(*source);
    for (std::int64_t start = 0; start < std::ssize(shape); ++start) {
      const std::int64_t length =
          std::mismatch(wanted.begin() + from, wanted.end(), shape.begin() + start, shape.end()).first -
          (wanted.begin() + from);
      const bool has_formula = wanted.begin() + from + length > formula;
      if (has_formula && (length > best.length || (length == best.length && length == std::ssize(shape) &&
                                                   best.length != std::ssize(shape_of(*best.source)))))
        best = {source, start, length};
    }
  }
  return best;
}

std::string SizeWriter::whole_shape(const Value& source) {
  const auto known = shapes_.find(&source);
  return known != shapes_.end() ? known->second : shapes_[&source] = add("Shape", {std::string(source.name)});
}

std::string SizeWriter::part_of_shape(const Run& run) {
  if (run.length == std::ssize(shape_of(*run.source))) return whole_shape(*run.source);
  if (draft_.opset() >= first_with_partial_shape)
    return add("Shape", {std::string(run.source->name)},
               {onnx::MakeAttribute("start", run.start), onnx::MakeAttribute("end", run.start + run.length)});
  Integers axes(run.length);
  std::iota(axes.begin(), axes.end(), run.start);
  return add("Gather", {whole_shape(*run.source), constant(axes)});
}

std::string SizeWriter::list(const Dims& sizes) {
  if (const auto numbers = as_integers(sizes)) return constant(*numbers);
  if (const auto known = lists_.find(sizes); known != lists_.end()) return known->second;
  const Run run = longest_run(sizes, 0);
  const std::string name = run.length == std::ssize(sizes) ? part_of_shape(run)
                           : sizes.size() == 1             ? formula(sizes.front())
                                                           : joined(sizes);
  return name.empty() ? name : lists_[sizes] = name;
}

/// Lists of one size are joined, since more lists can share those than could share longer runs.
std::string SizeWriter::joined(const Dims& sizes) {
  Names pieces;
  for (const auto* first = sizes.begin(); first != sizes.end();) {
    const auto* last =
        first->is_formula() ? first + 1 : std::find_if(first, sizes.end(), std::mem_fn(&Dim::is_formula));
    pieces.push_back(list({first, last}));
    first = last;
  }
  return add("Concat", pieces, {onnx::MakeAttribute("axis", std::int64_t{0})});
}

std::string SizeWriter::formula(const Dim& size) {
  if (const Atom* atom = as_atom(size)) return of_atom(*atom);
  Terms terms = terms_of(size);
  if (terms.size() > 1) {
    const Dim last = make_sum({terms.back()});
    const bool is_negative = terms.back().coefficient < 0;
    return add(is_negative ? "Sub" : "Add", {list({size - last}), list({is_negative ? -last : last})});
  }
  Term& term = terms.front();
  Dim factor = std::exchange(term.coefficient, 1);
  if (factor == 1) {
    factor = from_atom(term.factors.back());
    term.factors.pop_back();
  }
  return add("Mul", {list({make_sum(terms)}), list({factor})});
}

std::string SizeWriter::of_atom(const Atom& atom) {
  const std::vector<Dim>& arguments = atom.arguments;
  // Div rounds towards zero, and a formula rounds down.
  if (atom.kind == Atom::Kind::Quotient)
    return at_most(0, arguments[0]) && at_most(1, arguments[1])
               ? add("Div", {list({arguments[0]}), list({arguments[1]})})
               : "";
  if (atom.kind == Atom::Kind::Symbol || draft_.opset() < first_with_integer_extremes) return "";
  Names choices;
  for (const Dim& each : arguments) choices.push_back(list({each}));
  return add(atom.kind == Atom::Kind::Min ? "Min" : "Max", choices);
}

}  // namespace onnx_lsp
