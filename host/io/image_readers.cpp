// PNG through libspng, JPEG and Radiance HDR through stb, and EXR through OpenEXR.
#include "host/io/image_readers.h"

#include <IexBaseExc.h>
#include <ImfChannelList.h>
#include <ImfFrameBuffer.h>
#include <ImfHeader.h>
#include <ImfIO.h>
#include <ImfInputFile.h>
#include <ImfThreading.h>
#include <fmt/format.h>
#include <fmt/ranges.h>
#include <oneapi/tbb/info.h>
#include <spng.h>
#include <stb_image.h>

#include <utility>

#include "host/io/files.h"
#include "host/io/large_memory.h"
#include "host/io/npy.h"
#include "pipelines/bokeh/images.h"
#include "pipelines/parallel.h"

namespace warpline {
namespace {

StoredImage blank(i64 width, i64 height, i32 channels, float white = 0) {
  bokeh::require_image_size(width, height, channels);
  return {{width, height}, channels, make_large<std::vector<float>>(width * height * channels),
          white,           false,    white != 0};
}

StoredImage read_png(std::string_view bytes) {
  const std::unique_ptr<spng_ctx, decltype(&spng_ctx_free)> decoder(spng_ctx_new(0), spng_ctx_free);
  const auto check = [](int status) {
    if (status != 0) throw std::runtime_error(fmt::format("not a valid PNG: {}", spng_strerror(status)));
  };
  spng_ihdr header{};
  spng_trns key{};
  check(spng_set_png_buffer(decoder.get(), bytes.data(), bytes.size()));
  check(spng_get_ihdr(decoder.get(), &header));
  const bool alpha = header.color_type == SPNG_COLOR_TYPE_GRAYSCALE_ALPHA ||
                     header.color_type == SPNG_COLOR_TYPE_TRUECOLOR_ALPHA || spng_get_trns(decoder.get(), &key) == 0;
  const i32 channels = alpha ? 4 : header.color_type == SPNG_COLOR_TYPE_GRAYSCALE ? 1 : 3;
  // Deflate packs 1032 bytes into one at best.
  if (u64{header.width} * header.height / 8 / 1032 > bytes.size()) check(SPNG_IO_EOF);
  StoredImage image = blank(header.width, header.height, channels, header.bit_depth == 16 ? 65535 : 255);
  const auto decode = [&]<class Sample>(Sample, int format, size_t stride) {
    const size_t pixels = size_t{header.width} * header.height, size = pixels * stride * sizeof(Sample);
    const auto samples = std::static_pointer_cast<Sample>(allocate_large(size));
    check(spng_decode_image(decoder.get(), samples.get(), size, format, alpha ? SPNG_DECODE_TRNS : 0));
    for_each_index(pixels, [&](size_t pixel) {
      std::copy_n(samples.get() + stride * pixel, channels, &image.values[pixel * channels]);
    });
  };
  if (header.bit_depth == 16) {
    decode(u16{}, SPNG_FMT_RGBA16, 4);
  } else {
    decode(u8{}, alpha ? SPNG_FMT_RGBA8 : SPNG_FMT_RGB8, alpha ? 4 : 3);
  }
  return image;
}

// stb reads zeros past the end of a file, so this notices when it asks for them.
struct StbSource {
  std::string_view left;
  bool ran_out = false;
};

constexpr stbi_io_callbacks stb_callbacks{
    [](void* opaque, char* target, int wanted) {
      auto& source = *static_cast<StbSource*>(opaque);
      const size_t count = source.left.copy(target, wanted);
      source.left.remove_prefix(count);
      source.ran_out |= count == 0 && wanted != 0;
      return static_cast<int>(count);
    },
    [](void* opaque, int count) {
      std::string_view& left = static_cast<StbSource*>(opaque)->left;
      left.remove_prefix(least<size_t>(count, left.size()));
    },
    [](void* opaque) { return static_cast<int>(static_cast<StbSource*>(opaque)->left.empty()); }};

template <class Load>
StoredImage read_with_stb(std::string_view bytes, const char* format, float white, Load load) {
  int width = 0, height = 0, channels = 0;
  StbSource header{bytes}, source{bytes};
  if (stbi_info_from_callbacks(&stb_callbacks, &header, &width, &height, &channels) == 0) {
    throw std::runtime_error(fmt::format("not a valid {} file, or one of a kind that cannot be read", format));
  }
  bokeh::require_image_size(width, height, channels);
  // Neither format packs 1024 pixels into a byte.
  source.ran_out = static_cast<size_t>(width) * height / 1024 > bytes.size();
  auto* const values = source.ran_out ? nullptr : load(&stb_callbacks, &source, &width, &height, &channels, 0);
  const std::unique_ptr<void, decltype(&stbi_image_free)> owner(values, stbi_image_free);
  if (source.ran_out) throw std::runtime_error("it ends before its last pixel");
  if (values == nullptr) {
    throw std::runtime_error(fmt::format("not a valid {} file: {}", format, stbi_failure_reason()));
  }
  StoredImage image = blank(width, height, channels, white);
  for_each_index(image.values.size(), [&](size_t i) { image.values[i] = values[i]; });
  return image;
}

// From 1 to 8. Cameras store a picture as the sensor lay, and this says how to turn it.
u32 exif_orientation(std::string_view jpeg) {
  const auto number = [](std::string_view bytes, size_t at, size_t size, bool little_endian) {
    u32 value = 0;
    for (size_t i = 0; i < size && at + size <= bytes.size(); ++i) {
      value = value << 8 | static_cast<u8>(bytes[at + (little_endian ? size - 1 - i : i)]);
    }
    return value;
  };
  constexpr u32 first_application_marker = 0xFFE0, orientation_tag = 0x112;
  for (size_t at = 2; number(jpeg, at, 2, false) >= first_application_marker;
       at += 2 + number(jpeg, at + 2, 2, false)) {
    if (at + 10 > jpeg.size() || jpeg.substr(at + 4, 4) != "Exif") continue;
    const std::string_view tiff = jpeg.substr(at + 10);
    const auto field = [&](size_t offset, size_t size) { return number(tiff, offset, size, tiff.starts_with("II")); };
    const size_t directory = field(4, 4);
    for (size_t entry = directory + 2; entry < directory + 2 + size_t{12} * field(directory, 2); entry += 12) {
      if (field(entry, 2) == orientation_tag) return field(entry + 8, 2);
    }
  }
  return 1;
}

StoredImage upright(StoredImage image, u32 orientation) {
  if (orientation < 2 || orientation > 8) return image;
  const bool transposed = orientation >= 5;
  const bool reversed_x = orientation == 2 || orientation == 3 || orientation >= 7;
  const bool reversed_y = orientation == 3 || orientation == 4 || orientation == 6 || orientation == 7;
  const StoredImage stored = std::exchange(
      image, blank(image.size[transposed ? 1 : 0], image.size[transposed ? 0 : 1], image.channels, image.white));
  for_each_index(image.values.size() / image.channels, [&](size_t pixel) {
    ivec2 from(pixel % image.size.x, pixel / image.size.x);
    if (transposed) std::swap(from.x, from.y);
    if (reversed_x) from.x = stored.size.x - 1 - from.x;
    if (reversed_y) from.y = stored.size.y - 1 - from.y;
    std::copy_n(&stored.values[(from.y * stored.size.x + from.x) * image.channels], image.channels,
                &image.values[pixel * image.channels]);
  });
  return image;
}

std::vector<std::string> channels_to_read(const Imf::ChannelList& list) {
  std::vector<std::string> all;
  for (auto channel = list.begin(); channel != list.end(); ++channel) all.emplace_back(channel.name());
  if (all.size() == 1) return all;
  std::vector<std::string> names{"R", "G", "B"};
  if (std::ranges::none_of(names, [&](const std::string& name) { return list.findChannel(name) != nullptr; })) {
    throw std::runtime_error(
        fmt::format("expected the channels R, G and B, or one alone, but found {}", fmt::join(all, ", ")));
  }
  if (list.findChannel("A") != nullptr) names.emplace_back("A");
  return names;
}

class ExrSource final : public Imf::IStream {
 public:
  explicit ExrSource(std::string_view bytes) : IStream("EXR"), bytes_(bytes) {}

  bool read(char* target, int count) override {
    if (count < 0 || place_ > bytes_.size() || bytes_.copy(target, count, place_) != static_cast<size_t>(count)) {
      throw Iex::InputExc("It is cut short.");
    }
    return (place_ += count) < bytes_.size();
  }
  std::uint64_t tellg() override { return place_; }
  void seekg(std::uint64_t place) override { place_ = place; }

 private:
  std::string_view bytes_;
  size_t place_ = 0;
};

StoredImage read_exr(std::string_view bytes) {
  ExrSource memory(bytes);
  Imf::setGlobalThreadCount(tbb::info::default_concurrency());
  Imf::InputFile file(memory);
  const Imath::Box2i window = file.header().dataWindow();
  const std::vector<std::string> names = channels_to_read(file.header().channels());
  StoredImage image =
      blank(i64{window.max.x} - window.min.x + 1, i64{window.max.y} - window.min.y + 1, static_cast<i32>(names.size()));
  Imf::FrameBuffer slices;
  for (size_t channel = 0; channel < names.size(); ++channel) {
    slices.insert(names[channel], Imf::Slice::Make(Imf::FLOAT, &image.values[channel], window, 4 * names.size()));
  }
  file.setFrameBuffer(slices);
  file.readPixels(window.min.y, window.max.y);
  return image;
}

StoredImage read_array(std::string_view bytes) {
  const Npy file = parse_npy(bytes);
  std::vector<size_t> shape = file.shape;
  if (shape.size() == 2) shape.push_back(1);
  if (shape.size() != 3 || shape[2] < 1 || shape[2] > 4) {
    throw std::runtime_error(fmt::format("expected the shape (rows, columns) or (rows, columns, 1 to 4), found ({})",
                                         fmt::join(file.shape, ", ")));
  }
  bokeh::require_image_size(shape[1], shape[0], shape[2]);
  const std::string type = file.descr.substr(1);
  const float white = type == "u1" ? 255 : type == "u2" ? 65535 : 0;
  return {{shape[1], shape[0]}, static_cast<i32>(shape[2]), file.values<float>(), white, true, type[0] != 'f'};
}

}  // namespace

StoredImage read_image(const std::filesystem::path& path) {
  const FileBytes file(path);
  const std::string_view bytes = file.view();
  return naming_file(path, [&] {
    if (bytes.starts_with("\x89PNG")) return read_png(bytes);
    if (bytes.starts_with("\x93NUMPY")) return read_array(bytes);
    if (bytes.starts_with("\x76\x2F\x31\x01")) return read_exr(bytes);
    if (bytes.starts_with("#?")) return read_with_stb(bytes, "Radiance HDR", 0, stbi_loadf_from_callbacks);
    if (!bytes.starts_with("\xFF\xD8")) throw std::runtime_error("not a PNG, JPEG, Radiance HDR, EXR or .npy file");
    return upright(read_with_stb(bytes, "JPEG", 255, stbi_load_from_callbacks), exif_orientation(bytes));
  });
}

}  // namespace warpline
