// Changes the sizes that the inputs declare, and keeps the other declarations in step.

#include <absl/strings/ascii.h>
#include <absl/strings/numbers.h>
#include <absl/strings/str_split.h>

#include "onnx_lsp/operators/formulas/polynomial.h"
#include "onnx_lsp/rewrite/passes.h"
#include "onnx_lsp/support/spelling.h"

namespace onnx_lsp {
namespace {

using Dimension = onnx::TensorShapeProto::Dimension;

onnx::TensorShapeProto& declared_shape(const onnx::ValueInfoProto& declaration) {
  return *const_cast<onnx::ValueInfoProto&>(declaration)
              .mutable_type()
              ->mutable_tensor_type()
              ->mutable_shape();
}

void declare(Dimension& dimension, const Dim& size) {
  if (const auto number = size.integer()) return dimension.set_dim_value(*number);
  size.is_known() ? dimension.set_dim_param(size.text()) : dimension.clear_value();
}

/// Brings the declared sizes of results up to date. `replaced` has what stands for each symbol that is gone.
/// With `has_freed`, a declared number may no longer hold.
void redeclare(Draft& draft, const std::map<std::string, Dim>& replaced, bool has_freed) {
  for (const Value& value : draft.index().values()) {
    const bool is_carried = value.origin == Origin::Input && value.scope->owner != nullptr;
    const auto& inferred = draft.facts(&value).shape;
    for (const auto* declaration : value.declarations) {
      const bool is_own_input =
          !is_carried && value.origin == Origin::Input && declaration == value.declarations.front();
      if (is_own_input || !declaration->type().tensor_type().has_shape()) continue;
      auto& sizes = *declared_shape(*declaration).mutable_dim();
      for (int axis = 0; axis < sizes.size(); ++axis) {
        const Dim size = inferred && std::ssize(*inferred) == sizes.size() ? (*inferred)[axis] : Dim();
        const std::string& name = sizes[axis].dim_param();
        const auto is_mentioned = [&](const auto& each) {
          return name.find(each.first) != std::string::npos;
        };
        if (const auto same = replaced.find(name); same != replaced.end() && !size.is_known()) {
          declare(sizes[axis], same->second);
        } else if (size.integer() || (sizes[axis].has_dim_value()
                                          ? has_freed
                                          : size.is_known() && std::ranges::any_of(replaced, is_mentioned))) {
          declare(sizes[axis], size);
        }
      }
    }
  }
}

/// Gives the first node whose condition fails where a symbol has this size.
const Node* first_to_refuse(const Draft& draft, const std::string& symbol, std::int64_t size) {
  for (const auto& [condition, node] : draft.inference().conditions) {
    const Condition here =
        condition.substitute([&](const Dim& each) { return each.text() == symbol ? Dim(size) : each; });
    if (here.is_known() && here.symbols().empty() && !here.always_holds()) return node;
  }
  return nullptr;
}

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

void free_size(Draft& draft, const std::string& symbol, const Freeing& freeing) {
  const std::int64_t size = freeing.size;
  const bool is_batch = is_batch_size(draft, freeing);
  absl::flat_hash_map<std::string, Dims> before;
  for (const Value* value : draft.index().main().values) {
    if (const auto& shape = draft.facts(value).shape; shape && !is_batch) before.emplace(value->name, *shape);
  }
  if (is_batch) free_batch(draft, freeing.axes, size);
  draft.commit();
  draft.edit([&](Model&) {
    for (const InputAxis& each : freeing.axes)
      declared_shape(*draft.index().main().find(each.input)->declarations.front())
          .mutable_dim(each.axis)
          ->set_dim_param(symbol);
  });
  if (!is_batch) mend_reshapes(draft, before);
  // An image's side may have to be a multiple of its stride, but a batch must be of any size.
  constexpr std::int64_t usual_stride = 32;
  const auto refuser = [&](std::int64_t other) { return first_to_refuse(draft, symbol, other); };
  const Node* pin = refuser(is_batch ? size + 1 : 2 * size);
  if (pin != nullptr &&
      (is_batch || std::ranges::all_of(Integers{size + 1, size + usual_stride, size / 2, size - 1}, refuser)))
    throw Refusal(*pin, fmt::format("it runs only where that size is {}", size));
  draft.count("sizes freed");
  if (!is_batch)
    draft.notes.push_back(
        fmt::format("{} is no batch, so only Reshape nodes were mended; a Slice, a pool or a Resize with "
                    "fixed sizes keeps them",
                    quote(symbol)));
}

/// What the user's arguments ask of the sizes.
struct Wishes {
  /// What stands for each symbol from now on.
  std::map<std::string, Dim> replaced;
  std::map<std::string, Freeing> freed;
  /// The size to declare for each axis that has none of its own to replace.
  std::vector<std::pair<InputAxis, Dim>> stated;
};

Dim read_size(std::string_view word) {
  if (word == "?") return {};
  std::int64_t number = 0;
  if (absl::SimpleAtoi(word, &number) && number >= 0) return number;
  if (!is_identifier(word))
    throw Error("a size in --shape is a number or a name, as in x=batch,3,224,224, and not {}", quote(word));
  return Dim::symbol(std::string(word));
}

void read_shape(Draft& draft, const std::string& argument, Wishes& wishes) {
  const auto [input, text] = split_at_input(draft.index(), argument);
  Dims wanted;
  for (const std::string_view word : absl::StrSplit(text, absl::ByAnyChar(",[]"), absl::SkipWhitespace()))
    wanted.push_back(read_size(absl::StripAsciiWhitespace(word)));
  const Facts& facts = draft.facts(input);
  if (facts.kind != Kind::Tensor || (facts.shape && facts.shape->size() != wanted.size()))
    throw Error("the input {} is {}, and cannot have the shape {}", quote(input->name), describe(facts),
                dims_text(wanted));
  for (int axis = 0; axis < std::ssize(wanted); ++axis) {
    const InputAxis place{std::string(input->name), axis};
    const Dim old = facts.shape ? (*facts.shape)[axis] : Dim();
    const Atom* atom = as_atom(old);
    if (old == wanted[axis] || (facts.shape && !wanted[axis].is_known())) continue;
    if (const auto size = old.integer()) {
      // A number becomes another by way of a symbol.
      const std::string symbol = wanted[axis].is_formula()
                                     ? wanted[axis].text()
                                     : fmt::format("axis{}_from_{}_to_{}", axis, *size, wanted[axis].text());
      if (!wanted[axis].is_formula()) wishes.replaced[symbol] = wanted[axis];
      Freeing& freeing = wishes.freed.try_emplace(symbol, Freeing{.size = *size}).first->second;
      if (freeing.size != *size || *size == 0 || std::ranges::count(draft.inference().symbols, symbol) > 0)
        throw Error(
            "{} cannot name axis {} of {}, which is {}: that is no size to free, or the name stands for "
            "another",
            quote(symbol), axis, quote(input->name), *size);
      freeing.axes.push_back(place);
    } else if (atom == nullptr || atom->kind != Atom::Kind::Symbol) {
      wishes.stated.emplace_back(place, wanted[axis]);
    } else if (const Dim& first = wishes.replaced.try_emplace(atom->name, wanted[axis]).first->second;
               first != wanted[axis]) {
      throw Error("{} cannot be both {} and {}", quote(atom->name), first.text(), wanted[axis].text());
    }
  }
}

}  // namespace

Resizing resize_inputs(Draft& draft, const Bindings& dims, const std::vector<std::string>& shapes) {
  Wishes wishes;
  const auto& symbols = draft.inference().symbols;
  for (const auto& [name, size] : dims) {
    if (std::ranges::count(symbols, name) == 0)
      throw Error("the inputs have no dimension {}; they have {}", quote(name),
                  symbols.empty() ? "no dynamic ones" : printable(fmt::to_string(fmt::join(symbols, ", "))));
    wishes.replaced[name] = size;
  }
  for (const std::string& each : shapes) read_shape(draft, each, wishes);
  if (!wishes.freed.empty()) inline_calls(draft);
  Resizing resizing;
  // Freeing a batch puts numbers in the place of the sizes that are fixed, so any other size is freed first.
  std::vector<std::pair<std::string, Freeing>> freed(wishes.freed.begin(), wishes.freed.end());
  std::ranges::stable_partition(freed, [&](const auto& each) { return !is_batch_size(draft, each.second); });
  for (const auto& [symbol, freeing] : freed) {
    free_size(draft, symbol, freeing);
    wishes.replaced.contains(symbol) ? void(resizing.has_new_numbers = true)
                                     : void(resizing.freed[symbol] = freeing.size);
  }
  if (!wishes.freed.empty()) redeclare(draft, {}, true);
  if (resizing.has_new_numbers) resizing.with_free_sizes = draft.copy();
  if (wishes.replaced.empty() && wishes.stated.empty()) return resizing;
  const auto replacement = [&](const Dim& symbol) {
    const auto found = wishes.replaced.find(as_atom(symbol)->name);
    return found != wishes.replaced.end() ? found->second : symbol;
  };
  draft.edit([&](Model&) {
    for (const Value* input : draft.index().main().inputs) {
      const Dims shape = draft.facts(input).shape.value_or(Dims());
      for (int axis = 0; axis < std::ssize(shape); ++axis) {
        if (const Dim size = shape[axis].substitute(replacement); size != shape[axis])
          declare(*declared_shape(*input->declarations.front()).mutable_dim(axis), size);
      }
    }
    for (const auto& [place, size] : wishes.stated) {
      auto& shape = declared_shape(*draft.index().main().find(place.input)->declarations.front());
      declare(place.axis < shape.dim_size() ? *shape.mutable_dim(place.axis) : *shape.add_dim(), size);
    }
  });
  redeclare(draft, wishes.replaced, false);
  draft.count("sizes fixed or renamed", static_cast<int>(wishes.replaced.size() + wishes.stated.size()));
  return resizing;
}

void write_shapes(Draft& draft) {
  for (const Value& value : draft.index().values()) {
    const Facts& facts = draft.facts(&value);
    if (value.producer == nullptr || value.scope->root().function != nullptr || !facts.has_type() ||
        value.is_constant())
      continue;
    auto& graph = const_cast<onnx::GraphProto&>(*value.scope->graph);
    const bool is_new = value.declarations.empty();
    auto& declaration =
        is_new ? *graph.add_value_info() : const_cast<onnx::ValueInfoProto&>(*value.declarations.front());
    if (is_new) declaration.set_name(value.name);
    const std::string before = declaration.SerializeAsString();
    // The sizes that an output names stay, and so does whatever is declared and cannot be inferred.
    Facts declared = facts_of(
        declaration.type(), [](const std::string& name) { return name.empty() ? Dim() : Dim::symbol(name); });
    Facts written = value.is_output ? declared : facts;
    fill_unknowns(written, value.is_output ? facts : declared);
    declaration.clear_type();
    write_type(written, *declaration.mutable_type());
    if (declaration.SerializeAsString() != before) draft.count("shapes written");
  }
  draft.edit([](Model&) {});
}

}  // namespace onnx_lsp
