#include "onnx_lsp/shapes/classes.h"
#include <bit>

namespace onnx_lsp {
namespace {

void add_symbols(const Dim& dim, absl::InlinedVector<AtomPtr, 2>& symbols) {
  if (!dim.is_formula()) return;
  for (const Term& term : dim.sum()->terms) {
    for (const AtomPtr& atom : term.factors) {
      for (const Dim& argument : atom->arguments) add_symbols(argument, symbols);
      if (atom->kind == Atom::Kind::Symbol && std::ranges::find(symbols, atom) == symbols.end())
        symbols.push_back(atom);
    }
  }
}

/// Unlike `Dim::substitute`, it simplifies nothing.
Dim with_symbols(const Dim& dim, std::span<const AtomPtr> symbols) {
  if (!dim.is_formula()) return dim;
  auto sum = std::make_shared<Sum>(*dim.sum());
  for (Term& term : sum->terms) {
    for (AtomPtr& atom : term.factors) {
      if (atom->kind == Atom::Kind::Symbol) {
        atom = *std::ranges::find(symbols, atom->name, &Atom::name);
        continue;
      }
      auto copy = std::make_shared<Atom>(*atom);
      for (Dim& argument : copy->arguments) argument = with_symbols(argument, symbols);
      atom = std::move(copy);
    }
  }
  return Dim(std::move(sum));
}

std::optional<size_t> hash_of_claims(const Facts& facts) {
  if (facts.element || facts.items || facts.length.is_known() || facts.length.cause() != nullptr)
    return std::nullopt;
  size_t hash = absl::HashOf(facts.kind, facts.dtype, facts.shape ? facts.shape->size() + 1 : 0,
                             facts.contents != nullptr, facts.reals != nullptr);
  for_each_dim(facts, [&](const Dim& dim) { hash = absl::HashOf(hash, dim.is_known() ? dim.hash() : 0); });
  for (const Real& real : facts.reals ? std::span(*facts.reals) : std::span<const Real>()) {
    const auto number = real.number();
    if (!number) return std::nullopt;
    hash = absl::HashOf(hash, std::bit_cast<std::uint64_t>(*number));
  }
  return hash;
}

}  // namespace

void FactsClasses::start_run(size_t capacity) {
  capacity_ = capacity;
  ++run_;
}

void FactsClasses::adopt(Entry& entry, Facts facts) const {
  entry = {.facts = std::move(facts), .last_run = run_};
  entry.is_whole = entry.facts.dtype != 0 && entry.facts.shape;
  for_each_dim(entry.facts, [&](const Dim& dim) {
    entry.is_whole &= dim.is_known();
    add_symbols(dim, entry.symbols);
  });
}

FactsClass FactsClasses::classify(const Facts& facts) {
  const auto hash = hash_of_claims(facts);
  if (!hash) return 0;
  if (const auto known = by_hash_.find(*hash); known != by_hash_.end()) {
    Entry& entry = entries_[known->second - 1];
    if (!same_claims(entry.facts, facts)) return 0;
    if (entry.last_run != run_) adopt(entry, facts);
    return known->second;
  }
  if (size() >= capacity_) return 0;
  if (free_.empty()) {
    entries_.emplace_back();
    free_.push_back(entries_.size());
  }
  const FactsClass number = by_hash_[*hash] = free_.back();
  free_.pop_back();
  adopt(entries_[number - 1], facts);
  return number;
}

const FactsClasses::Entry& FactsClasses::restate(FactsClass number, std::span<const AtomPtr> symbols) {
  Entry& entry = entries_[number - 1];
  if (entry.last_run == run_) return entry;
  Facts facts = std::move(entry.facts);
  replace_dims(facts, std::mem_fn(&Dim::is_formula),
               [&](const Dim& dim) { return with_symbols(dim, symbols); });
  adopt(entry, std::move(facts));
  return entry;
}

void FactsClasses::forget_unused() {
  absl::erase_if(by_hash_, [&](const auto& known) {
    Entry& entry = entries_[known.second - 1];
    if (entry.last_run == run_) return false;
    entry = {};
    free_.push_back(known.second);
    return true;
  });
}

}  // namespace onnx_lsp
