#include "onnx_lsp/rewrite/interface_edits.h"

#include <absl/strings/ascii.h>
#include <absl/strings/str_split.h>

#include "onnx_lsp/model/names.h"
#include "onnx_lsp/model/repeated.h"
#include "onnx_lsp/rewrite/passes.h"
#include "onnx_lsp/support/spelling.h"
#include "onnx_lsp/support/suggest.h"
#include "onnx_lsp/transform/renaming.h"

namespace onnx_lsp {
namespace {

using Declarations = Repeated<onnx::ValueInfoProto>;

const Value& value_named(const Scope& main, const std::string& name) {
  if (const Value* value = main.find(name)) return *value;
  Suggestion suggestion(name);
  for (const Value* value : main.values) suggestion.consider(value->name);
  throw Error("the main graph has no value {}{}", quote(name), suggestion.question());
}

void choose_outputs(Draft& draft, const InterfaceEdits& edits, GraphProto& original) {
  const Declarations old = draft.model().proto().graph().output();
  Names names = edits.outputs;
  for (int at = 0; at < old.size() && edits.outputs.empty(); ++at) names.push_back(old[at].name());
  names.insert(names.end(), edits.exposed.begin(), edits.exposed.end());
  const Inference by_names = draft.infer_by_names();
  Declarations chosen;
  const auto find = [](const Declarations& list, const std::string& name) {
    return std::ranges::find(list, name, &onnx::ValueInfoProto::name);
  };
  for (const std::string& name : names) {
    if (find(chosen, name) != chosen.cend()) continue;
    const Facts& facts = by_names.of(value_named(draft.index().main(), name));
    auto& output = *chosen.Add();
    if (find(old, name) != old.end()) {
      output = *find(old, name);
      continue;
    }
    original.add_output()->set_name(name);
    output.set_name(name);
    write_type(facts, *output.mutable_type());
    draft.count("values made outputs");
    if (!facts.has_type() || (facts.kind == Kind::Tensor && !facts.shape))
      draft.note(fmt::format("the type or the rank of {} is not known, and onnx.checker asks for both",
                             quote(name)));
  }
  const auto dropped = std::ranges::count_if(
      old, [&](const auto& each) { return find(chosen, each.name()) == chosen.cend(); });
  draft.count("outputs dropped", static_cast<int>(dropped));
  for (int at = 0; at < std::min(old.size(), chosen.size()) && dropped == 0; ++at)
    draft.count("outputs moved", old[at].name() != chosen[at].name() ? 1 : 0);
  draft.edit([&](Model& model) {
    GraphProto& graph = *model.proto().mutable_graph();
    *graph.mutable_output() = chosen;
    drop_if(*graph.mutable_value_info(),
            [&](const auto& each) { return find(chosen, each.name()) != chosen.cend(); });
    if (dropped > 0) draft.count("unused nodes dropped", drop_unused(model, {}));
  });
  for (const Value* input : draft.index().main().inputs) {
    if (dropped > 0 && input != nullptr && !is_used(input) && input->initializer == nullptr)
      draft.note(
          fmt::format("no output needs the input {}, which callers must still feed", quote(input->name)));
  }
}

/// Gives the axis of the new input that each axis of the old one is.
Integers read_layout(const std::string& text, const Value& input, const Facts& facts) {
  const std::string upper = absl::AsciiStrToUpper(text);
  std::pair<std::string, std::string> ends = absl::StrSplit(upper, ':');
  auto& [from, to] = ends;
  if (to.empty() && from.size() > 2 && (from.starts_with("NC") || from.ends_with('C'))) {
    to = from;
    if (likely_layout(facts) == to)
      throw Error(
          "the input {} is {}, and seems to be {} already; if it is not, name both layouts, as in NCHW:NHWC",
          quote(input.name), describe(facts), to);
    from = to.starts_with("NC") ? "N" + to.substr(2) + "C" : "NC" + to.substr(1, to.size() - 2);
  }
  if (!std::ranges::is_permutation(from, to) || std::set(to.begin(), to.end()).size() != to.size() ||
      to.empty())
    throw Error("a layout is as in NHWC, or as in NCHW:NHWC for the old one and the new one, and not {}",
                quote(text));
  if (!facts.shape || facts.shape->size() != to.size())
    throw Error("the layout {} has {} axes, and the input {} is {}", printable(to), to.size(),
                quote(input.name), describe(facts));
  Integers permutation;
  for (const char axis : from) permutation.push_back(static_cast<std::int64_t>(to.find(axis)));
  return permutation;
}

/// Puts a node between an input and its uses, and gives the input's type to be changed.
onnx::TypeProto::Tensor& convert_at_entry(onnx::ModelProto& model, const std::string& name,
                                          const std::string& op, AttributeProto attribute) {
  GraphProto& graph = *model.mutable_graph();
  auto& input = *std::ranges::find(*graph.mutable_input(), name, &onnx::ValueInfoProto::name);
  const std::string inner = FreshNames(model).take(name + "_" + absl::AsciiStrToLower(op));
  rename_values(graph, {{name, inner}});
  input.set_name(name);
  NodeProto& node = *graph.add_node();
  node.set_op_type(op);
  node.add_input(name);
  node.add_output(inner);
  *node.add_attribute() = std::move(attribute);
  std::rotate(graph.mutable_node()->pointer_begin(), graph.mutable_node()->pointer_end() - 1,
              graph.mutable_node()->pointer_end());
  return *input.mutable_type()->mutable_tensor_type();
}

void convert_inputs(Draft& draft, const InterfaceEdits& edits, Turn& turn) {
  const auto feed_of = [&](const std::string& name) -> Turn::Feed& {
    const Value& input = input_named(draft.index(), name);
    if (draft.facts(&input).kind != Kind::Tensor || input.is_output || input.initializer != nullptr ||
        draft.default_of(input) != nullptr)
      throw Error("the input {} cannot be converted: it is no tensor, has a default, or is an output too",
                  quote(name));
    return *std::ranges::find(turn.feeds, name, &Turn::Feed::input);
  };
  for (const auto& [name, word] : edits.dtypes) {
    Turn::Feed& feed = feed_of(name);
    const std::string lower = absl::AsciiStrToLower(word);
    const auto dtype = lower == "float32"   ? TensorProto::FLOAT
                       : lower == "float64" ? TensorProto::DOUBLE
                       : parse_dtype(lower) ? parse_dtype(lower)
                                            : named_dtype(lower);
    if (!dtype || dtype == 0)
      throw Error("there is no dtype {}; they are as in uint8, int32 and float16", quote(word));
    const std::int64_t old = draft.facts(&input_named(draft.index(), name)).dtype;
    if (old == *dtype) continue;
    if (feed.dtype != 0) throw Error("the input {} is given two dtypes", quote(name));
    feed.dtype = static_cast<int>(old);
    draft.edit([&](Model& model) {
      convert_at_entry(model.proto(), feed.input, "Cast", onnx::MakeAttribute("to", old))
          .set_elem_type(*dtype);
    });
    draft.count("inputs given another dtype");
  }
  for (const auto& [name, layout] : edits.layouts) {
    Turn::Feed& feed = feed_of(name);
    if (!feed.permutation.empty()) throw Error("the input {} is given two layouts", quote(name));
    const Value& input = input_named(draft.index(), name);
    const Integers& order = feed.permutation = read_layout(layout, input, draft.infer_by_names().of(input));
    draft.edit([&](Model& model) {
      const std::vector<std::int64_t> perm(order.begin(), order.end());
      auto& shape =
          *convert_at_entry(model.proto(), feed.input, "Transpose", onnx::MakeAttribute("perm", perm))
               .mutable_shape();
      const auto old = shape.dim();
      for (int axis = 0; axis < old.size(); ++axis)
        *shape.mutable_dim(static_cast<int>(order[axis])) = old[axis];
    });
    draft.count("inputs given another layout");
  }
}

NewNames rename_interface(Draft& draft, const NamePairs& pairs) {
  NewNames values;
  NewSizes sizes;
  draft.edit([&](Model& model) {
    GraphProto& graph = *model.proto().mutable_graph();
    const Names dimensions = dimension_names(graph);
    FreshNames fresh(model.proto());
    absl::flat_hash_set<std::string> all;
    for_each_value_name(graph, [&](const std::string& name) { all.insert(name); });
    Names outer;
    for (const auto* list : {&graph.input(), &graph.output()})
      std::ranges::transform(*list, std::back_inserter(outer), &onnx::ValueInfoProto::name);
    const auto has = [](const Names& names, const std::string& name) {
      return std::ranges::count(names, name) > 0;
    };
    for (const auto& [old, name] : pairs) {
      if (!all.contains(old) && !has(dimensions, old)) {
        Suggestion suggestion(old);
        for (const Names* list : {&std::as_const(outer), &dimensions})
          for (const std::string& each : *list) suggestion.consider(each);
        throw Error("the model has no value and no dimension {}{}", quote(old), suggestion.question());
      }
      if (name.empty()) throw Error("{} is given no new name", quote(old));
      const bool is_vacated = std::ranges::count(pairs, name, &NamePairs::value_type::first) > 0;
      if (std::ranges::count(pairs, old, &NamePairs::value_type::first) > 1)
        throw Error("{} is given two names", quote(old));
      if (std::ranges::count(pairs, name, &NamePairs::value_type::second) > 1 ||
          (!is_vacated &&
           ((all.contains(old) && has(outer, name)) || (has(dimensions, old) && has(dimensions, name)))))
        throw Error("{} cannot be called {}, since that name is taken", quote(old), quote(name));
      if (old == name) continue;
      if (has(dimensions, old) && !is_identifier(name))
        throw Error("a dimension's name has letters, digits and underscores, as in batch, and {} has not",
                    quote(name));
      if (has(dimensions, old) && draft.count("dimensions renamed")) sizes[old] = Dim::symbol(name, 0);
      if (!all.contains(old)) continue;
      draft.count("values renamed");
      values[old] = name;
      // An inner value gives way.
      if (all.contains(name) && !is_vacated) values[name] = fresh.take(name);
    }
    rename_values(graph, values);
    replace_dimensions(graph, sizes);
  });
  return values;
}

void edit_metadata(Draft& draft, const InterfaceEdits& edits) {
  draft.edit([&](Model& model) {
    if (edits.strips_metadata)
      draft.count("doc strings and metadata entries dropped", drop_annotations(model.proto()));
    auto& entries = *model.proto().mutable_metadata_props();
    for (const auto& [key, value] : edits.metadata) {
      if (key.empty()) throw Error("an entry of the metadata needs a key, as in license=MIT");
      const auto old = std::ranges::find(entries, key, &onnx::StringStringEntryProto::key);
      if (old == entries.end() ? value.empty() : !value.empty() && old->value() == value) continue;
      draft.count(value.empty() ? "metadata entries dropped" : "metadata entries set");
      if (value.empty()) {
        entries.erase(old);
        continue;
      }
      auto& entry = old != entries.end() ? *old : *entries.Add();
      entry.set_key(key);
      entry.set_value(value);
    }
  });
}

}  // namespace

std::string_view likely_layout(const Facts& facts) {
  constexpr std::int64_t most_channels = 4;
  if (!facts.shape || facts.shape->size() != 4) return "";
  const bool is_first = (*facts.shape)[1].integer().value_or(INT_MAX) <= most_channels;
  const bool is_last = (*facts.shape)[3].integer().value_or(INT_MAX) <= most_channels;
  return is_first == is_last ? "" : is_first ? "NCHW" : "NHWC";
}

Turn edit_interface(Draft& draft, const InterfaceEdits& edits) {
  Turn turn{draft.copy().model};
  GraphProto& original = *turn.model.proto().mutable_graph();
  for (const auto& each : original.input()) turn.feeds.push_back({each.name(), each.name()});
  if (!edits.outputs.empty() || !edits.exposed.empty()) choose_outputs(draft, edits, original);
  convert_inputs(draft, edits, turn);
  const NewNames names = edits.names.empty() ? NewNames() : rename_interface(draft, edits.names);
  const auto renamed = [&](const std::string& name) { return names.contains(name) ? names.at(name) : name; };
  for (Turn::Feed& each : turn.feeds) each.source = renamed(each.source);
  for (const auto& each : original.output()) turn.results[each.name()] = renamed(each.name());
  if (edits.strips_metadata || !edits.metadata.empty()) edit_metadata(draft, edits);
  return turn;
}

void follow_new_names(RewriteRequest& request) {
  const NamePairs& pairs = request.interface.names;
  const auto renamed = [&](const std::string& name) {
    const auto found = std::ranges::find(pairs, name, &NamePairs::value_type::first);
    return found != pairs.end() ? found->second : name;
  };
  for (NewShape& each : request.shapes) {
    each.input = renamed(each.input);
    for (const auto& [input, layout] : request.interface.layouts) {
      if (renamed(input) == each.input)
        throw Error(
            "the input {} is given a layout and a shape, which may be meant in either layout; change one at "
            "a time",
            quote(input));
    }
  }
  for (GivenValue& each : request.run.inputs) each.name = renamed(each.name);
  for (const auto& [name, size] : std::exchange(request.dims, {})) request.dims[renamed(name)] = size;
}

}  // namespace onnx_lsp
