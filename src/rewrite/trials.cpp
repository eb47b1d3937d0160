#include "onnx_lsp/rewrite/trials.h"

#include <random>

#include "onnx_lsp/model/elements.h"
#include "onnx_lsp/runtime/inputs/samples.h"
#include "onnx_lsp/support/spelling.h"

namespace onnx_lsp {
namespace {

/// The second set of sizes has this batch, and other sizes near this one, so that the two are not confused.
constexpr std::int64_t other_batch = 3;
constexpr std::int64_t other_size = 17;
/// No further set is made up once the earlier ones have this many bytes.
constexpr std::uint64_t most_bytes = UINT64_C(1) << 30;
/// A freed size that is at least this is tried at half of what it was, and a smaller one at twice.
constexpr std::int64_t large_size = 128;
constexpr size_t most_sizes_named = 8;
constexpr size_t most_samples_verified = 1024;
/// The last set of each group of this many is held out.
constexpr size_t group_size = 4;

bool is_held_out(size_t set, size_t count) {
  return set > 0 && set % group_size == std::min(count, group_size) - 1;
}

/// Gives large floats another deviation. An input that has stayed tame is left as it is.
void rescale(Tensors& tensors, double scale) {
  constexpr double deviation = 100;
  constexpr double most_deviations = 3;
  for (TensorProto& each : tensors) {
    if (!is_float(each.data_type()) || bit_width(each.data_type()) < CHAR_BIT || each.raw_data().empty() ||
        real_at(each.raw_data(), each.data_type(), 0) <= 1)
      continue;
    const std::string old = std::exchange(*each.mutable_raw_data(), "");
    for (std::int64_t at = 0, count = element_count(each).value_or(0); at < count; ++at)
      append_number(each, std::min(real_at(old, each.data_type(), at) / deviation, most_deviations) * scale);
  }
}

}  // namespace

std::string Trial::text() const {
  constexpr std::array<std::string_view, 5> spreads{"", " of both signs", " that are large",
                                                    " that are small", " of zeros"};
  if (has_given) return name.empty() ? "on your inputs" : "on the sample " + name;
  return fmt::format("on made-up inputs{}{}", spreads[static_cast<size_t>(request.spread)],
                     sizes.empty() ? "" : " at " + sizes);
}

TrialMaker::TrialMaker(const Snapshot& model, RunRequest settings, Bindings freed, fs::path folder)
    : model_(model), settings_(std::move(settings)), freed_(std::move(freed)), folder_(std::move(folder)) {}

Trial TrialMaker::blank(Spread spread, Bindings sizes) const {
  Trial trial{settings_.without_inputs()};
  trial.request.dims = std::move(sizes);
  trial.request.spread = spread;
  trial.request.seed += static_cast<std::uint64_t>(spread);
  return trial;
}

Tensors TrialMaker::tensors_of(Trial& trial) const {
  RunResults found;
  Tensors tensors = named_tensors(find_feeds(model_, trial.request, found));
  std::vector<std::string> sizes;
  for (const auto& [name, size] : found.sizes | std::views::take(most_sizes_named))
    sizes.push_back(fmt::format("{}={}", printable(name), size));
  trial.sizes = fmt::format("{}{}", fmt::join(sizes, ", "), found.sizes.size() > sizes.size() ? ", …" : "");
  trial.has_made_up = !found.made_up.empty();
  trial.has_new_size = std::ranges::any_of(freed_, [&](const auto& old) {
    return found.sizes.contains(old.first) && found.sizes.at(old.first) != old.second;
  });
  return tensors;
}

Trial TrialMaker::stored(Trial trial, const Tensors& tensors) {
  trial.file = (folder_ / fmt::format("inputs{}", ++files_)).string();
  write_tensors(trial.file, tensors);
  return trial;
}

/// Counts the bytes of a run's inputs, and of its outputs as far as their shapes are known.
std::uint64_t TrialMaker::bytes_of_run(const RunRequest& request) const {
  RunResults found;
  double bytes = 1;
  for (const auto& [input, tensor] : outline_feeds(model_, request, found))
    bytes += static_cast<double>(byte_size(tensor).value_or(0));
  for (const Value* output : model_.index().main().outputs) {
    if (output == nullptr || !model_.facts(*output).shape) continue;
    const Facts& facts = model_.facts(*output);
    bytes += static_cast<double>(size_at(product(*facts.shape), found.sizes).value_or(0)) *
             bit_width(facts.dtype) / CHAR_BIT;
  }
  return static_cast<std::uint64_t>(std::clamp<double>(bytes, 1, most_bytes));
}

TrialList TrialMaker::samples(size_t most, HeldOut held_out) {
  constexpr size_t least_groups = 4;
  const std::vector<std::string> names = sample_names(model_, settings_);
  const size_t groups = (names.size() + group_size - 1) / group_size;
  const size_t fitting =
      std::max<size_t>(least_groups, 2 * most_bytes / bytes_of_run(settings_) / group_size);
  const size_t taken = std::min({groups, most / group_size, fitting});
  TrialList trials;
  for (size_t group = 0; group < taken; ++group) {
    const size_t first = group * groups / taken * group_size;
    for (size_t at = first; at < std::min(first + group_size, names.size()); ++at) {
      Trial trial{.request = settings_,
                  .name = names[at],
                  .is_held_out = is_held_out(at, names.size()),
                  .has_given = true};
      if (trial.is_held_out && held_out == HeldOut::Skipped) continue;
      trial.request.sample = at;
      const Tensors tensors = tensors_of(trial);
      trials.push_back(stored(trial, tensors));
    }
  }
  return trials;
}

TrialList TrialMaker::usual() {
  constexpr size_t count = 2 * group_size;
  TrialList trials;
  for (std::uint64_t bytes = 0; trials.size() < count && bytes <= most_bytes;) {
    Trial trial = blank(trials.size() % 2 == 0 ? Spread::Tame : Spread::Signed, freed_);
    trial.request.seed += 2 * trials.size();
    trial.is_held_out = is_held_out(trials.size(), count);
    const Tensors tensors = tensors_of(trial);
    bytes += stamp_of(trials.emplace_back(stored(trial, tensors)).file).size;
  }
  return trials;
}

TrialList TrialMaker::given() {
  if (!settings_.samples_path.empty()) return samples(most_samples_verified, HeldOut::Included);
  if (settings_.inputs.empty() && settings_.inputs_path.empty()) return {};
  Trial trial{.request = settings_, .has_given = true};
  const Tensors tensors = tensors_of(trial);
  return {stored(trial, tensors)};
}

TrialList TrialMaker::made_up(std::span<const double> large_scales) {
  Bindings other = ValidSizes(model_.index(), {.bindings = freed_}).choose(other_batch, other_size);
  other.insert(freed_.begin(), freed_.end());
  TrialList trials;
  absl::flat_hash_set<std::string> seen;
  std::uint64_t bytes = 0;
  TrialList wanted{blank(Spread::Tame, freed_), blank(Spread::Signed, other), blank(Spread::Large, freed_),
                   blank(Spread::Small, other), blank(Spread::Zero, freed_)};
  // A name such as `past + 1` on a decoder's mask makes it seem to take one token, though it takes any
  // number.
  Bindings longer = other;
  for (auto& [name, size] : longer) size = size == 1 && !freed_.contains(name) ? other_batch + 2 : size;
  if (longer != other) wanted.push_back(blank(Spread::Signed, longer));
  for (size_t at = 1; at < large_scales.size(); ++at) wanted.push_back(blank(Spread::Large, freed_));
  for (Trial& trial : wanted) {
    Tensors tensors;
    try {
      tensors = tensors_of(trial);
    } catch (const Error&) {
      // Other sizes may not fit together or be too large to make up, where the first did and were not.
      if (trials.empty()) throw;
      continue;
    }
    if (trial.request.spread == Spread::Large && !large_scales.empty()) {
      rescale(tensors, large_scales.front());
      large_scales = large_scales.subspan(1);
    }
    Checksum checksum;
    for (const TensorProto& each : tensors) checksum.add(each.SerializeAsString());
    if (!seen.insert(checksum.text()).second) continue;
    bytes += stamp_of(trials.emplace_back(stored(trial, tensors)).file).size;
    if (bytes > most_bytes) break;
  }
  return trials;
}

TrialList TrialMaker::filled_with(std::span<const double> numbers) {
  Trial trial = blank(Spread::Signed, ValidSizes(model_.index(), {}).choose(other_batch, other_size));
  Tensors tensors = tensors_of(trial);
  for (std::int64_t shift = 0; TensorProto& each : tensors) {
    const int dtype = each.data_type();
    if (bit_width(dtype) < CHAR_BIT || is_complex(dtype) || dtype == TensorProto::BOOL) continue;
    each.set_raw_data("");
    for (std::int64_t at = 0, count = element_count(each).value_or(0); at < count; ++at) {
      const double number = numbers[(at + (at % 2 * shift)) % std::ssize(numbers)];
      is_float(dtype) ? append_number(each, number)
                      : append_integer(each, std::isfinite(number) ? std::llround(number) : 0);
    }
    ++shift;
  }
  // These numbers are meant exactly, so what rounding them would do is no excuse for a difference.
  trial.has_given = true;
  return {stored(trial, tensors)};
}

TrialList TrialMaker::at_new_sizes() {
  if (freed_.empty()) return {};
  Bindings scaled = freed_;
  for (auto& [name, size] : scaled)
    size = size == 1 ? other_batch : size >= large_size && size % 2 == 0 ? size / 2 : 2 * size;
  std::vector<Bindings> choices{scaled};
  const Bindings valid = model_.valid_sizes().choose(other_batch, other_size);
  const auto is_new = [&](const auto& old) {
    return valid.contains(old.first) && valid.at(old.first) != old.second;
  };
  const auto is_scaled = [&](const auto& old) { return valid.at(old.first) == scaled.at(old.first); };
  if (std::ranges::all_of(freed_, is_new) && !std::ranges::all_of(freed_, is_scaled))
    choices.push_back(valid);
  TrialList trials;
  for (const Bindings& sizes : choices) {
    Trial trial = blank(Spread::Tame, sizes);
    const Tensors tensors = tensors_of(trial);
    trials.push_back(stored(trial, tensors));
  }
  return trials;
}

Trial TrialMaker::with_tame_integers(const Trial& trial) {
  Trial tame = trial;
  tame.request.spread = Spread::Tame;
  Tensors tensors = tensors_of(tame);
  const Tensors wild = read_tensors(trial.file);
  for (size_t at = 0; at < tensors.size(); ++at) {
    if (is_float(tensors[at].data_type())) tensors[at] = wild[at];
  }
  return stored(trial, tensors);
}

Trial TrialMaker::nudged(const Trial& trial, double share) {
  Tensors tensors = read_tensors(trial.file);
  std::mt19937_64 random(trial.request.seed);
  for (TensorProto& each : tensors) {
    if (!is_float(each.data_type()) || bit_width(each.data_type()) < CHAR_BIT) continue;
    const std::string old = std::exchange(*each.mutable_raw_data(), "");
    for (std::int64_t at = 0, count = element_count(each).value_or(0); at < count; ++at)
      append_number(each, real_at(old, each.data_type(), at) * (random() % 2 == 0 ? 1 + share : 1 - share));
  }
  return stored(trial, tensors);
}

}  // namespace onnx_lsp
