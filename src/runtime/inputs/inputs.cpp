#include "onnx_lsp/runtime/inputs/inputs.h"

#include <random>

#include "onnx_lsp/model/elements.h"
#include "onnx_lsp/model/names.h"
#include "onnx_lsp/operators/formulas/polynomial.h"
#include "onnx_lsp/runtime/inputs/redeclaring.h"
#include "onnx_lsp/runtime/inputs/samples.h"
#include "onnx_lsp/support/spelling.h"

namespace onnx_lsp {
namespace {

using Shape = std::vector<std::int64_t>;

/// A dimension that nothing settles gets the valid size that is nearest to this, and a batch gets 1.
constexpr std::int64_t usual_size = 32;
/// No input is made up that has more bytes than this.
constexpr std::uint64_t largest_made_up = UINT64_C(4) << 30;

bool is_required(const Value& input) {
  return input.initializer == nullptr && input.sparse_initializer == nullptr;
}

/// Fills a tensor of a dtype that has under 8 bits, in which every pattern of bits is a finite number.
std::string make_up_bits(std::uint64_t seed, TensorProto& tensor) {
  std::string& data = *tensor.mutable_raw_data();
  data.resize(std::min<std::uint64_t>(byte_size(tensor).value_or(0), SIZE_MAX));
  std::ranges::generate(data,
                        [random = std::mt19937_64(seed)]() mutable { return static_cast<char>(random()); });
  return "random numbers";
}

class FeedFinder {
 public:
  FeedFinder(const Snapshot& snapshot, const RunRequest& request, RunResults& results)
      : snapshot_(snapshot), request_(request), results_(results) {}

  /// Without `makes_elements`, a made-up input gets only its dtype and its shape.
  Feeds run(bool makes_elements) {
    if (!request_.samples_path.empty()) {
      read_sample();
    } else if (!request_.inputs_path.empty()) {
      for (auto& [input, tensor, file] : read_input_files(snapshot_, request_.inputs_path, results_.notes))
        give(*input, std::move(tensor), file);
    }
    for (const GivenValue& each : request_.inputs) read_one(each);
    for (const auto& [name, shape] : request_.shapes) shapes_[&named(name)] = shape;
    for (const auto& [input, tensor] : given_)
      shapes_[input].assign(tensor.dims().begin(), tensor.dims().end());
    guess_ranks();
    naming_sample([&] {
      if (!settle_formulas()) settle_sizes();
    });
    note_overruled_sizes();
    Feeds feeds;
    for (const Value* input : snapshot_.index().main().inputs) {
      if (const auto given = given_.find(input); given != given_.end()) {
        feeds.emplace_back(input, std::move(given->second));
      } else if (is_made_up(input)) {
        TensorProto& tensor = feeds.emplace_back(input, outline(*input)).second;
        if (makes_elements) fill(*input, tensor);
      }
      if (const auto source = origins_.find(input); source != origins_.end())
        results_.given.push_back(source->second);
    }
    for (const auto& [input, tensor] : feeds) note_undeclared_shape(*input, tensor);
    return feeds;
  }

 private:
  [[nodiscard]] bool is_made_up(const Value* input) const {
    return fills_.contains(input) ||
           (input != nullptr && is_required(*input) && snapshot_.facts(*input).kind != Kind::Optional);
  }

  /// Gives the model whose declarations the sizes follow, and an input as that model has it.
  [[nodiscard]] const Snapshot& sized() const { return redeclared_ ? *redeclared_ : snapshot_; }
  [[nodiscard]] const Value& sized(const Value& input) const {
    return *sized().index().main().inputs[input.position];
  }

  [[nodiscard]] const Value& named(std::string_view name) const { return input_named(snapshot_, name); }
  [[nodiscard]] const Facts& expected(const Value& input) const { return fed_facts(sized(), sized(input)); }

  void give(const Value& input, TensorProto tensor, const fs::path& file) {
    origins_[&input] = {static_cast<int>(input.id), true, file.string(), tensor.data_type()};
    if (const int dtype = expected(input).dtype; tensor.data_type() != dtype) {
      const std::string type = array_type(tensor);
      const bool is_rounded = is_float(tensor.data_type()) && is_float(dtype) &&
                              bit_width(dtype) <= bit_width(tensor.data_type());
      try {
        tensor = converted_safely(tensor, dtype);
      } catch (const Error& error) {
        throw Error("the input {} must be {}, not {}: {}", quote(input.name), describe(expected(input)), type,
                    error.what());
      }
      results_.notes.push_back(fmt::format("the input {} was given as {}, and was {} to {}",
                                           quote(input.name), type, is_rounded ? "rounded" : "converted",
                                           dtype_name(dtype)));
    }
    given_[&input] = std::move(tensor);
  }

  void read_one(const GivenValue& given) {
    const auto& [name, text, is_file] = given;
    const Value& input = named(name);
    if (is_file) return give(input, read_array(text), text);
    const Facts& facts = expected(input);
    TensorProto literal;
    try {
      literal = parse_literal(text, facts.dtype);
    } catch (const Error& error) {
      throw Error("the input {} is {}, and {} is neither a file nor such a literal: {}", quote(input.name),
                  describe(facts), quote(text), error.what());
    }
    given_.erase(&input);
    origins_[&input] = {static_cast<int>(input.id), false, text, facts.dtype};
    // One element fills an input of any shape.
    if (literal.dims().empty() && facts.shape != Dims()) return void(fills_[&input] = std::move(literal));
    given_[&input] = std::move(literal);
  }

  void read_sample() {
    Sample sample = onnx_lsp::read_sample(snapshot_, request_, results_.notes);
    sample_place_ = sample.place;
    naming_sample([&] {
      for (auto& [input, tensor, file] : sample.arrays) give(*input, std::move(tensor), file);
    });
  }

  /// Does some work, and names the sample, if there is one, in any error.
  void naming_sample(const std::function<void()>& work) const {
    try {
      work();
    } catch (const Error& error) {
      if (sample_place_.empty()) throw;
      throw Error(error.remedy, "in {}, {}", sample_place_, error.what());
    }
  }

  void bind(const std::string& symbol, std::int64_t size, const std::string& source) {
    if (results_.sizes.try_emplace(symbol, size).second) sources_[symbol] = source;
  }

  /// Takes the size of a dimension's one open symbol from a real size, where the symbol is only added to the
  /// rest.
  void solve(const Dim& dim, std::int64_t size, const Value& input) {
    const Dim open = dim.substitute([&](const Dim& symbol) {
      return size_at(symbol, results_.sizes) ? Dim(*size_at(symbol, results_.sizes)) : symbol;
    });
    const std::vector<Dim> symbols = open.symbols();
    if (symbols.size() != 1) return;
    const auto [scale, rest] = factor_out(open, *as_atom(symbols.front()));
    const auto found =
        scale.integer() ? exact_div(size - rest, scale).value_or(Dim()).integer() : std::nullopt;
    if (found && *found >= 0) bind(symbols.front().text(), *found, quote(input.name));
  }

  void for_each_given_size(const std::function<void(const Dim&, std::int64_t, const Value&)>& visit) const {
    for (const Value* input : snapshot_.index().main().inputs) {
      const auto shape = shapes_.find(input);
      const auto& declared = shape != shapes_.end() ? expected(*input).shape : std::nullopt;
      if (!declared) continue;
      if (declared->size() != shape->second.size()) refuse_shape(*input, "");
      for (size_t axis = 0; axis < declared->size(); ++axis)
        visit((*declared)[axis], shape->second[axis], *input);
    }
  }

  [[noreturn]] void refuse_shape(const Value& input, const std::string& reason) const {
    throw Error("the input {} must be {}, not {}{}", quote(input.name), describe(expected(input)),
                array_type(expected(input).dtype, shapes_.at(&input)), reason);
  }

  void settle_sizes() {
    const auto solve_all = [&] {
      // A second pass settles a formula whose other symbols come later.
      for (int pass = 0; pass < 2; ++pass) for_each_given_size(std::bind_front(&FeedFinder::solve, this));
    };
    solve_all();
    // A bound size is taken only where the given shapes leave its symbol open.
    for (const auto& [name, size] : request_.dims) {
      bind(name, size, "its binding");
      solve_all();
    }
    for_each_given_size([&](const Dim& dim, std::int64_t size, const Value& input) {
      if (size_at(dim, results_.sizes).value_or(size) == size) return;
      std::vector<std::string> reasons;
      for (const Dim& symbol : dim.symbols())
        reasons.push_back(fmt::format("{} is {} from {}", printable(symbol.text()),
                                      results_.sizes.at(symbol.text()), sources_.at(symbol.text())));
      refuse_shape(input, reasons.empty() ? "" : fmt::format("; {}", fmt::join(reasons, ", ")));
    });
    const ValidSizes valid(sized().index(),
                           {.bindings = results_.sizes, .registry = snapshot_.shared_registry()});
    results_.sizes.merge(valid.choose(1, usual_size));
  }

  /// Settles the sizes of a model that names an axis by a formula. The formula is kept if the model is sound
  /// so, and is dropped if that makes it sound, or if the given shapes contradict it. Returns false, having
  /// changed nothing, if neither applies.
  bool settle_formulas() {
    if (!has_formula_axis(sized())) return false;
    const auto asked = std::pair(results_.sizes, sources_);
    bool is_contradicted = false;
    try {
      settle_sizes();
      if (is_sound_at(sized(), results_.sizes)) return true;
    } catch (const Error&) {
      is_contradicted = true;
    }
    std::tie(results_.sizes, sources_) = asked;
    auto declared = std::exchange(redeclared_, with_free_axes(sized()));
    settle_sizes();
    if (is_contradicted || is_sound_at(sized(), results_.sizes)) return true;
    std::tie(results_.sizes, sources_) = asked;
    redeclared_ = std::move(declared);
    return false;
  }

  void note_overruled_sizes() {
    for (const auto& [name, bound] : request_.dims) {
      if (const std::int64_t size = results_.sizes.at(name); size != bound)
        results_.notes.push_back(
            fmt::format("the dimension {} is {}, as {} has it, and not {} as it is bound", quote(name), size,
                        sources_.at(name), bound));
    }
  }

  void guess_ranks() {
    std::vector<const Value*> unranked;
    std::ranges::copy_if(snapshot_.index().main().inputs, std::back_inserter(unranked),
                         [&](const Value* input) {
                           return is_made_up(input) && !shapes_.contains(input) && !expected(*input).shape &&
                                  snapshot_.facts(*input).kind == Kind::Tensor;
                         });
    if (!unranked.empty()) redeclared_ = with_guessed_ranks(snapshot_, unranked);
  }

  void note_undeclared_shape(const Value& input, const TensorProto& tensor) {
    const Facts& declared = snapshot_.facts(input);
    const auto fits = [&](const Dim& dim, std::int64_t size) {
      return size_at(dim, results_.sizes).value_or(size) == size;
    };
    if (!redeclared_ || (declared.shape ? std::ranges::equal(*declared.shape, tensor.dims(), fits)
                                        : shapes_.contains(&input)))
      return;
    results_.notes.push_back(fmt::format(
        "the input {} is {}, {}", quote(input.name), array_type(tensor),
        declared.shape ? "though it is declared as " + describe(declared) : "since it declares no rank"));
  }

  /// Gives the dtype and the shape of an input that is made up or filled. Throws `Error` if it cannot be.
  [[nodiscard]] TensorProto outline(const Value& input) const {
    const Facts& facts = expected(input);
    TensorProto tensor;
    tensor.set_data_type(facts.dtype);
    if (const auto shape = shapes_.find(&input); shape != shapes_.end()) {
      tensor.mutable_dims()->Assign(shape->second.begin(), shape->second.end());
    } else {
      if (!facts.shape)
        throw Error(Remedy::GiveInput, "the input {} has no known rank; give its elements or its shape",
                    quote(input.name));
      for (const Dim& size : *facts.shape) tensor.add_dims(size_at(size, results_.sizes).value_or(1));
    }
    const auto count = element_count(tensor);
    const int bits =
        facts.dtype == TensorProto::STRING ? int{sizeof(std::string) * CHAR_BIT} : bit_width(facts.dtype);
    if (bits == 0 || is_complex(facts.dtype) || (bits < CHAR_BIT && fills_.contains(&input)))
      throw Error("the input {} is {}, which cannot be made up; give it as a file", quote(input.name),
                  describe(facts));
    if (!count || static_cast<std::uint64_t>(*count) > largest_made_up * CHAR_BIT / bits)
      throw Error("the input {} would be {}, which is over the limit of 4 GB for one that is made up",
                  quote(input.name), array_type(facts.dtype, dims_of(tensor)));
    return tensor;
  }

  void fill(const Value& input, TensorProto& tensor) {
    const bool has_strings = tensor.data_type() == TensorProto::STRING;
    if (const auto one = fills_.find(&input); one != fills_.end()) {
      for (std::int64_t at = 0, count = TensorView::of(tensor).count(); at < count; ++at)
        has_strings ? tensor.add_string_data(one->second.string_data(0))
                    : void(*tensor.mutable_raw_data() += one->second.raw_data());
      return;
    }
    results_.made_up.push_back(
        {.value = static_cast<int>(input.id),
         .message = !has_strings && bit_width(tensor.data_type()) < CHAR_BIT
                        ? make_up_bits(request_.seed, tensor)
                        : make_up(sized(), sized(input), results_.sizes, request_, tensor)});
  }

  const Snapshot& snapshot_;
  const RunRequest& request_;
  RunResults& results_;
  /// Names the file of the sample, for a message. It is empty if there is no sample.
  std::string sample_place_;
  /// The model with its inputs declared anew. It is null while their own declarations serve.
  std::unique_ptr<const Snapshot> redeclared_;
  std::map<const Value*, TensorProto> given_;
  /// Where each input that is given or filled came from.
  std::map<const Value*, GivenInput> origins_;
  /// The one element of each input that is filled with it.
  std::map<const Value*, TensorProto> fills_;
  /// The shapes of the inputs that are given, or whose shapes are.
  std::map<const Value*, Shape> shapes_;
  /// Where the size of each symbol came from, for a message.
  std::map<std::string, std::string> sources_;
};

}  // namespace

std::optional<std::int64_t> size_at(const Dim& dim, const Bindings& sizes) {
  const auto bound = [&](const Dim& symbol) {
    const auto found = sizes.find(as_atom(symbol)->name);
    return found != sizes.end() ? Dim(found->second) : Dim();
  };
  return dim.substitute(bound).integer();
}

std::vector<const Value*> required_inputs(const Index& index) {
  std::vector<const Value*> found;
  std::ranges::copy_if(index.main().inputs, std::back_inserter(found),
                       [](const Value* each) { return each != nullptr && is_required(*each); });
  return found;
}

Feeds find_feeds(const Snapshot& snapshot, const RunRequest& request, RunResults& results) {
  return FeedFinder(snapshot, request, results).run(true);
}

Feeds outline_feeds(const Snapshot& snapshot, const RunRequest& request, RunResults& results) {
  return FeedFinder(snapshot, request, results).run(false);
}

Feeds feeds_for(const Snapshot& other, const Feeds& feeds) {
  const Scope& main = other.index().main();
  const auto namesake = [&](const Value& input) {
    const Value* found = main.find(input.name);
    return found != nullptr && found->origin == Origin::Input ? found : nullptr;
  };
  std::vector<const Value*> unfed = required_inputs(other.index());
  for (const auto& [input, tensor] : feeds) std::erase(unfed, namesake(*input));
  const auto left =
      std::ranges::count_if(feeds, [&](const auto& each) { return namesake(*each.first) == nullptr; });
  if (!unfed.empty() && std::ssize(unfed) != left)
    throw Error("the other model takes {} with other names, such as {}, and this one takes {}",
                count_of(unfed.size(), "input"), quote(unfed.front()->name), left);
  Feeds found;
  auto next = unfed.begin();
  for (const auto& [input, tensor] : feeds) {
    const Value* theirs = namesake(*input) != nullptr || next == unfed.end() ? namesake(*input) : *next++;
    if (theirs != nullptr)
      found.emplace_back(theirs, converted(tensor, other.facts(*theirs).innermost().dtype));
  }
  return found;
}

}  // namespace onnx_lsp
