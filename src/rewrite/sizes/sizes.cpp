// Changes the sizes that the inputs declare.

#include "onnx_lsp/analysis/flow.h"
#include "onnx_lsp/operators/formulas/polynomial.h"
#include "onnx_lsp/rewrite/arguments.h"
#include "onnx_lsp/rewrite/misjudged.h"
#include "onnx_lsp/rewrite/passes.h"
#include "onnx_lsp/rewrite/sizes/declared_sizes.h"
#include "onnx_lsp/support/spelling.h"

namespace onnx_lsp {
namespace {

/// Some axes of the inputs that have one number for their size, and are to have a symbol.
struct Freeing {
  std::vector<InputAxis> axes;
  std::int64_t size = 0;
};

/// Whether the axes are taken for a batch. No input has its rows on two axes, as a square mask has its
/// length.
bool is_batch_size(const Draft& draft, const Freeing& freeing) {
  const auto leads = [&](const InputAxis& each) {
    return each.axis == 0 && draft.facts(draft.index().main().find(each.input)).shape.value().size() > 1;
  };
  const auto has_two = [&](const InputAxis& each) {
    return std::ranges::count_if(freeing.axes, [&](const InputAxis& other) {
             return other.input == each.input && other.axis != each.axis;
           }) > 0;
  };
  return (freeing.size == 1 || std::ranges::any_of(freeing.axes, leads)) &&
         std::ranges::none_of(freeing.axes, has_two);
}

void name_axes(Draft& draft, const std::string& symbol, const Freeing& freeing) {
  draft.trust_name(symbol);
  for (const InputAxis& each : freeing.axes)
    declared_shape(draft, *draft.index().main().find(each.input))
        .mutable_dim(each.axis)
        ->set_dim_param(symbol);
}

void free_rows(Draft& draft, const std::string& symbol, const Freeing& freeing) {
  // Each row is to give what it gave alone, so it takes the branch that it took then.
  resolve_known_ifs(draft);
  // A runtime runs a node that nothing uses, and the batch is not followed through those.
  if (std::ranges::count(find_live_nodes(draft.index()), false) > 0) draft.commit(true);
  free_batch(draft, freeing.axes, freeing.size);
  draft.commit();
  name_axes(draft, symbol, freeing);
  draft.commit();
  for (const auto& [condition, node] : draft.inference().conditions) {
    const auto at_next_size = [&](const Dim& each) {
      return each.text() == symbol ? Dim(freeing.size) + 1 : each;
    };
    if (never_holds(condition.substitute(at_next_size)))
      throw Refusal(*node, fmt::format("it runs only where that size is {}", freeing.size));
  }
}

/// A runtime refuses a model whose input has a default of another shape.
void require_fitting_defaults(const Draft& draft) {
  for (const Value* input : draft.index().main().inputs) {
    if (input == nullptr || input->declarations.empty()) continue;
    const auto* stored = input->initializer != nullptr ? input->initializer : draft.default_of(*input);
    const Facts declared =
        facts_of(input->declarations.front()->type(), [](const std::string&) { return Dim(); });
    if (stored != nullptr && shapes_conflict(declared, facts_of(*stored)))
      throw Refusal(fmt::format("the input {} has a default of the shape {}, which does not fit these sizes",
                                quote(input->name),
                                dims_text({stored->dims().begin(), stored->dims().end()})));
  }
}

/// What the user's arguments ask of the sizes.
struct RequestedSizes {
  /// What stands for each symbol from now on.
  std::map<std::string, Dim> replaced;
  std::map<std::string, Freeing> freed;
  /// The size to declare for each axis that has none of its own to replace.
  std::vector<std::pair<InputAxis, Dim>> stated;
  /// What is asked of each axis that has a symbol, by that symbol. An axis that is to stay has the symbol.
  std::map<std::string, std::vector<std::pair<InputAxis, Dim>>> named;
  /// The symbol by way of which an axis goes from one number to another, by the axis and the two numbers.
  std::map<std::tuple<int, std::int64_t, std::int64_t>, std::string> passing;
};

/// Names an axis as inference names one that has no name, as in `x_dim2`.
std::string unused_symbol(const Value& input, int axis, const Inference& by_names,
                          const RequestedSizes& requested) {
  std::string name = fmt::format("{}_dim{}", is_identifier(input.name) ? input.name : "input", axis);
  while (std::ranges::count(by_names.symbols, name) > 0 || requested.freed.contains(name)) name += '_';
  return name;
}

void read_shape(const Draft& draft, const Inference& by_names, const NewShape& shape,
                RequestedSizes& requested) {
  const Value* input = &input_named(draft.index(), shape.input);
  const Dims& wanted = shape.sizes;
  const Facts& facts = by_names.of(*input);
  if (facts.kind != Kind::Tensor || (facts.shape && facts.shape->size() != wanted.size()))
    throw Error("the input {} is {}, and cannot have the shape {}", quote(input->name), describe(facts),
                dims_text(wanted));
  for (int axis = 0; axis < std::ssize(wanted); ++axis) {
    const InputAxis place{std::string(input->name), axis};
    const Dim old = facts.shape ? (*facts.shape)[axis] : Dim();
    const Atom* atom = as_atom(old);
    const bool stays = old == wanted[axis] || (facts.shape && !wanted[axis].is_known());
    if (atom != nullptr && atom->kind == Atom::Kind::Symbol) {
      requested.named[atom->name].emplace_back(place, stays ? old : wanted[axis]);
    } else if (const auto size = old.integer(); size && !stays) {
      std::string symbol = wanted[axis].text();
      if (const auto number = wanted[axis].integer()) {
        std::string& passing = requested.passing[{axis, *size, *number}];
        if (passing.empty()) passing = unused_symbol(*input, axis, by_names, requested);
        requested.replaced[symbol = passing] = *number;
      }
      Freeing& freeing = requested.freed.try_emplace(symbol, Freeing{.size = *size}).first->second;
      if (*size == 0)
        throw Error("axis {} of {} is empty, and cannot take another size", axis, quote(input->name));
      if (freeing.size != *size || std::ranges::count(by_names.symbols, symbol) > 0)
        throw Error("{} cannot name axis {} of {}, which is {}, since it stands for another size",
                    quote(symbol), axis, quote(input->name), *size);
      freeing.axes.push_back(place);
    } else if (!stays) {
      requested.stated.emplace_back(place, wanted[axis]);
    }
  }
}

RequestedSizes read_request(Draft& draft, const Bindings& dims, const std::vector<NewShape>& shapes) {
  RequestedSizes requested;
  const Inference by_names = draft.infer_by_names();
  require_symbols(by_names, dims);
  requested.replaced.insert(dims.begin(), dims.end());
  for (const NewShape& each : shapes) read_shape(draft, by_names, each, requested);
  for (const auto& [name, axes] : requested.named) {
    const Dim own = Dim::symbol(name);
    const Dim first = axes.front().second;
    // Axes of one name that are given several sizes were never one size, and each gets its own.
    const auto is_apart = [&](const auto& each) {
      return each.second != first &&
             (each.first.input == axes.front().first.input || (first != own && each.second != own));
    };
    const bool are_apart = std::ranges::any_of(axes, is_apart);
    for (const auto& [place, size] : axes) {
      if (size == own) continue;
      if (dims.contains(name) && size != dims.find(name)->second)
        throw Error("{} cannot be both {} and {}", quote(name), dims.find(name)->second, size.text());
      are_apart ? void(requested.stated.emplace_back(place, size)) : void(requested.replaced[name] = size);
    }
  }
  return requested;
}

/// Freeing a batch puts numbers in the place of the sizes that are fixed, so the other sizes are freed first.
void free_sizes(Draft& draft, const RequestedSizes& requested, Resizing& resizing) {
  inline_calls(draft);
  Bindings sides;
  Bindings wanted;
  for (const auto& [symbol, freeing] : requested.freed) {
    const auto number = requested.replaced.find(symbol);
    const bool stays_free = number == requested.replaced.end() || !number->second.integer();
    if (stays_free) resizing.freed[symbol] = freeing.size;
    if (stays_free) draft.count("sizes freed");
    if (is_batch_size(draft, freeing)) continue;
    sides[symbol] = freeing.size;
    if (!stays_free) wanted[symbol] = *number->second.integer();
  }
  if (!sides.empty()) {
    for (const std::string& symbol : sides | std::views::keys)
      name_axes(draft, symbol, requested.freed.at(symbol));
    draft.commit();
    free_sides(draft, sides, wanted);
  }
  for (const auto& [symbol, freeing] : requested.freed) {
    if (!sides.contains(symbol)) free_rows(draft, symbol, freeing);
  }
  redeclare(draft, {}, true);
  if (!requested.passing.empty()) resizing.with_free_sizes = draft.copy().model;
}

}  // namespace

void settle_known_sizes(Draft& draft) {
  // A runtime infers a function anew for each call, with the branches and pools in it.
  const auto is_unsettled = [](const Node& node) {
    return node.scope->root().function != nullptr && is_standard(node) &&
           (is_op(&node, "If") || find_attribute(node.proto->attribute(), "ceil_mode") != nullptr);
  };
  if (std::ranges::any_of(draft.index().nodes(), is_unsettled)) inline_calls(draft);
  resolve_known_ifs(draft);
  settle_misjudged_nodes(draft);
}

void check_sizes(Draft& draft, const Bindings& dims, const std::vector<NewShape>& shapes) {
  read_request(draft, dims, shapes);
}

Resizing resize_inputs(Draft& draft, const Bindings& dims, const std::vector<NewShape>& shapes) {
  Resizing resizing;
  if (dims.empty() && shapes.empty()) return resizing;
  const RequestedSizes requested = read_request(draft, dims, shapes);
  if (!requested.freed.empty()) free_sizes(draft, requested, resizing);
  if (requested.replaced.empty() && requested.stated.empty()) return resizing;
  const auto replacement = [&](const Dim& symbol) {
    const auto found = requested.replaced.find(as_atom(symbol)->name);
    return found != requested.replaced.end() ? found->second : symbol;
  };
  const Inference by_names = draft.infer_by_names();
  for (const Value* input : draft.index().main().inputs) {
    const Dims shape = input != nullptr ? by_names.of(*input).shape.value_or(Dims()) : Dims();
    for (int axis = 0; axis < std::ssize(shape); ++axis) {
      if (const Dim size = shape[axis].substitute(replacement); size != shape[axis])
        declare(*declared_shape(draft, *input).mutable_dim(axis), size);
    }
  }
  for (const auto& [place, size] : requested.stated) {
    auto& shape = declared_shape(draft, *draft.index().main().find(place.input));
    declare(place.axis < shape.dim_size() ? *shape.mutable_dim(place.axis) : *shape.add_dim(), size);
  }
  draft.commit();
  require_fitting_defaults(draft);
  settle_known_sizes(draft);
  redeclare(draft, requested.replaced, false);
  tell_sizes_apart(draft);
  draft.count("sizes fixed or renamed",
              static_cast<int>(requested.replaced.size() + requested.stated.size()));
  return resizing;
}

}  // namespace onnx_lsp
