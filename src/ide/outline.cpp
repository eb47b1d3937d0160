#include "onnx_lsp/ide/outline.h"

#include <absl/strings/ascii.h>

#include <algorithm>
#include <deque>

#include "onnx_lsp/support/spelling.h"

namespace onnx_lsp {
namespace {

using OutlineKind = OutlineItem::Kind;

class Outliner {
 public:
  explicit Outliner(const Snapshot& snapshot) : snapshot_(snapshot), map_(snapshot.map()) {}

  [[nodiscard]] OutlineItem scope(const Scope& scope) const {
    const auto name = scope.owner != nullptr      ? scope.attribute->name()
                      : scope.function != nullptr ? scope.path()
                                                  : scope.name();
    OutlineItem found = item(scope.function != nullptr ? OutlineKind::Function : OutlineKind::Graph, name,
                             count_of(scope.nodes.size(), "node"),
                             map_.find({scope.proto()}).value_or(TextRange{0, snapshot_.text().size()}),
                             map_.find({scope.proto(), Role::Name}));
    std::vector<OutlineItem> inputs;
    std::vector<OutlineItem> outputs;
    std::vector<OutlineItem> initializers;
    for (const Value* each : scope.values) {
      // The compact view has a weight where it is used, and not in a list.
      if (snapshot_.is_compact() && (each->initializer != nullptr || each->origin == Origin::Initializer))
        continue;
      if (each->origin == Origin::Input) add_value(inputs, OutlineKind::Input, *each, each->definition());
      if (each->origin == Origin::Initializer)
        add_value(initializers, OutlineKind::Initializer, *each, each->definition());
    }
    for (int position = 0; std::cmp_less(position, scope.outputs.size()); ++position) {
      if (scope.outputs[position] != nullptr)
        add_value(outputs, OutlineKind::Output, *scope.outputs[position],
                  {scope.proto(), Role::Output, position});
    }
    add_group(found, "inputs", std::move(inputs));
    add_group(found, "outputs", std::move(outputs));
    add_group(found, "initializers", std::move(initializers));
    snapshot_.is_compact() ? add_lines(found, scope) : add_members(found, scope);
    return found;
  }

 private:
  static OutlineItem item(OutlineKind kind, std::string_view name, std::string detail, TextRange range,
                          std::optional<TextRange> name_range) {
    const bool is_inside = name_range && range.holds(*name_range);
    return {kind, absl::StripAsciiWhitespace(name).empty() ? "(unnamed)" : printable(name), std::move(detail),
            range, is_inside ? *name_range : TextRange{range.begin, range.begin}};
  }

  void add_value(std::vector<OutlineItem>& items, OutlineKind kind, const Value& value,
                 const Part& part) const {
    if (const auto range = map_.find(part))
      items.push_back(item(kind, value.name, describe(snapshot_.facts(value)), *range, range));
  }

  static void add_group(OutlineItem& parent, std::string_view name, std::vector<OutlineItem> items) {
    if (items.empty()) return;
    const TextRange range{items.front().range.begin,
                          std::max(items.front().range.end, items.back().range.end)};
    parent.children
        .emplace_back(item(OutlineKind::Group, name, std::to_string(items.size()), range, std::nullopt))
        .children = std::move(items);
  }

  /// Adds the nodes under their modules. Ranges must not overlap, so a module whose nodes lie apart has an
  /// item for each stretch of them.
  void add_members(OutlineItem& parent, const Scope& scope) const {
    struct Stretch {
      const Module* module;
      OutlineItem* item;
      size_t nodes = 0;
    };
    std::vector<Stretch> open{{&snapshot_.modules().root(scope), &parent}};
    const auto close_from = [&](size_t depth) {
      for (; open.size() > depth; open.pop_back())
        open.back().item->detail = count_of(open.back().nodes, "node");
    };
    std::vector<const Module*> path;
    for (const Node* each : scope.nodes) {
      // A view has no operator for a node that it leaves out.
      if (snapshot_.is_view() && !map_.find({each->proto, Role::Operator})) continue;
      path.clear();
      for (const Module* in = &snapshot_.modules().of(*each); in != nullptr; in = in->parent)
        path.push_back(in);
      std::ranges::reverse(path);
      close_from(std::ranges::mismatch(open, path, {}, &Stretch::module).in1 - open.begin());
      OutlineItem member = node(*each, *path.back());
      while (open.size() < path.size()) {
        const Module* module = path[open.size()];
        open.push_back({module, &open.back().item->children.emplace_back(item(
                                    OutlineKind::Group, module->name, "", member.range, member.name_range))});
      }
      for (Stretch& stretch : open | std::views::drop(1)) {
        stretch.item->range.end = member.range.end;
        ++stretch.nodes;
      }
      open.back().item->children.push_back(std::move(member));
    }
    close_from(1);
  }

  /// Adds the headings and lines that a compact view has in the range of `parent`, nested as they are there.
  void add_lines(OutlineItem& parent, const Scope& scope) const {
    const Text& text = snapshot_.text();
    const auto extents = map_.extents();
    std::vector<OutlineItem*> open{&parent};
    TextOffset done = parent.range.begin;
    for (auto each =
             std::ranges::lower_bound(extents, done, {}, [](const Mark& mark) { return mark.range.begin; });
         each != extents.end() && each->range.begin < parent.range.end; ++each) {
      const auto& [part, range] = *each;
      const bool is_heading = part.role == Role::Body || part.role == Role::Repeat;
      const Node* own = part.role == Role::Whole ? snapshot_.index().node_of(part.owner) : nullptr;
      if (range.begin < done || (!is_heading && (own == nullptr || !map_.find({own->proto, Role::Operator}))))
        continue;
      while (open.size() > 1 && open.back()->range.end < range.begin) open.pop_back();
      if (!is_heading) {
        open.back()->children.push_back(node(*own, snapshot_.modules().root(scope)));
        done = range.end;
        continue;
      }
      const std::string_view heading =
          absl::StripLeadingAsciiWhitespace(text.slice(text.line(text.line_of(range.begin))));
      const size_t colon = std::min(heading.find(": "), heading.size() - 1);
      std::string detail(heading.substr(colon + 1));
      absl::RemoveExtraAsciiWhitespace(&detail);
      const auto& module = *static_cast<const Module*>(part.owner);
      if (detail.empty() || module.layer != nullptr) detail = count_of(module.node_count, "node");
      open.push_back(&open.back()->children.emplace_back(
          item(OutlineKind::Group,
               module.layer != nullptr ? module.layer->title() : std::string(heading.substr(0, colon)),
               detail, range, std::nullopt)));
    }
  }

  [[nodiscard]] OutlineItem node(const Node& node, const Module& module) const {
    const NodeProto& proto = *node.proto;
    const Value* result = value_at(node.outputs, 0);
    const auto short_name = snapshot_.is_compact() ? map_.find({&proto, Role::Output}) : std::nullopt;
    const std::string_view name =
        short_name ? snapshot_.text().slice(*short_name)
        : !proto.name().empty()
            ? std::string_view(proto.name()).substr(module.depth > 0 ? proto.name().rfind('/') + 1 : 0)
        : result != nullptr ? result->name
                            : std::string_view(proto.op_type());
    OutlineItem found = item(
        OutlineKind::Node, name,
        printable(proto.op_type()) + (result != nullptr ? " → " + describe(snapshot_.facts(*result)) : ""),
        map_.locate({&proto}),
        map_.find({&proto, short_name || proto.name().empty() ? Role::Output : Role::Name}));
    for (const Scope* body : node.bodies) {
      if (map_.find({body->graph})) found.children.push_back(scope(*body));
    }
    return found;
  }

  const Snapshot& snapshot_;
  const SourceMap& map_;
};

}  // namespace

std::vector<OutlineItem> outline(const Snapshot& snapshot) {
  std::vector<OutlineItem> items;
  for (const Scope& scope : snapshot.index().scopes()) {
    if (scope.function != nullptr || (scope.owner == nullptr && snapshot.model().proto().has_graph()))
      items.push_back(Outliner(snapshot).scope(scope));
  }
  return items;
}

void shorten(std::vector<OutlineItem>& outline, size_t most) {
  size_t room = most - std::min(most, outline.size());
  std::deque<OutlineItem*> parents;
  for (OutlineItem& each : outline) parents.push_back(&each);
  for (; !parents.empty(); parents.pop_front()) {
    auto& items = parents.front()->children;
    if (items.size() > room)
      std::erase_if(items, [](const OutlineItem& each) { return each.children.empty(); });
    if (items.size() > room) items.clear();
    room -= items.size();
    for (OutlineItem& each : items) parents.push_back(&each);
  }
}

std::vector<Fold> folds(const Snapshot& snapshot) {
  const Text& text = snapshot.text();
  std::vector<Fold> found;
  for (const Mark& extent : snapshot.map().extents()) {
    const Role role = extent.part.role;
    if (role != Role::Body && role != Role::Repeat && !is_list(role) &&
        (role != Role::Whole || snapshot.index().scope_of(extent.part.owner) == nullptr))
      continue;
    const Fold fold{text.line_of(extent.range.begin), text.line_of(extent.range.end),
                    role == Role::Repeat || (snapshot.is_compact() && is_list(role) && role != Role::Header)};
    // The last line has a closing bracket, which stays in sight, but in the compact view.
    const std::uint32_t kept = snapshot.is_compact() ? 0 : 1;
    // An editor shows one fold a line, so the outermost has it.
    if (fold.last > fold.first + kept && (found.empty() || found.back().first != fold.first))
      found.push_back({fold.first, fold.last - kept, fold.is_repeat});
  }
  return found;
}

}  // namespace onnx_lsp
