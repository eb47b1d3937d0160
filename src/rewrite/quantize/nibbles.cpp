// Rounds a weight to 4 bits, in blocks.

#include <numeric>

#include "onnx_lsp/analysis/statistics.h"
#include "onnx_lsp/model/elements.h"
#include "onnx_lsp/rewrite/quantize/rounding.h"
#include "onnx_lsp/storage/weights.h"
#include "onnx_lsp/support/spelling.h"

namespace onnx_lsp {
namespace {

constexpr float largest_nibble = 15;
/// This many blocks are rounded side by side, so that the loops over them are vectorised.
constexpr std::int64_t lanes = 64;
/// A block's range is divided into each of these numbers of steps in turn. More than 15 clip its ends.
constexpr std::array tried_steps{15.0F, 14.5F, 14.75F, 15.25F, 15.5F, 15.75F, 16.0F, 16.3F, 16.7F, 17.2F};
/// No channel counts for less than this share of the average, since the samples may just have missed it.
constexpr float least_importance = 0.05F;

using Lanes = std::array<float, lanes>;

float nibble_of(float number, float inverse_step, float zero_point) {
  const float level = nearest_integer(number * inverse_step) + zero_point;
  const float floored = level > 0 ? level : 0;
  return floored < largest_nibble ? floored : largest_nibble;
}

/// Some blocks side by side, and the best way that has been found to round each.
struct Tile {
  std::array<Lanes, block_size> numbers{};
  std::array<float, block_size> importances{};
  Lanes inverse_steps{};
  Lanes zero_points{};
  Lanes scales{};

  /// Tries some grids. The scale of each is then fitted by least squares to the nibbles that it has given.
  void fit() {
    Lanes lows{};
    Lanes highs{};
    for (const Lanes& row : numbers) {
      for (size_t lane = 0; lane < lanes; ++lane) {
        lows[lane] = std::min(lows[lane], row[lane]);
        highs[lane] = std::max(highs[lane], row[lane]);
      }
    }
    std::array<double, lanes> most_explained{};
    for (const float steps : tried_steps) {
      Lanes inverses;
      Lanes zeros;
      for (size_t lane = 0; lane < lanes; ++lane) {
        inverses[lane] = steps / std::max(highs[lane] - lows[lane], 1e-30F);
        zeros[lane] = nibble_of((-lows[lane] * inverses[lane]) - ((steps - largest_nibble) / 2), 1, 0);
      }
      Lanes products{};
      Lanes squares{};
      for (size_t row = 0; row < block_size; ++row) {
        for (size_t lane = 0; lane < lanes; ++lane) {
          const float level = nibble_of(numbers[row][lane], inverses[lane], zeros[lane]) - zeros[lane];
          products[lane] += importances[row] * level * numbers[row][lane];
          squares[lane] += importances[row] * level * level;
        }
      }
      for (size_t lane = 0; lane < lanes; ++lane) {
        const float scale = squares[lane] > 0 ? products[lane] / squares[lane] : 0;
        const double explained = double{scale} * products[lane];
        if (explained <= most_explained[lane]) continue;
        most_explained[lane] = explained;
        inverse_steps[lane] = inverses[lane];
        zero_points[lane] = zeros[lane];
        scales[lane] = scale;
      }
    }
  }
};

/// Calls `take` with the number of the first row, and the elements, of `count` rows of a matrix at a time.
void stream_rows(const Model& model, const TensorProto& matrix, std::int64_t count,
                 const std::function<void(std::int64_t, const std::vector<float>&)>& take) {
  const size_t row_bytes = matrix.dims(1) * bit_width(matrix.data_type()) / CHAR_BIT;
  TensorProto rows = tensor_of_bytes("", matrix.data_type(), {});
  std::string& held = *rows.mutable_raw_data();
  std::int64_t first = 0;
  const auto sink = [&](std::string_view piece) {
    while (!piece.empty()) {
      const size_t wanted = std::min(count, matrix.dims(0) - first) * row_bytes;
      if (wanted == 0) return;
      const size_t taken = std::min(piece.size(), wanted - held.size());
      held += piece.substr(0, taken);
      piece.remove_prefix(taken);
      if (held.size() < wanted) return;
      take(first, floats_of(rows));
      first = std::min(first + count, matrix.dims(0));
      held.clear();
    }
  };
  WeightReader weights(model);
  stream_elements(weights, matrix, sink);
  if (first != matrix.dims(0)) throw Error("the data of {} does not fit its shape", quote(matrix.name()));
}

void set_nibble(std::string& bytes, std::int64_t at, float nibble) {
  char& byte = bytes[at / 2];
  byte = static_cast<char>(byte | (static_cast<int>(nibble) << (at % 2 * 4)));
}

/// Packs a matrix, whose blocks run along its `depth_` and lie side by side along its `breadth_`.
class Packing {
 public:
  Packing(const WeightedLayer& layer, const ValueStatistics* input)
      : layer_(layer),
        is_embedding_(layer.kind == LayerKind::Embedding),
        depth_(layer.inputs()),
        breadth_(layer.outputs()),
        blocks_((depth_ + block_size - 1) / block_size),
        importances_(input != nullptr ? input->mean_square : std::vector<float>(depth_, 1)),
        integers_((layer.elements() + 1) / 2, '\0'),
        scales_(blocks_ * breadth_),
        zero_points_(is_embedding_ ? scales_.size() : (scales_.size() + 1) / 2, '\0') {
    const double mean =
        std::accumulate(importances_.begin(), importances_.end(), 0.0) / static_cast<double>(depth_);
    for (float& each : importances_) each = least_importance + static_cast<float>(mean > 0 ? each / mean : 0);
  }

  [[nodiscard]] std::int64_t rows_at_once() const { return layer_.is_by_outer ? lanes : block_size; }

  void pack_rows(std::int64_t first, std::span<const float> rows) {
    if (layer_.is_by_outer) {
      for (std::int64_t start = 0; start < depth_; start += block_size)
        pack_tile(start, first, &rows[start], 1, depth_);
    } else {
      for (std::int64_t start = 0; start < breadth_; start += lanes)
        pack_tile(first, start, &rows[start], breadth_, 1);
    }
  }

  NibbleWeight finish() {
    const int dtype = is_embedding_ ? TensorProto::UINT8 : TensorProto::UINT4;
    const Integers by_block = is_embedding_ ? Integers{breadth_, blocks_} : Integers{blocks_, breadth_};
    return {tensor_of_bytes(std::move(integers_), dtype,
                            is_embedding_ ? Integers{breadth_, depth_ / 2} : Integers{depth_, breadth_}),
            tensor_of_floats(scales_, layer_.dtype(), by_block),
            tensor_of_bytes(std::move(zero_points_), dtype, by_block)};
  }

 private:
  /// Packs the blocks that start at `deep`, from the one at `across` on.
  void pack_tile(std::int64_t deep, std::int64_t across, const float* numbers, std::int64_t row_stride,
                 std::int64_t lane_stride) {
    const std::int64_t rows = std::min(block_size, depth_ - deep);
    const std::int64_t count = std::min(lanes, breadth_ - across);
    Tile tile;
    for (std::int64_t row = 0; row < rows; ++row) {
      tile.importances[row] = importances_[deep + row];
      for (std::int64_t lane = 0; lane < count; ++lane)
        tile.numbers[row][lane] = numbers[(row * row_stride) + (lane * lane_stride)];
    }
    tile.fit();
    for (std::int64_t row = 0; row < rows; ++row) {
      const std::int64_t place = deep + row;
      const std::int64_t start = is_embedding_
                                     ? (across * depth_) + (place % (depth_ / 2) * 2) + (place / (depth_ / 2))
                                     : (place * breadth_) + across;
      for (std::int64_t lane = 0; lane < count; ++lane)
        set_nibble(integers_, start + (is_embedding_ ? lane * depth_ : lane),
                   nibble_of(tile.numbers[row][lane], tile.inverse_steps[lane], tile.zero_points[lane]));
    }
    for (std::int64_t lane = 0, block = deep / block_size; lane < count; ++lane) {
      const std::int64_t at =
          is_embedding_ ? ((across + lane) * blocks_) + block : (block * breadth_) + across + lane;
      // A block of zeros is at its zero point, and may have any scale but 0, which checkers take for a fault.
      scales_[at] = tile.scales[lane] > 0 ? tile.scales[lane] : 1;
      set_nibble(zero_points_, is_embedding_ ? 2 * at : at, tile.zero_points[lane]);
    }
  }

  const WeightedLayer& layer_;
  const bool is_embedding_;
  const std::int64_t depth_;
  const std::int64_t breadth_;
  const std::int64_t blocks_;
  std::vector<float> importances_;
  std::string integers_;
  std::vector<float> scales_;
  std::string zero_points_;
};

}  // namespace

std::optional<NibbleWeight> round_to_nibbles(const Model& model, const WeightedLayer& layer,
                                             const ValueStatistics* input, const ShouldStop& should_stop) {
  // Past this, the sums of a block could overflow.
  constexpr float largest_rounded = 1e25F;
  Packing packing(layer, input);
  bool is_finite = true;
  stream_rows(
      model, *layer.stored, packing.rows_at_once(), [&](std::int64_t first, const std::vector<float>& rows) {
        if (should_stop && should_stop()) throw Cancelled();
        is_finite = is_finite &&
                    std::ranges::all_of(rows, [](float each) { return std::abs(each) < largest_rounded; });
        if (is_finite) packing.pack_rows(first, rows);
      });
  return is_finite ? std::optional(packing.finish()) : std::nullopt;
}

}  // namespace onnx_lsp
