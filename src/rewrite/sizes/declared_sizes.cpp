// Keeps the sizes that a model declares for its results in step with what is inferred.

#include "onnx_lsp/rewrite/sizes/declared_sizes.h"

#include "onnx_lsp/editing/subgraphs.h"
#include "onnx_lsp/operators/formulas/polynomial.h"
#include "onnx_lsp/rewrite/misjudged.h"
#include "onnx_lsp/rewrite/passes.h"

namespace onnx_lsp {
namespace {

/// Lets `visit` change each declared size but those of the model's inputs, and commits that. It is given the
/// size that is inferred. A runtime reads the sizes that a sealed subgraph declares, and they are none of the
/// model's.
void change_declared_sizes(Draft& draft, const Inference& inference,
                           const std::function<void(Dimension&, const Dim&)>& visit) {
  for (const Value& value : draft.index().values()) {
    if (is_in_sealed_graph(*value.scope)) continue;
    const auto& inferred = inference.of(value).shape;
    const bool is_model_input = value.origin == Origin::Input && value.scope->owner == nullptr;
    for (size_t at = is_model_input ? 1 : 0; at < value.declarations.size(); ++at) {
      const int rank = value.declarations[at]->type().tensor_type().shape().dim_size();
      for (int axis = 0; axis < rank; ++axis)
        visit(*declared_shape(draft, value, at).mutable_dim(axis),
              inferred && std::ssize(*inferred) == rank ? (*inferred)[axis] : Dim());
    }
  }
  draft.commit();
}

/// Lists the names that one input has on several axes, which says least about whether those are equal.
absl::flat_hash_set<Dim> repeated_symbols(const Index& index, const Inference& by_names) {
  absl::flat_hash_set<Dim> found;
  for (const Value* input : index.main().inputs) {
    const Dims shape = input != nullptr ? by_names.of(*input).shape.value_or(Dims()) : Dims();
    for (const Dim& size : shape) {
      if (size.is_formula() && std::ranges::count(shape, size) > 1) found.insert(size);
    }
  }
  return found;
}

/// ONNX Runtime gives one buffer to tensors whose sizes have the same names, and fails if they then differ.
/// This finds such tensors, and gives each a shape in which the inputs' axes have names of their own.
absl::flat_hash_map<const Value*, Dims> find_namesakes(const Draft& draft) {
  absl::flat_hash_map<Dim, Dim> shared;
  absl::flat_hash_map<Dim, Dim> own;
  absl::flat_hash_map<std::string, int> counts;
  for (const Value* input : draft.index().main().inputs) {
    const Dims shape = draft.facts(input).shape.value_or(Dims());
    for (int axis = 0; axis < std::ssize(shape); ++axis) {
      const auto& declared = input->declarations.front()->type().tensor_type().shape();
      const std::string name = axis < declared.dim_size() ? declared.dim(axis).dim_param() : "";
      const Atom* atom = as_atom(shape[axis]);
      if (name.empty() || atom == nullptr || atom->kind != Atom::Kind::Symbol ||
          !shared.try_emplace(shape[axis], Dim::symbol(name)).second)
        continue;
      const int count = ++counts[name];
      own[shape[axis]] = Dim::symbol(count == 1 ? name : fmt::format("{}__{}", name, count));
    }
  }
  const auto renamed = [](Dims shape, const absl::flat_hash_map<Dim, Dim>& names) {
    for (Dim& size : shape) size = size.integer() ? size : names.contains(size) ? names.at(size) : Dim();
    return shape;
  };
  absl::flat_hash_map<Dims, std::vector<const Value*>> alike;
  for (const Value& value : draft.index().values()) {
    const auto& shape = draft.facts(&value).shape;
    if (!shape || value.producer == nullptr || !value.returns.empty() ||
        value.scope->root().function != nullptr)
      continue;
    if (const Dims named = renamed(*shape, shared); std::ranges::all_of(named, &Dim::is_known))
      alike[named].push_back(&value);
  }
  absl::flat_hash_map<const Value*, Dims> found;
  for (const auto& [named, values] : alike) {
    const auto is_like_first = [&, first = values.front()](const Value* each) {
      return have_one_shape(draft.facts(each), draft.facts(first));
    };
    if (std::ranges::all_of(values, is_like_first)) continue;
    for (const Value* each : values) found[each] = renamed(*draft.facts(each).shape, own);
  }
  return found;
}

}  // namespace

onnx::TensorShapeProto& declared_shape(Draft& draft, const Value& value, size_t declaration) {
  return *draft.retype(value, declaration).mutable_tensor_type()->mutable_shape();
}

void redeclare(Draft& draft, const std::map<std::string, Dim>& replaced, bool has_freed) {
  change_declared_sizes(draft, draft.infer_by_names(), [&](Dimension& declared, const Dim& size) {
    const std::string& name = declared.dim_param();
    const auto is_mentioned = [&](const auto& each) { return name.find(each.first) != std::string::npos; };
    const auto in_formula = [&](std::string_view word) {
      return replaced.contains(std::string(word)) ? Dim::symbol(std::string(word)) : Dim();
    };
    if (const auto same = replaced.find(name); same != replaced.end() && !size.is_known()) {
      declare(declared, same->second);
    } else if (size.integer() || (declared.has_dim_value() ? has_freed
                                  : size.is_known()        ? std::ranges::any_of(replaced, is_mentioned)
                                                           : parse_dim(name, in_formula).is_formula())) {
      declare(declared, size);
    }
  });
}

void correct_declarations(Draft& draft) {
  change_declared_sizes(draft, draft.inference(), [](Dimension& declared, const Dim& size) {
    if (declared.has_dim_value() && size.integer()) declare(declared, size);
  });
}

void tell_sizes_apart(Draft& draft) {
  if (!draft.has_changed()) return;
  const auto namesakes = find_namesakes(draft);
  for (const Value& value : draft.index().values()) {
    const auto found = namesakes.find(&value);
    const int dtype = draft.facts(&value).dtype;
    if (found == namesakes.end() || dtype == 0) continue;
    onnx::TypeProto& type = draft.retype(value);
    type.Clear();
    write_type(Facts::tensor(dtype, found->second), type);
  }
  draft.commit();
}

void write_shapes(Draft& draft) {
  settle_misjudged_nodes(draft);
  const Inference by_names = draft.infer_by_names();
  const auto namesakes = find_namesakes(draft);
  const auto repeated = repeated_symbols(draft.index(), by_names);
  for (const Value& value : draft.index().values()) {
    Facts facts = by_names.of(value);
    if (value.producer == nullptr || value.scope->root().function != nullptr || !facts.has_type() ||
        value.is_constant())
      continue;
    // A runtime computes with a declared number, and shares memory between tensors of one declared shape.
    const auto& sure = draft.facts(&value).shape;
    if (!sure) facts.shape.reset();
    for (size_t axis = 0; facts.shape && axis < facts.shape->size(); ++axis) {
      Dim& size = (*facts.shape)[axis];
      const auto is_repeated = [&](const Dim& each) { return repeated.contains(each); };
      if ((axis >= sure->size() || size != (*sure)[axis]) &&
          (size.integer() || std::ranges::any_of(size.symbols(), is_repeated)))
        size = {};
    }
    if (const auto own = namesakes.find(&value); own != namesakes.end()) facts.shape = own->second;
    onnx::TypeProto& type = draft.retype(value);
    const std::string before = type.SerializeAsString();
    // The sizes that an output names stay, and so does whatever is declared and cannot be inferred.
    Facts declared =
        facts_of(type, [](const std::string& name) { return name.empty() ? Dim() : Dim::symbol(name); });
    Facts written = value.is_output ? declared : facts;
    fill_unknowns(written, value.is_output ? facts : declared);
    type.Clear();
    write_type(written, type);
    if (type.SerializeAsString() != before) draft.count("shapes written");
  }
  draft.commit();
}

}  // namespace onnx_lsp
