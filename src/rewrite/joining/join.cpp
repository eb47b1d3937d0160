#include "onnx_lsp/rewrite/joining/join.h"

#include <set>

#include "onnx_lsp/editing/subgraphs.h"
#include "onnx_lsp/model/ir_versions.h"
#include "onnx_lsp/model/repeated.h"
#include "onnx_lsp/rewrite/errors.h"
#include "onnx_lsp/rewrite/in_turn.h"
#include "onnx_lsp/rewrite/joining/merging.h"
#include "onnx_lsp/rewrite/joining/seams.h"
#include "onnx_lsp/rewrite/joining/steps.h"
#include "onnx_lsp/rewrite/verify.h"
#include "onnx_lsp/storage/weight_files.h"
#include "onnx_lsp/support/spelling.h"
#include "onnx_lsp/transform/convert.h"

namespace onnx_lsp {
namespace {

/// A size at which a formula has the number that the next part takes is sought up to this.
constexpr std::int64_t largest_size_sought = 8192;
constexpr size_t longest_setting_shown = 60;

/// The refusal of a part to go to an opset, after which another opset may still serve.
struct OpsetRefusal : Refusal {
  using Refusal::Refusal;
};

std::int64_t opset_of(const Model& model) {
  return imported_version(model.proto().opset_import(), "").value_or(0);
}

/// Node lines alone read their inputs from outside, and their outputs are the results that none of them uses.
void close_graph(Model& model) {
  if (!model.is_open) return;
  Names inputs;
  Names outputs;
  for (const Index index(model); const Value* value : index.main().values) {
    if (value->origin == Origin::Outside) inputs.emplace_back(value->name);
    if (value->producer != nullptr && !is_used(value)) outputs.emplace_back(value->name);
  }
  GraphProto& graph = *model.proto().mutable_graph();
  graph.set_name("lines");
  for (const std::string& name : inputs) graph.add_input()->set_name(name);
  for (const std::string& name : outputs) graph.add_output()->set_name(name);
  model.is_open = false;
}

/// Whether a model's output of two axes is already the result of a Softmax over the second.
bool is_probability(const Value* value) {
  while (value != nullptr && is_op(value->producer, "Identity")) value = value->producer->inputs[0];
  return value != nullptr && is_op(value->producer, "Softmax") &&
         from_start(integer_of(*value->producer, "axis"), 2) == 1;
}

void require_labels(const JoinPart& step, const Port& source) {
  const auto classes = source.facts.shape && !source.facts.shape->empty()
                           ? source.facts.shape->back().integer()
                           : std::nullopt;
  for (const TensorProto& each : step.model.proto().graph().initializer()) {
    if (each.name() == "labels" && classes && *classes != each.string_data_size())
      throw Refusal(fmt::format("{} scores {} classes, and {} has {}; set 'labels' to one for each class",
                                source.text(), *classes, step.name,
                                count_of(each.string_data_size(), "label")));
  }
}

class Joiner {
 public:
  Joiner(const JoinRequest& request, const RewriteHost& host, std::int64_t opset)
      : request_(request), host_(host), opset_(opset), connections_(request.connections) {}

  Rewritten run(const std::vector<JoinPart>& parts) {
    Model start;
    start.folder = parts.front().model.folder;
    start.proto().set_ir_version(first_ir_with_defaults);
    start.proto().set_producer_name("onnx-lsp");
    start.proto().mutable_graph()->set_name("joined");
    whole_ = analysed(std::move(start), stop());
    for (const JoinPart& part : parts) add({part.name, part.model.copy(), part.is_step});
    if (!connections_.empty())
      throw Error("no part has an output {} before a part that has an input {} which nothing else feeds",
                  quote(connections_.front().first), quote(connections_.front().second));
    finish_interface();
    if (auto error = first_error(*whole_, "the joined model would not be valid")) throw std::move(*error);
    result_.verdict = verify();
    require_verified(result_.verdict, request_.result);
    result_.nodes_after = count_nodes(whole_->index());
    result_.model = whole_->model().copy();
    return std::move(result_);
  }

 private:
  [[nodiscard]] const ShouldStop& stop() const { return host_.progress.should_stop; }
  void report(const std::string& change) { count_change(result_.changes, change); }

  void add(JoinPart part) {
    for (const auto& [name, text] : part.is_step ? settings_of(part.model) : NamePairs())
      report(fmt::format("setting of {}: {} = {}", part.name, name,
                         printable(shortened(text, longest_setting_shown))));
    std::vector<Port> inputs = inputs_of(part);
    const auto sources = ports_.empty() ? std::vector<std::optional<size_t>>(inputs.size())
                                        : find_sources(ports_, inputs, connections_);
    NewNames fed;
    NewSizes sizes;
    NewSizes fixed;
    for (size_t at = 0; at < inputs.size(); ++at) {
      if (!sources[at]) continue;
      Port& source = ports_[*sources[at]];
      fed[inputs[at].name] = source.joined_name;
      source.is_consumed = true;
      if (part.is_step) require_labels(part, source);
      match_sizes(source, inputs[at], sizes, fixed);
      report(fmt::format("{}: {} {} {}", source.is_input ? "input shared" : "connection", source.text(),
                         source.is_input ? "is also" : "feeds", inputs[at].text()));
    }
    fit(part, fed);
    Turn& turn = turns_.emplace_back(Turn{prepare(part)});
    Model whole = whole_->model().copy();
    GraphProto& graph = *whole.proto().mutable_graph();
    replace_dimensions(graph, fixed);
    carry_sizes(part, std::move(sizes), graph);
    replace_dimensions(*part.model.proto().mutable_graph(), fixed);
    const NewNames names = merge_part(whole.proto(), part, fed);
    const auto joined = [&](const std::string& name) { return names.contains(name) ? names.at(name) : name; };
    for (Port& input : inputs) {
      if (part.is_step && input.has_default && !fed.contains(input.name)) continue;
      turn.feeds.push_back({input.name, fed.contains(input.name) ? fed.at(input.name) : joined(input.name)});
      if (!fed.contains(input.name))
        ports_.emplace_back(std::move(input)).joined_name = turn.feeds.back().source;
    }
    for (const auto& output : turn.model.proto().graph().output())
      ports_.push_back({part.name, output.name(), turn.results[output.name()] = joined(output.name())});
    whole_ = analysed(std::move(whole), stop());
    for (Port& each : ports_) {
      if (const Value* value = whole_->index().main().find(each.joined_name))
        each.facts = whole_->facts(*value);
    }
  }

  static std::vector<Port> inputs_of(const JoinPart& part) {
    const GraphProto& graph = part.model.proto().graph();
    absl::flat_hash_set<std::string_view> stored;
    for (const TensorProto& each : graph.initializer()) stored.insert(each.name());
    std::vector<Port> inputs;
    for (const auto& each : graph.input()) {
      const bool has_default = stored.contains(each.name());
      if (has_default && !part.model.is_fragment && lists_weights_as_inputs(part.model.proto())) continue;
      const auto own_name = [](const std::string& name) { return name.empty() ? Dim() : Dim::symbol(name); };
      inputs.push_back({part.name, each.name(), "", facts_of(each.type(), own_name), true, has_default});
    }
    return inputs;
  }

  /// Notes what each of the input's symbols stands for, and which of the whole's must become numbers.
  void match_sizes(const Port& source, const Port& input, NewSizes& sizes, NewSizes& fixed) {
    for (size_t axis = 0; source.facts.shape && input.facts.shape && axis < input.facts.shape->size();
         ++axis) {
      const Dim& given = (*source.facts.shape)[axis];
      const Dim& taken = (*input.facts.shape)[axis];
      if (taken.is_formula() && given.is_known()) {
        // Some exporters give one name to all free sizes, and it then stands for none of them.
        if (Dim& known = sizes.try_emplace(taken.text(), given).first->second; known != given) known = {};
      } else if (taken.integer() && !given.integer()) {
        require_size(source, input, given, *taken.integer(), fixed);
      }
    }
  }

  /// A runtime checks the size of a part's input, and would not check that of an inner value.
  void require_size(const Port& source, const Port& input, const Dim& given, std::int64_t number,
                    NewSizes& fixed) {
    const std::vector<Dim> symbols = given.symbols();
    const auto is_of_inputs = [&](const Dim& symbol) {
      std::ptrdiff_t most = 0;
      for (const Port& each : ports_) {
        if (each.is_input && each.facts.shape)
          most = std::max(most, std::ranges::count(*each.facts.shape, symbol));
      }
      return most == 1;
    };
    const bool can_solve = !symbols.empty() && std::ranges::all_of(symbols, is_of_inputs);
    std::vector<std::int64_t> solutions;
    for (std::int64_t size = 1;
         can_solve && size <= std::max(number, largest_size_sought) && solutions.size() < 2; ++size) {
      if (given.substitute([&](const Dim&) { return Dim(size); }) == Dim(number)) solutions.push_back(size);
    }
    if (can_solve && symbols.size() == 1 && solutions.empty()) throw seam_mismatch(source, input);
    if (symbols.size() == 1 && solutions.size() == 1) {
      const auto [entry, is_new] = fixed.try_emplace(symbols.front().text(), solutions.front());
      if (entry->second != Dim(solutions.front())) throw seam_mismatch(source, input);
      if (is_new)
        report(fmt::format("size fixed: {} = {}, as {} needs", printable(entry->first), solutions.front(),
                           input.text()));
      return;
    }
    for (const Dim& each : solutions.empty() ? std::vector<Dim>() : symbols)
      tested_sizes_.try_emplace(each.text(), solutions.front());
    result_.notes.push_back(fmt::format("{} is {}, so the joined model holds only where that is {}",
                                        source.text(), describe(source.facts.without_contents()),
                                        describe(input.facts)));
  }

  /// Types the inputs that have no type, and fits a step to what feeds it.
  void fit(JoinPart& part, const NewNames& fed) {
    GraphProto& graph = *part.model.proto().mutable_graph();
    for (auto& input : *graph.mutable_input()) {
      const Value* source =
          fed.contains(input.name()) ? whole_->index().main().find(fed.at(input.name())) : nullptr;
      if (input.type().value_case() == onnx::TypeProto::VALUE_NOT_SET) {
        if (source == nullptr)
          throw Refusal(fmt::format("the input {} of {} has no type, and nothing feeds it",
                                    quote(input.name()), part.name));
        write_type(whole_->facts(*source), *input.mutable_type());
      }
      for (NodeProto& node : *graph.mutable_node()) {
        if (!part.is_step || !is_probability(source) || node.op_type() != "Softmax" ||
            node.input(0) != input.name())
          continue;
        node.set_op_type("Identity");
        report(fmt::format("softmax left out of {}, since its input comes from one", part.name));
      }
    }
    drop_if(*graph.mutable_input(), [&](const auto& each) {
      return part.is_step && !fed.contains(each.name()) &&
             std::ranges::count(graph.initializer(), each.name(), &TensorProto::name) > 0;
    });
  }

  /// A text without a header is read at the opset of the other parts, if it is valid there.
  void add_header(Model& model) {
    Notes notes;
    add_versions(model, notes);
    model.is_fragment = false;
    Model other = model.copy();
    for (auto& each : *other.proto().mutable_opset_import()) {
      if (each.domain().empty()) each.set_version(opset_);
    }
    if (opset_ != 0 && !first_error(*analysed(other.copy(), stop()), "")) model = std::move(other);
  }

  /// Takes a part to the common opset, with weights that can be in any model. Gives the part as it was.
  Model prepare(JoinPart& part) {
    if (part.model.is_fragment) add_header(part.model);
    if (!part.model.proto().training_info().empty())
      result_.notes.push_back(fmt::format("the training info of {} is left out", part.name));
    std::unique_ptr<const Snapshot> sound;
    try {
      sound = without_errors(std::move(part.model), stop(), result_.changes);
    } catch (const Refusal& refusal) {
      throw Refusal(fmt::format("in {}, {}", part.name, refusal.what()));
    }
    result_.nodes_before += count_nodes(sound->index());
    Model own = sound->model().copy();
    for (auto& output : *own.proto().mutable_graph()->mutable_output()) {
      if (const Value* value = sound->index().main().find(output.name());
          value != nullptr && !output.has_type())
        write_type(sound->facts(*value), *output.mutable_type());
    }
    part.model = own.copy();
    if (const std::int64_t old = opset_of(own); opset_ == 0) {
      opset_ = old;
    } else if (old != opset_ && old != 0) {
      try {
        if (std::min(old, opset_) < oldest_rewritten_opset)
          throw Refusal(fmt::format("nodes are rewritten only from opset {} on", oldest_rewritten_opset));
        Draft draft({own.copy()}, stop());
        change_opset(draft, static_cast<int>(opset_));
        part.model = draft.release().model;
      } catch (const Refusal& refusal) {
        throw OpsetRefusal(
            fmt::format("{} cannot go from opset {} to {}: {}", part.name, old, opset_, refusal.what()));
      }
      report(fmt::format("part converted: {}, from opset {} to {}", part.name, old, opset_));
    }
    pin_weights(part.model, stop());
    return own;
  }

  /// Gives a part's symbols the sizes that they have at the seam, and the others names of their own.
  void carry_sizes(JoinPart& part, NewSizes sizes, GraphProto& whole) const {
    if (whole.node().empty() && whole.input().empty()) return;
    GraphProto& graph = *part.model.proto().mutable_graph();
    // A runtime shares memory between values whose sizes have one name, and these names have a new meaning.
    absl::flat_hash_set<std::string> inferred;
    for (const NodeProto& node : graph.node()) {
      if (node.domain().empty()) inferred.insert(node.output().begin(), node.output().end());
    }
    drop_if(*graph.mutable_value_info(), [&](const auto& each) { return inferred.contains(each.name()); });
    const Names earlier = dimension_names(whole);
    const Names own = dimension_names(graph);
    for (const std::string& name : own) {
      if (sizes.contains(name) || std::ranges::count(earlier, name) == 0 ||
          parse_dim(name, [&](std::string_view word) {
            return word != name ? Dim::symbol(std::string(word)) : Dim();
          }).is_formula())
        continue;
      std::string fresh = name;
      for (int count = 2; std::ranges::count(earlier, fresh) + std::ranges::count(own, fresh) > 0; ++count)
        fresh = fmt::format("{}_{}", name, count);
      sizes[name] = Dim::symbol(fresh);
    }
    replace_dimensions(graph, sizes);
  }

  /// Drops the outputs that feed a later part. The rest, and the inputs, get their own names where they can.
  void finish_interface() {
    Model whole = whole_->model().copy();
    GraphProto& graph = *whole.proto().mutable_graph();
    absl::flat_hash_set<std::string> outer;
    std::erase_if(ports_, [](const Port& each) { return each.is_consumed && !each.is_input; });
    drop_if(*graph.mutable_output(), [&](const auto& each) {
      return std::ranges::none_of(
          ports_, [&](const Port& port) { return !port.is_input && port.joined_name == each.name(); });
    });
    for (auto& output : *graph.mutable_output()) {
      const auto& inferred = whole_->facts(*whole_->index().main().find(output.name())).shape;
      for (int axis = 0; inferred && axis < std::min<int>(output.type().tensor_type().shape().dim_size(),
                                                          std::ssize(*inferred));
           ++axis) {
        if ((*inferred)[axis].is_known())
          declare(*output.mutable_type()->mutable_tensor_type()->mutable_shape()->mutable_dim(axis),
                  (*inferred)[axis]);
      }
    }
    for (const Port& each : ports_) outer.insert(each.joined_name);
    NewNames names;
    for (const Port& each : ports_ | std::views::reverse) {
      if (each.name == each.joined_name || names.contains(each.joined_name)) continue;
      if (!outer.insert(each.name).second) {
        report(fmt::format("name taken: {} is now {}", each.text(), quote(each.joined_name)));
        continue;
      }
      names[each.joined_name] = each.name;
      names[each.name] = FreshNames(whole.proto()).take(each.name);
    }
    rename_values(graph, names);
    const auto rename = [&](std::string& name) { name = names.contains(name) ? names.at(name) : name; };
    for (Turn& turn : turns_) {
      for (Turn::Feed& each : turn.feeds) rename(each.source);
      std::ranges::for_each(turn.results | std::views::values, rename);
    }
    whole_ = analysed(std::move(whole), stop());
  }

  Verification verify() {
    if (request_.result.verifying == Verifying::Off || !host_.run_plain) return not_run(host_);
    Model tested = whole_->model().copy();
    replace_dimensions(*tested.proto().mutable_graph(), tested_sizes_);
    const auto interface = analysed(std::move(tested), stop());
    Verifier verifier(in_turn(std::move(turns_), output_names(whole_->model().proto().graph()), host_),
                      *interface, {}, request_.result, host_);
    verifier.claim = "the outputs agree with those of the parts in turn,";
    Check check = verifier.check(*whole_);
    if (check.fault) throw std::move(*check.fault);
    return std::move(check.verdict);
  }

  const JoinRequest& request_;
  const RewriteHost& host_;
  std::int64_t opset_;
  /// The user's connections that are still to be made.
  NamePairs connections_;
  std::unique_ptr<const Snapshot> whole_;
  std::vector<Port> ports_;
  std::vector<Turn> turns_;
  /// Sizes at which the seams fit, for the symbols that cannot be fixed since other sizes fit too.
  NewSizes tested_sizes_;
  Rewritten result_;
};

}  // namespace

Rewritten join(std::vector<JoinPart> parts, const JoinRequest& request, const RewriteHost& host) {
  if (parts.size() < 2) throw Error("a join needs two or more parts");
  std::set<std::int64_t, std::greater<>> opsets;
  absl::flat_hash_set<std::string> names;
  for (JoinPart& part : parts) {
    if (!part.model.proto().has_graph()) throw Error("{} has no graph", part.name);
    require_weights(part.model);
    close_graph(part.model);
    const std::string stem = part.name;
    for (int count = 2; !names.insert(part.name).second; ++count)
      part.name = fmt::format("{}_{}", stem, count);
    if (!part.model.is_fragment) opsets.insert(opset_of(part.model));
  }
  apply_settings(parts, request.settings);
  tell_functions_apart(parts);
  if (request.result.opset != 0 || opsets.empty()) opsets = {request.result.opset};
  std::optional<Refusal> first;
  for (const std::int64_t opset : opsets) {
    try {
      if (opset != 0 || !first) return Joiner(request, host, opset).run(parts);
    } catch (const OpsetRefusal& refusal) {
      if (!first) first.emplace(refusal.what());
    }
  }
  throw std::move(first).value();
}

}  // namespace onnx_lsp
