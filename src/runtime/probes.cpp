#include "onnx_lsp/runtime/probes.h"

#include <absl/strings/ascii.h>
#include <absl/strings/numbers.h>
#include <absl/strings/str_replace.h>

#include <regex>

#include "onnx_lsp/model/elements.h"
#include "onnx_lsp/storage/binary.h"
#include "onnx_lsp/storage/weights.h"
#include "onnx_lsp/support/spelling.h"
#include "onnx_lsp/transform/convert.h"
#include "onnx_lsp/transform/inlining.h"

namespace onnx_lsp {
namespace {

/// A node's name in a run is this and its id.
constexpr std::string_view node_prefix = "onnx_lsp_node_";
/// A value has this and its id after its name on one side of its probe.
constexpr std::string_view alias_mark = "/onnx_lsp_probe_";
/// A binary of up to this many bytes is given to the runtime in memory.
constexpr std::uint64_t largest_in_memory = UINT64_C(16) << 20;
constexpr size_t longest_message = 600;

/// Whether every call is known to give a function this input, since a probe cannot pass on one that is left
/// out.
bool is_always_given(const Value& input) {
  std::vector<const Value*> reached{&input};
  for (size_t at = 0; at < reached.size(); ++at) {
    for (const Node* call : reached[at]->scope->callers) {
      const Value* given = std::cmp_less(reached[at]->position, call->inputs.size())
                               ? call->inputs[reached[at]->position]
                               : nullptr;
      if (given == nullptr) return false;
      if (given->origin == Origin::Input && std::ranges::count(reached, given) == 0) reached.push_back(given);
    }
  }
  return true;
}

/// Whether a value gets a probe. Sequences, maps, and complex numbers do not, nor do
/// initializers.
bool has_probe(const Snapshot& snapshot, const Value& value) {
  const Facts& facts = snapshot.facts(value);
  if ((facts.kind != Kind::Tensor && facts.kind != Kind::Unknown) || is_complex(facts.dtype) ||
      value.redefines != nullptr)
    return false;
  if (value.origin == Origin::Result) return true;
  return value.origin == Origin::Input && value.scope != &snapshot.index().main() &&
         value.initializer == nullptr && is_always_given(value);
}

std::string alias_of(const Value& value) { return fmt::format("{}{}{}", value.name, alias_mark, value.id); }

/// Adds the probes. The inputs and outputs of each graph keep their names, since a search finds those of its
/// subgraphs by name, and only an input may have the name of an outer value.
class Prober {
 public:
  Prober(const Snapshot& snapshot, bool with_probes)
      : snapshot_(snapshot), with_probes_(with_probes), is_probed_(snapshot.index().values().size()) {
    for (const Value& value : snapshot.index().values())
      is_probed_[value.id] = with_probes && has_probe(snapshot, value);
  }

  void graph(const Scope& scope, GraphProto& graph) const {
    body(scope, *graph.mutable_node());
    // The runtime may know the dtype of a result of its own operators only from a declaration.
    for (const Value* value : scope.values) {
      if (!is_probed(value) || value->producer == nullptr || value->is_constant() ||
          value->declarations.empty() || snapshot_.facts(*value).dtype == 0)
        continue;
      auto& declared = *graph.add_value_info();
      declared.set_name(alias_of(*value));
      declared.mutable_type()->mutable_tensor_type()->set_elem_type(snapshot_.facts(*value).dtype);
    }
  }

  void function(const Scope& scope, FunctionProto& function) const {
    body(scope, *function.mutable_node());
    import_into(*function.mutable_opset_import());
  }

  /// A text that imports no opset is given all of them when it becomes a binary.
  void import_into(Opsets& opsets) const {
    if (!with_probes_ || opsets.empty()) return;
    auto& opset = *opsets.Add();
    opset.set_domain(probe_domain);
    opset.set_version(1);
  }

 private:
  [[nodiscard]] bool is_probed(const Value* value) const { return value != nullptr && is_probed_[value->id]; }

  void add_probe(const Value& value, std::string_view from, std::string_view to,
                 Repeated<NodeProto>& nodes) const {
    NodeProto& node = *nodes.Add();
    node.set_domain(probe_domain);
    node.set_op_type(probe_operator);
    node.add_input(std::string(from));
    node.add_output(std::string(to));
    const auto set = [&](const char* name, std::int64_t number) {
      auto& attribute = *node.add_attribute();
      attribute.set_name(name);
      attribute.set_type(AttributeProto::INT);
      attribute.set_i(number);
    };
    set(probe_attribute, static_cast<std::int64_t>(value.id));
    if (snapshot_.facts(value).shape == Dims()) set(scalar_attribute, 1);
    // In a subgraph, the runtime's time to plan memory is quadratic in the number of such shapes.
    if (value.scope->owner != nullptr && has_only_branches_) set(whole_shapes_attribute, 1);
  }

  void body(const Scope& scope, Repeated<NodeProto>& own) const {
    Repeated<NodeProto> nodes;
    for (const Value* input : scope.inputs) {
      if (is_probed(input)) add_probe(*input, input->name, alias_of(*input), nodes);
    }
    for (const Node* each : scope.nodes) {
      NodeProto& node = *nodes.Add() = std::move(own[each->position]);
      node.set_name(name_in_run(*each));
      for (int position = 0; position < node.input_size(); ++position) {
        const Value* input = each->inputs[position];
        if (is_probed(input) && input->origin == Origin::Input) node.set_input(position, alias_of(*input));
      }
      auto body = each->bodies.begin();
      for_each_graph(node, [&](GraphProto& inner) { graph(**body++, inner); });
      // The probe's result takes over the value's name, so that its uses and declarations stay as they are.
      for (const Value* output : each->outputs) {
        if (!is_probed(output) || output->is_constant()) continue;
        node.set_output(output->position, alias_of(*output));
        add_probe(*output, alias_of(*output), output->name, nodes);
      }
    }
    // The runtime infers shapes from the contents of a Constant, so its probe is beside its uses and not
    // before them. Of the nodes whose results nothing uses, the runtime runs the last one first.
    for (const Value* value : scope.values | std::views::reverse) {
      if (is_probed(value) && value->is_constant()) add_probe(*value, value->name, alias_of(*value), nodes);
    }
    own = std::move(nodes);
  }

  const Snapshot& snapshot_;
  const bool with_probes_;
  /// Whether each subgraph is the branch of an If, which unlike a Loop or a Scan needs no shapes.
  const bool has_only_branches_ = std::ranges::all_of(snapshot_.index().scopes(), [](const Scope& scope) {
    return scope.owner == nullptr || scope.owner->proto->op_type() == "If";
  });
  /// Whether each value has a probe, by its id.
  std::vector<bool> is_probed_;
};

/// Checks each external tensor as any other command would, so that the runtime reads nothing that we would
/// not.
fs::path find_data_folder(const Model& model) {
  WeightReader weights(model);
  fs::path folder;
  for_each_reference(model, Storage::External, [&](const TensorProto& tensor, const Reference& reference) {
    weights.probe(tensor);
    const fs::path beside_base = weights.base() ? weights.base()->file().parent_path() : model.folder;
    const fs::path& found = is_absent(beside_base / reference.location) ? model.folder : beside_base;
    const fs::path own = fs::absolute(found / ".").lexically_normal();
    if (!folder.empty() && folder != own)
      throw Error("the external data files are in two folders; save the model first");
    folder = own;
  });
  return folder;
}

/// Copies a model, and names each node after its id.
Model prepared(const Snapshot& snapshot, bool with_probes) {
  const Index& index = snapshot.index();
  if (!index.model().proto().has_graph()) throw Error("the text has no graph to run");
  Model model = index.model().copy();
  const Prober prober(snapshot, with_probes);
  prober.graph(index.main(), *model.proto().mutable_graph());
  prober.import_into(*model.proto().mutable_opset_import());
  for (int at = 0; at < model.proto().functions_size(); ++at)
    prober.function(*index.scope_of(&index.model().proto().functions(at)),
                    *model.proto().mutable_functions(at));
  // The runtime finds the types of a call's results without its probes, and would then find none.
  if (with_probes) inline_functions(model.proto());
  return model;
}

Runnable runnable_of(Model model, const fs::path& scratch) {
  Runnable runnable{.data_folder = find_data_folder(model), .node_count = model.proto().graph().node_size()};
  std::optional<ScratchFile> file;
  // The runtime seeks the external data of a file beside that file.
  if (!scratch.empty() && runnable.data_folder.empty() && Encoding(model).size() > largest_in_memory)
    file.emplace(runnable.file = scratch / "model.onnx");
  Notes ignored;
  convert(
      std::move(model), {.to = Format::Binary},
      [&](std::string_view piece) { file ? void(file->append(piece)) : void(runnable.bytes += piece); },
      ignored);
  return runnable;
}

}  // namespace

Runnable make_runnable(const Snapshot& snapshot, bool with_probes, const fs::path& scratch) {
  return runnable_of(prepared(snapshot, with_probes), scratch);
}

std::vector<const Value*> watchable_results(const Snapshot& snapshot, int node_count) {
  std::vector<const Value*> values;
  for (const Node* node : snapshot.index().main().nodes | std::views::take(node_count)) {
    std::ranges::copy_if(node->outputs, std::back_inserter(values),
                         [&](const Value* each) { return each != nullptr && has_probe(snapshot, *each); });
  }
  return values;
}

Runnable make_exposing(const Snapshot& snapshot, int node_count, std::span<const Value* const> values,
                       const fs::path& scratch) {
  Model model = prepared(snapshot, false);
  GraphProto& graph = *model.proto().mutable_graph();
  graph.mutable_node()->DeleteSubrange(node_count, graph.node_size() - node_count);
  graph.clear_output();
  for (const Value* value : values) {
    auto& output = *graph.add_output();
    output.set_name(std::string(value->name));
    if (const int dtype = snapshot.facts(*value).dtype; dtype != 0)
      output.mutable_type()->mutable_tensor_type()->set_elem_type(dtype);
  }
  return runnable_of(std::move(model), scratch);
}

std::string name_in_run(const Node& node) { return fmt::format("{}{}", node_prefix, node.id); }

const Node* node_named_in(const Index& index, std::string_view text) {
  const size_t found = text.rfind(node_prefix);
  if (found == std::string_view::npos) return nullptr;
  text.remove_prefix(found + node_prefix.size());
  size_t id = 0;
  return absl::SimpleAtoi(text.substr(0, text.find_first_not_of("0123456789")), &id) &&
                 id < index.nodes().size()
             ? &index.nodes()[id]
             : nullptr;
}

std::string reworded(const Index& index, std::string_view message) {
  for (const std::string_view lead : {"Status Message: ", " was false. "}) {
    const size_t found = message.rfind(lead);
    if (found != std::string_view::npos &&
        !absl::StripAsciiWhitespace(message.substr(found + lead.size())).empty())
      message.remove_prefix(found + lead.size());
  }
  // A place in the source is a file and a line, and then the name or the signature of a function.
  static const std::regex place(
      R"([^\s:]+\.(h|cc|cpp):\d+ ([^()]{0,200}\([^()]{0,600}\)( const)?( \[with [^\]]{0,400}\])?(?= [A-Za-z(!])(?! of)|\w+) )");
  std::string text =
      absl::StrReplaceAll(shortened(absl::StripAsciiWhitespace(message), 2 * longest_message), {{"\n", " "}});
  static const std::regex alias(fmt::format(R"({}\d+)", alias_mark));
  text = std::regex_replace(std::regex_replace(text, place, ""), alias, "");
  std::string result;
  std::string_view rest = text;
  for (size_t at = 0; (at = rest.find(node_prefix)) != std::string_view::npos;) {
    const size_t end = std::min(rest.find_first_not_of("0123456789", at + node_prefix.size()), rest.size());
    const Node* node = node_named_in(index, rest.substr(at, end - at));
    (result += rest.substr(0, at)) += node != nullptr ? node->proto->name() : "";
    rest.remove_prefix(end);
  }
  return printable(shortened(result += rest, longest_message));
}

}  // namespace onnx_lsp
