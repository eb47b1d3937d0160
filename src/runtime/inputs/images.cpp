#include "onnx_lsp/runtime/inputs/images.h"

#include "onnx_lsp/model/elements.h"
#include "onnx_lsp/support/file.h"
#include "onnx_lsp/support/pixels.h"

namespace onnx_lsp {
namespace {

/// How an input holds an image. A size is 0 where the input leaves it free.
struct ImageLayout {
  std::int64_t channels = 0;
  bool is_channels_first = true;
  std::int64_t height = 0;
  std::int64_t width = 0;
};

ImageLayout layout_of(const Facts& input, const ImageSettings& settings) {
  const size_t rank = input.shape ? input.shape->size() : 0;
  const auto size = [&](size_t from_end) { return (*input.shape)[rank - from_end].integer().value_or(0); };
  const auto has_colours = [&](size_t from_end) {
    return size(from_end) == 1 || size(from_end) == Pixels::channels;
  };
  if ((rank != 3 && rank != 4) || (!has_colours(3) && !has_colours(1)) ||
      (!is_float(input.dtype) && input.dtype != TensorProto::UINT8))
    throw Error(
        "the input is {}, and one for images has floats or UINT8, in 1 or 3 channels before or after a "
        "height and a width",
        describe(input));
  ImageLayout layout = has_colours(3) ? ImageLayout{size(3), true, size(2), size(1)}
                                      : ImageLayout{size(1), false, size(3), size(2)};
  if (!settings.size.empty())
    std::tie(layout.height, layout.width) = std::pair(settings.size.front(), settings.size.back());
  if (std::max(layout.height, layout.width) > Pixels::most || layout.height * layout.width > Pixels::most)
    throw Error("the size {} by {} is too large for an image", layout.height, layout.width);
  for (const std::vector<double>* list : {&settings.mean, &settings.deviation}) {
    if (list->size() > 1 && std::ssize(*list) != layout.channels)
      throw Error("the input has {} channels, so a mean or a deviation cannot have {} numbers",
                  layout.channels, list->size());
  }
  return layout;
}

/// Resizes an image as far as it must be to be stretched over the layout, to cover it or to fit in it. A side
/// that the layout leaves free keeps the image's proportions, and is set.
Pixels fitted_image(const Pixels& image, ImageLayout& layout, ImageFit fit) {
  const auto scaled = [](std::int64_t size, double factor) {
    return std::max<std::int64_t>(1, std::llround(static_cast<double>(size) * factor));
  };
  const double down = static_cast<double>(layout.height) / static_cast<double>(image.height);
  const double across = static_cast<double>(layout.width) / static_cast<double>(image.width);
  const bool is_free = layout.height == 0 || layout.width == 0;
  if (layout.height == 0) layout.height = scaled(image.height, across > 0 ? across : 1);
  if (layout.width == 0) layout.width = scaled(image.width, down > 0 ? down : 1);
  if (is_free || fit == ImageFit::Stretch) return resized(image, layout.height, layout.width);
  const double factor = fit == ImageFit::Crop ? std::max(down, across) : std::min(down, across);
  return resized(image, scaled(image.height, factor), scaled(image.width, factor));
}

}  // namespace

TensorProto read_image(const fs::path& file, const Facts& input, const ImageSettings& settings) {
  constexpr double white = 255;
  constexpr std::uint64_t largest_file = 256 << 20;
  ImageLayout layout = layout_of(input, settings);
  Bytes bytes = Bytes::of_file(file);
  if (bytes.size() > largest_file) throw Error("the file is over the limit of 256 MB for an image");
  const Pixels image = fitted_image(decode_image(bytes.read(0, bytes.size())), layout, settings.fit);
  const std::int64_t top = (image.height - layout.height) / 2;
  const std::int64_t left = (image.width - layout.width) / 2;
  const auto level = [&](std::int64_t row, std::int64_t column, std::int64_t channel) -> double {
    if (row < 0 || row >= image.height || column < 0 || column >= image.width) return 0;
    const std::uint8_t* pixel = &image.bytes[((row * image.width) + column) * Pixels::channels];
    // Grey is the luma of ITU-R BT.601.
    return layout.channels == 1 ? std::round((0.299 * pixel[0]) + (0.587 * pixel[1]) + (0.114 * pixel[2]))
                                : pixel[settings.is_bgr ? 2 - channel : channel];
  };
  const auto entry = [](const std::vector<double>& list, std::int64_t channel, double otherwise) {
    return list.empty() ? otherwise : list[channel % list.size()];
  };
  TensorProto tensor;
  tensor.set_data_type(input.dtype);
  for (const std::int64_t size : layout.is_channels_first
                                     ? std::array{layout.channels, layout.height, layout.width}
                                     : std::array{layout.height, layout.width, layout.channels})
    tensor.add_dims(size);
  const std::int64_t places = layout.height * layout.width;
  for (std::int64_t at = 0; at < places * layout.channels; ++at) {
    const std::int64_t channel = layout.is_channels_first ? at / places : at % layout.channels;
    const std::int64_t place = layout.is_channels_first ? at % places : at / layout.channels;
    const double pixel = level(top + (place / layout.width), left + (place % layout.width), channel);
    append_number(tensor, input.dtype == TensorProto::UINT8
                              ? pixel
                              : ((pixel / white * (settings.pixel_max > 0 ? settings.pixel_max : 1)) -
                                 entry(settings.mean, channel, 0)) /
                                    entry(settings.deviation, channel, 1));
  }
  return tensor;
}

}  // namespace onnx_lsp
