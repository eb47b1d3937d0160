#include "onnx_lsp/shapes/visits.h"

#include <algorithm>

namespace onnx_lsp {
namespace {

/// There is room for this many visits, and for one more for each node. Only functions that multiply one
/// another's calls need more.
constexpr size_t least_room = 1 << 14;

bool is_later(const Node* a, const Node* b) { return a->position > b->position; }

std::vector<const Node*> causes_in(const Facts& facts) {
  std::vector<const Node*> causes{facts.cause};
  for_each_dim(facts, [&](const Dim& dim) {
    if (!dim.is_known()) causes.push_back(dim.cause());
  });
  return causes;
}

/// Facts that have no class are taken to differ.
bool are_same(const Visits::Found& a, const Visits::Found& b) {
  return a.number != 0 && a.number == b.number && a.is_as_declared == b.is_as_declared &&
         causes_in(a.facts) == causes_in(b.facts);
}

}  // namespace

Visits::Visits(const Index& index, const FactsClasses& classes, Inference& result)
    : index_(index),
      classes_(classes),
      result_(result),
      roots_(index.model().proto().functions_size() + 1),
      visits_of_(index.scopes().size()),
      current_(index.scopes().size()) {}

void Visits::start_update(const Splice& splice) {
  is_updating_ = true;
  const auto make_due = [](Visit* visit, const Node* node) {
    for (; visit != nullptr; node = visit->owner, visit = visit->parent) visit->due.push_back(node);
  };
  const absl::flat_hash_set<const Node*> removed(splice.removed_nodes.begin(), splice.removed_nodes.end());
  for (Visit* visit : visits_of_[splice.scope->id]) {
    std::erase_if(visit->due, [&](const Node* node) { return removed.contains(node); });
    for (const Node* node : splice.removed_nodes) {
      auto record = visit->records.extract(node);
      if (record && !record.mapped().global_effects.empty()) give_up();
      if (record) drop(record.mapped(), 0);
    }
    for (const Value* value : splice.removed_values) visit->slots.erase(value);
    // The scope may have lost an output, or gained one.
    make_due(visit->parent, visit->owner);
  }
  for (const Node* node : splice.changed_nodes) {
    for (Visit* visit : visits_of_[node->scope->id]) make_due(visit, node);
  }
}

void Visits::finish_update() {
  for (const auto& [scope, values] : std::exchange(changed_, {})) show(*scope, values);
}

void Visits::give_up() {
  has_given_up_ = true;
  if (is_updating_) throw StartOver();
}

bool Visits::is_due(const Scope& function) const {
  const Visit* visit = roots_[function.id].get();
  return visit == nullptr || !visit->due.empty() || visit->always_infers_inputs;
}

std::unique_ptr<Visits::Visit>& Visits::place_of_next(const Scope& scope) {
  if (running_.empty()) return roots_[scope.id];
  Running& outer = running_.back();
  Record& record = outer.visit->records[outer.node];
  const size_t ordinal = outer.visit_count++;
  if (ordinal < record.visits.size() && record.visits[ordinal]->scope != &scope) drop(record, ordinal);
  return ordinal < record.visits.size() ? record.visits[ordinal] : record.visits.emplace_back();
}

bool Visits::enter(const Scope& scope, Entrance entrance) {
  if (visit_count_ > least_room + index_.nodes().size()) give_up();
  Running running;
  std::unique_ptr<Visit>& place = has_given_up_ ? running.passing : place_of_next(scope);
  const bool is_as_before = place && place->entrance == entrance;
  if (!place) {
    place = std::make_unique<Visit>(Visit{.scope = &scope});
    if (!running_.empty()) {
      place->parent = running_.back().visit;
      place->owner = running_.back().node;
      place->ordinal = running_.back().visit_count - 1;
    }
    if (!has_given_up_) visits_of_[scope.id].insert(place.get());
    ++visit_count_;
  }
  Visit& visit = *(running.visit = place.get());
  running.is_whole = !is_as_before || (!running_.empty() && running_.back().is_whole);
  if (!is_as_before) note_all_changed(scope);
  visit.entrance = std::move(entrance);
  running.queue = std::exchange(visit.due, {});
  std::ranges::make_heap(running.queue, is_later);
  current_[scope.id] = &visit;
  const bool is_whole = running_.emplace_back(std::move(running)).is_whole;
  return std::exchange(visit.always_infers_inputs, false) || is_whole;
}

const Node* Visits::next_node() {
  Running& running = running_.back();
  if (running.is_whole) {
    const auto& nodes = running.visit->scope->nodes;
    const size_t next = running.node != nullptr ? running.node->position + 1 : 0;
    return running.node = next < nodes.size() ? nodes[next] : nullptr;
  }
  for (auto& queue = running.queue; !queue.empty();) {
    std::ranges::pop_heap(queue, is_later);
    const Node* next = queue.back();
    queue.pop_back();
    if (next != running.node) return running.node = next;
  }
  return nullptr;
}

void Visits::finish_node(bool has_side_effects) {
  Running& running = running_.back();
  Visit& visit = *running.visit;
  if (has_side_effects) visit.due.push_back(running.node);
  const size_t visit_count = std::exchange(running.visit_count, 0);
  if (running.global_effects.empty() && !visit.records.contains(running.node)) return;
  Record& record = visit.records[running.node];
  if (is_updating_ && record.global_effects != running.global_effects) give_up();
  record.global_effects = std::exchange(running.global_effects, {});
  drop(record, visit_count);
}

void Visits::leave() { running_.pop_back(); }

void Visits::drop(Record& record, size_t first_visit) {
  for (; record.visits.size() > first_visit; record.visits.pop_back()) {
    Visit& visit = *record.visits.back();
    for (auto& [node, inner] : visit.records) {
      if (!inner.global_effects.empty()) give_up();
      drop(inner, 0);
    }
    visits_of_[visit.scope->id].erase(&visit);
    --visit_count_;
    note_all_changed(*visit.scope);
  }
}

void Visits::note_all_changed(const Scope& scope) {
  if (is_updating_) changed_[&scope].insert(scope.values.begin(), scope.values.end());
}

Visits::Found Visits::found_in(const Visit& visit, const Value& value) const {
  if (value.scope == &index_.main())
    return {result_.of(value), result_.classes[value.row], result_.is_as_declared[value.row]};
  const Slot& slot = visit.slots.at(&value);
  return {slot.own ? *slot.own : classes_[slot.number].facts, slot.number, slot.is_as_declared};
}

Visits::Found Visits::find(const Value& value) const { return found_in(*current_[value.scope->id], value); }

void Visits::keep(const Value& value, const Found& found) {
  if (has_given_up_) return;
  Running& running = running_.back();
  Visit& visit = *running.visit;
  const bool is_of_main = value.scope == &index_.main();
  if (is_updating_) {
    if ((is_of_main || visit.slots.contains(&value)) && are_same(found_in(visit, value), found)) return;
    if (!is_of_main) changed_[value.scope].insert(&value);
    for (const Use& use : value.uses) {
      if (running.is_whole || !is_ready(value, *use.node)) continue;
      const Node& user = *ancestor_in(*value.scope, use.node);
      running.queue.push_back(&user);
      std::ranges::push_heap(running.queue, is_later);
      if (&user != use.node) make_due_inside(visit, user, *use.node);
    }
  }
  if (is_of_main) return;
  const bool is_as_class = found.number != 0 && classes_[found.number].is_whole &&
                           found.facts.cause == nullptr && classes_[found.number].facts.cause == nullptr;
  visit.slots[&value] = {is_as_class ? nullptr : std::make_unique<Facts>(found.facts), found.number,
                         found.is_as_declared};
}

void Visits::make_due_inside(const Visit& visit, const Node& owner, const Node& node) {
  const auto record = visit.records.find(&owner);
  if (record == visit.records.end()) return;
  for (const auto& inner : record->second.visits) {
    const Node* next = ancestor_in(*inner->scope, &node);
    if (next == nullptr) continue;
    inner->due.push_back(next);
    if (next != &node) make_due_inside(*inner, *next, node);
  }
}

/// A value has what its last visit outside all calls found, or what holds at all calls if there are any.
void Visits::show(const Scope& scope, const absl::flat_hash_set<const Value*>& values) {
  using Path = std::vector<std::pair<int, size_t>>;
  std::vector<std::pair<Path, const Visit*>> visits;
  for (const Visit* visit : visits_of_[scope.id]) {
    Path& path = visits.emplace_back(Path(), visit).first;
    for (; visit->parent != nullptr; visit = visit->parent)
      path.emplace_back(visit->owner->position, visit->ordinal);
    std::ranges::reverse(path);
  }
  std::ranges::sort(visits);
  for (const Value* value : values) {
    std::optional<Facts> at_calls;
    for (const auto& [path, visit] : visits) {
      const Frame& frame = visit->entrance.frame;
      const Found found = found_in(*visit, *value);
      if (frame.call == nullptr) {
        result_.facts[value->row] = found.facts;
        result_.classes[value->row] = scope.root().function == nullptr ? found.number : 0;
        result_.is_as_declared[value->row] = found.is_as_declared;
      } else if (!frame.is_trial) {
        at_calls = at_calls ? join(*at_calls, found.facts) : found.facts;
      }
    }
    if (at_calls) result_.facts[value->row] = std::move(*at_calls);
  }
}

}  // namespace onnx_lsp
