#include "onnx_lsp/report/picture.h"
#include "onnx_lsp/analysis/flow.h"
#include "onnx_lsp/model/names.h"
#include "onnx_lsp/report/call_facts.h"
#include "onnx_lsp/report/short_symbols.h"
#include "onnx_lsp/support/spelling.h"

namespace onnx_lsp {
namespace {

using Box = Picture::Box;

constexpr size_t longest_label = 72;

/// Modules open by themselves, a level at a time, while there are no more boxes than this.
constexpr size_t comfortable = 40;
/// A picture has no more boxes than this. Functions that call each other twice double the count at each
/// level.
constexpr size_t most_boxes = 250'000;

/// A node at which a run found something is drawn, even if it only computes a shape.
std::vector<Showing> with_findings_shown(std::vector<Showing> showing, const Viewpoint& viewpoint) {
  for (const NodeFinding& each : viewpoint.findings) showing[each.node->id] = Showing::Shown;
  return showing;
}

/// Whether a node is `inner`, or runs a body or a function that leads to it.
bool leads_to(const Node& node, const Node& inner) {
  absl::flat_hash_set<const Node*> seen;
  walk_outward(&inner, [&](const Node* each) { return seen.insert(each).second; });
  return seen.contains(&node);
}

class Painter {
 public:
  Painter(const Snapshot& snapshot, const Viewpoint& viewpoint)
      : snapshot_(snapshot),
        viewpoint_(viewpoint),
        modules_(snapshot.blocks()),
        plain_showing_(with_findings_shown(choose_shown(snapshot), viewpoint)),
        showing_(plain_showing_),
        plain_counts_(count_shown()),
        errors_(snapshot) {
    if (viewpoint.shows_details) std::ranges::fill(showing_, Showing::Shown);
    // A hidden node is stood for by the one that it feeds, unless it has been asked for.
    const Node* focus = viewpoint.focus;
    if (focus != nullptr && viewpoint.reveals) showing_[focus->id] = Showing::Shown;
    while (focus != nullptr && showing_[focus->id] != Showing::Shown) {
      const auto& uses = focus->outputs.front()->uses;
      focus = uses.empty() || uses.front().node->id <= focus->id ? nullptr : uses.front().node;
    }
    innermost_focus_ = focus;
    while (focus != nullptr && focus_.try_emplace(focus->scope, focus).second)
      focus = caller_of(*focus->scope);
    shown_in_ = count_shown();
  }

  Picture paint() {
    const Scope* start = &snapshot_.index().main();
    if (start->nodes.empty() && snapshot_.index().scopes().size() > 1) start = &snapshot_.index().scopes()[1];
    const auto sources = scope(*start, "", -1, 0);
    for (size_t at = 0; at < sources.size(); ++at) {
      const Value* value = start->outputs[at];
      const int box = add({.id = "output " + start->output_name(static_cast<int>(at)),
                           .kind = Box::Kind::Output,
                           .title = start->output_name(static_cast<int>(at)),
                           .part = {start->proto(), Role::Output, static_cast<int>(at)}});
      if (value == nullptr) picture_.boxes[box].error = "nothing produces it";
      if (start->graph != nullptr) mark_declaration(box, start->graph->output(static_cast<int>(at)));
      if (value != nullptr && value == viewpoint_.focused_value && picture_.selected < 0)
        picture_.selected = box;
      connect(sources[at], box, value);
    }
    select_nearest();
    picture_.error = printable(errors_.other);
    if (!viewpoint_.opens_all) keep_neighbourhood(picture_, viewpoint_.centre);
    label();
    return std::move(picture_);
  }

 private:
  /// One drawing of a scope. A function has one for each call that is open.
  struct Drawing {
    std::string prefix;
    int frame;
    int open_depth;
    const Module* focus;
    /// The box of a closed module, or the frame of an open one.
    absl::flat_hash_map<const Module*, int> modules;
  };

  /// The first value along an edge, and the calls that it is in.
  struct Carried {
    const Value* first = nullptr;
    CallFacts::Chain chain;
    bool has_more = false;
  };

  /// Counts how many of each module's own nodes and children are drawn, by module id.
  [[nodiscard]] std::vector<size_t> count_shown() const {
    std::vector<size_t> counts(modules_.all().size());
    for (const Node& node : snapshot_.index().nodes()) {
      if (showing_[node.id] != Showing::Shown) continue;
      const Module* in = &modules_.of(node);
      while (in != nullptr && counts[in->id]++ == 0) in = in->parent;
    }
    return counts;
  }

  void mark_declaration(int box, const onnx::ValueInfoProto& declaration) {
    if (const auto found = errors_.of_declarations.find(&declaration); found != errors_.of_declarations.end())
      picture_.boxes[box].error = found->second;
  }

  /// Selects, among the boxes that show the focus, the one in the call that the user chose last.
  void select_nearest() {
    const auto nearness = [&](int box) {
      return std::ranges::mismatch(viewpoint_.chosen, picture_.boxes[box].id).in1 - viewpoint_.chosen.begin();
    };
    if (!focus_boxes_.empty() && !viewpoint_.reveals)
      picture_.selected = *std::ranges::max_element(focus_boxes_, {}, nearness);
  }

  int add(Box box, const Node* node = nullptr) {
    if (picture_.boxes.size() == most_boxes) throw Error("the picture would have over {} boxes", most_boxes);
    // A model with errors may use a name twice.
    while (!ids_.insert(box.id).second) box.id += fmt::format(" {}", picture_.boxes.size());
    if (node != nullptr) described_[box.id] = {node, chain_};
    picture_.boxes.push_back(std::move(box));
    return static_cast<int>(picture_.boxes.size()) - 1;
  }

  bool is_open(const std::string& fold, bool by_default, bool holds_focus) {
    const auto chosen = viewpoint_.is_open.find(fold);
    const bool is_so =
        chosen != viewpoint_.is_open.end() ? chosen->second : by_default || viewpoint_.opens_all;
    if (!is_so && holds_focus && viewpoint_.reveals) picture_.opened.push_back(fold);
    return is_so || (holds_focus && viewpoint_.reveals);
  }

  /// Gives the depth to which modules open by themselves. Details do not count, so that showing them keeps
  /// the user's place.
  [[nodiscard]] int comfortable_depth(const Scope& scope) const {
    std::vector<const Module*> level = modules_.root(scope).children;
    size_t boxes = plain_counts_[modules_.root(scope).id];
    for (int depth = 0;; ++depth) {
      std::vector<const Module*> next;
      const size_t before = boxes;
      for (const Module* module : level) {
        if (plain_counts_[module->id] > 0 && module->layer == nullptr) boxes += plain_counts_[module->id] - 1;
        std::ranges::copy(module->children, std::back_inserter(next));
      }
      // One box alone shows nothing, so it opens whatever is in it.
      if (level.empty() || (boxes > comfortable && before > 1)) return depth;
      level = std::move(next);
    }
  }

  int place(const Module& module, Drawing& drawing) {
    if (module.parent == nullptr) return drawing.frame;
    if (const auto known = drawing.modules.find(&module); known != drawing.modules.end())
      return known->second;
    int box = place(*module.parent, drawing);
    // A module of one box is drawn as that box.
    if ((box < 0 || picture_.boxes[box].kind == Box::Kind::Frame) && shown_in_[module.id] > 1) {
      const Module* focus = drawing.focus;
      while (focus != nullptr && focus != &module) focus = focus->parent;
      const std::string id = drawing.prefix + module.path();
      std::string title = module.layer != nullptr ? module.layer->title() : module.name;
      std::string lone;
      for (const Module* in = module.parent; in->parent != nullptr && shown_in_[in->id] == 1; in = in->parent)
        lone.insert(0, in->name + "/");
      // A module that is one box without details is open with them, so that the box stays in sight.
      const bool opens = (module.depth <= drawing.open_depth && module.layer == nullptr) ||
                         (plain_counts_[module.id] == 1 && viewpoint_.shows_details);
      const bool is_frame = is_open(id, opens, focus != nullptr);
      std::vector<std::string> lines{count_of(module.node_count, "node")};
      if (!module.class_name.empty())
        lines.insert(lines.begin(),
                     module.class_name.substr(module.is_block ? 0 : module.class_name.rfind('.') + 1));
      if (module.layer == nullptr || is_frame) title.insert(0, lone);
      if (module.layer != nullptr && !lone.empty())
        lines.insert(lines.begin(), lone.substr(0, lone.size() - 1));
      box = add({id, is_frame ? Box::Kind::Frame : Box::Kind::Module, box, title,
                 is_frame ? std::vector<std::string>() : lines, "module", id});
      picture_.boxes[box].is_detail = plain_counts_[module.id] == 0;
      if (!is_frame && module.layer != nullptr && module.layer->is_quantized()) {
        picture_.boxes[box].lines.resize(lone.empty() ? 0 : 1);
        picture_.boxes[box].part = {module.layer->calls.front()->proto, Role::Operator};
        described_[picture_.boxes[box].id] = {module.layer->calls.front(), chain_};
      }
    }
    return drawing.modules[&module] = box;
  }

  /// Gives the box that a value comes from, or -1 for a constant or for what is hidden.
  [[nodiscard]] int source_of(const Value* value) const {
    const auto found = sources_.find(value);
    return found != sources_.end() ? found->second : -1;
  }

  void connect(int from, int to, const Value* value) {
    if (from < 0 || from == to) return;
    const auto [edge, is_new] = carried_.try_emplace({picture_.boxes[from].id, picture_.boxes[to].id});
    if (is_new) picture_.edges.push_back({from, to});
    if (is_new) edge->second = {value, chain_};
    edge->second.has_more |= value != edge->second.first;
  }

  /// Draws a scope, and gives the boxes that its outputs come from.
  std::vector<int> scope(const Scope& scope, const std::string& prefix, int frame, int depth) {
    const auto focus = focus_.find(&scope);
    const Node* focused = focus != focus_.end() ? focus->second : nullptr;
    Drawing drawing{prefix, frame, comfortable_depth(scope),
                    focused != nullptr ? &modules_.of(*focused) : nullptr};
    for (const Value* value : scope.values) {
      if (value->origin == Origin::Result || value->origin == Origin::Initializer ||
          value->initializer != nullptr)
        continue;
      sources_[value] = add({.id = fmt::format("{}input {}", prefix, value->name),
                             .kind = Box::Kind::Input,
                             .parent = frame,
                             .title = std::string(value->name),
                             .lines = {dtype_name(snapshot_.facts(*value).innermost().dtype)},
                             .part = value->definition()});
      if (value == viewpoint_.focused_value) focus_boxes_.push_back(picture_.selected = sources_[value]);
      if (scope.graph != nullptr && value->origin == Origin::Input)
        mark_declaration(sources_[value], scope.graph->input(value->position));
    }
    std::vector<std::pair<const Node*, int>> shown;
    for (const Node* node : scope.nodes) {
      if (showing_[node->id] == Showing::PassedThrough)
        sources_.insert_or_assign(node->outputs.front(), source_of(node->inputs.front()));
      if (showing_[node->id] != Showing::Shown) continue;
      const int box = shown.emplace_back(node, box_of(*node, drawing)).second;
      if (node == focused) picture_.selected = box;
      if (node == innermost_focus_) focus_boxes_.push_back(box);
      for (const Value* output : node->outputs) {
        if (output == nullptr) continue;
        sources_[output] = box;
        const KnownLayer* layer = modules_.of(*node).layer;
        const bool is_out_of_sight = layer != nullptr && layer->is_quantized() && layer->has_alias(output) &&
                                     picture_.boxes[box].kind == Box::Kind::Module;
        is_out_of_sight ? void(converted_.insert(output)) : void(converted_.erase(output));
      }
    }
    for (const auto& [node, box] : shown) join(*node, box, node == focused, depth);
    std::vector<int> outputs;
    for (const Value* output : scope.outputs) outputs.push_back(source_of(output));
    return outputs;
  }

  int box_of(const Node& node, Drawing& drawing) {
    int box = place(modules_.of(node), drawing);
    const Part part{node.proto, Role::Operator};
    for (int in = box; in >= 0 && picture_.boxes[in].part.owner == nullptr; in = picture_.boxes[in].parent)
      picture_.boxes[in].part = part;
    if (box < 0 || picture_.boxes[box].kind == Box::Kind::Frame) {
      const std::string id = drawing.prefix + "node " +
                             (node.proto->output().empty() ? node.proto->name() : node.proto->output(0));
      box = add({.id = id, .kind = Box::Kind::Node, .parent = box, .part = part}, &node);
      picture_.boxes[box].is_detail = plain_showing_[node.id] != Showing::Shown;
      if (node.callee != nullptr || !node.bodies.empty()) picture_.boxes[box].fold = picture_.boxes[box].id;
    }
    if (const Tint* tint = viewpoint_.tint) {
      double& amount = picture_.boxes[box].amount;
      const double own = tint->amounts[node.id];
      amount = picture_.boxes[box].kind == Box::Kind::Node ? own
               : tint->adds_up                             ? amount + own
                                                           : std::max(amount, own);
    }
    if (const auto error = errors_.of_nodes.find(&node);
        error != errors_.of_nodes.end() && picture_.boxes[box].error.empty())
      picture_.boxes[box].error = error->second;
    mark_findings(node, picture_.boxes[box]);
    return box;
  }

  void mark_findings(const Node& node, Box& box) const {
    const bool runs_others = node.callee != nullptr || !node.bodies.empty();
    for (const NodeFinding& each : viewpoint_.findings) {
      const bool holds_it = runs_others ? leads_to(node, *each.node) : each.node == &node;
      if (holds_it && std::ranges::count(box.findings, &each) == 0) box.findings.push_back(&each);
    }
    std::ranges::sort(box.findings);
  }

  /// Draws the edges that end at a node, and what it runs if that is open.
  void join(const Node& node, int box, bool is_focus, int depth) {
    const std::string fold = picture_.boxes[box].kind == Box::Kind::Node ? picture_.boxes[box].fold : "";
    const auto bodies = node.callee != nullptr ? std::vector{node.callee} : node.bodies;
    const bool holds_focus =
        is_focus && std::ranges::any_of(bodies, [&](const Scope* body) { return focus_.contains(body); });
    const bool opens = !fold.empty() && depth < max_nesting && is_open(fold, false, holds_focus);
    if (!opens) {
      for (const Value* value : reads(node)) {
        while (converted_.contains(value)) value = value->producer->inputs.front();
        connect(source_of(value), box, value);
      }
      return;
    }
    // A body's inputs stand for the last of the node's, and a function's for the first.
    const size_t passed = std::min(node.inputs.size(), bodies.front()->inputs.size());
    const size_t own = node.callee != nullptr ? 0 : node.inputs.size() - passed;
    std::vector<int> given;
    for (const Value* value : node.inputs) given.push_back(source_of(value));
    for (size_t at = 0; at < own; ++at) connect(given[at], box, node.inputs[at]);
    for (const Scope* body : bodies) {
      const std::string title = body->function != nullptr ? body->path() : body->attribute->name();
      const int frame = add({.id = fold + "/" + title,
                             .kind = Box::Kind::Frame,
                             .parent = picture_.boxes[box].parent,
                             .title = title,
                             .family = "control",
                             .fold = fold,
                             .part = {body->proto(), Role::Name}});
      const int selected = picture_.selected;
      if (node.callee != nullptr) chain_.push_back(&node);
      const auto outputs = scope(*body, picture_.boxes[frame].id + "/", frame, depth + 1);
      if (!is_focus) picture_.selected = selected;
      for (size_t at = 0; at < outputs.size(); ++at) connect(outputs[at], box, body->outputs[at]);
      if (node.callee != nullptr) chain_.pop_back();
      for (size_t at = 0; at < std::min(passed, body->inputs.size()); ++at) {
        if (const int input = source_of(body->inputs[at]); input >= 0)
          connect(given[own + at], input, node.inputs[own + at]);
      }
    }
  }

  /// Names the modules that are drawn as this one node, as in `self_attn/q_proj`.
  [[nodiscard]] std::string lone_module_name(const Node& node) const {
    std::string name;
    for (const Module* in = &modules_.of(node); in->parent != nullptr && shown_in_[in->id] == 1;
         in = in->parent) {
      if (!in->is_block) name.insert(0, in->name + (name.empty() ? "" : "/"));
    }
    return name;
  }

  /// Infers what the drawn boxes and edges show, at the calls that they are drawn in.
  CallFacts infer_calls() {
    CallFacts calls(snapshot_);
    for (const Box& box : picture_.boxes) {
      const auto found = described_.find(box.id);
      if (found == described_.end()) continue;
      const auto& [node, chain] = found->second;
      for (const Value* value : node->inputs) calls.want(chain, value);
      for (const Value* value : node->outputs) calls.want(chain, value);
    }
    for (const Picture::Edge& edge : picture_.edges)
      calls.want(carried_by(edge).chain, carried_by(edge).first);
    calls.infer();
    return calls;
  }

  const Carried& carried_by(const Picture::Edge& edge) {
    return carried_[{picture_.boxes[edge.from].id, picture_.boxes[edge.to].id}];
  }

  /// Writes the text of the boxes and edges. This is done last, so that only what is drawn is put into words.
  void label() {
    const auto shorten = [](std::string& text) { text = printable(shortened(text, longest_label)); };
    const CallFacts calls = infer_calls();
    const ShortSymbols symbols(snapshot_);
    for (Box& box : picture_.boxes) {
      if (const auto found = described_.find(box.id); found != described_.end()) {
        const auto& [node, chain] = found->second;
        describe_node(
            *node, showing_, [&](const Value& value) { return symbols.renamed(calls.of(chain, value)); },
            box);
        if (std::string name = lone_module_name(*node); !name.empty())
          box.lines.insert(box.lines.begin(), std::move(name));
        const Module& own = modules_.of(*node);
        if (own.layer != nullptr && own.layer->is_quantized() &&
            (box.kind == Box::Kind::Module || shown_in_[own.id] == 1)) {
          box.title = own.layer->title();
          if (own.layer->calls.size() > 1) box.title += ", " + own.layer->calls.back()->proto->op_type();
        }
      }
      if (const Value* input = box.kind == Box::Kind::Input ? snapshot_.index().value_of(box.part) : nullptr;
          input != nullptr && input->scope == &snapshot_.index().main())
        std::ranges::move(symbols.definitions(snapshot_.facts(*input)), std::back_inserter(box.lines));
      for (const NodeFinding* each : box.findings) box.lines.push_back(each->label);
      if (box.amount != 0) box.lines.push_back(viewpoint_.tint->spell(box.amount));
      shorten(box.title);
      std::ranges::for_each(box.lines, shorten);
    }
    for (Picture::Edge& edge : picture_.edges) {
      const Carried& carried = carried_by(edge);
      const Facts facts = symbols.renamed(calls.of(carried.chain, *carried.first));
      edge.label =
          (facts.shape ? dims_text(*facts.shape) : describe(facts)) + (carried.has_more ? ", …" : "");
      shorten(edge.label);
    }
  }

  const Snapshot& snapshot_;
  const Viewpoint& viewpoint_;
  const Modules& modules_;
  /// What is done with each node without details, and in this picture, by node id.
  const std::vector<Showing> plain_showing_;
  std::vector<Showing> showing_;
  /// How many of each module's own nodes and children are drawn without details, by module id.
  const std::vector<size_t> plain_counts_;
  /// How many of each module's own nodes and children are drawn in this picture, by module id.
  std::vector<size_t> shown_in_;
  const PictureErrors errors_;
  /// The open calls around what is being drawn.
  CallFacts::Chain chain_;
  /// The node that is the focus or stands for it, and each box that shows the focus.
  const Node* innermost_focus_ = nullptr;
  std::vector<int> focus_boxes_;
  /// In each scope, the node that is the focus or leads to it.
  absl::flat_hash_map<const Scope*, const Node*> focus_;
  absl::flat_hash_map<const Value*, int> sources_;
  /// The results of the conversions in closed boxes. A layer that shares one is joined to what it converts.
  absl::flat_hash_set<const Value*> converted_;
  absl::flat_hash_set<std::string> ids_;
  absl::flat_hash_map<std::string, std::pair<const Node*, CallFacts::Chain>> described_;
  /// What each edge carries, by the ids of its ends.
  absl::flat_hash_map<std::pair<std::string, std::string>, Carried> carried_;
  Picture picture_;
};

}  // namespace

Picture draw(const Snapshot& snapshot, const Viewpoint& viewpoint) {
  return Painter(snapshot, viewpoint).paint();
}

}  // namespace onnx_lsp
