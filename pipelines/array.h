// The data on most edges: one or more images on the device, or a list of numbers.
#pragma once

#include <string>

#include "kernels/simt/stream.h"

namespace warpline {

enum class Element : u8 { f32, i32, i64, u32 };

// Decides how the values are shown in a picture.
enum class Meaning : u8 { color, ids, distance, count, direction, plain };

struct Array {
  static constexpr std::string_view type_name = "array";
  Element element = Element::f32;
  Meaning meaning = Meaning::plain;
  uvec3 size{0};  // width, height, views
  u32 channels = 1;
  std::shared_ptr<void> memory;
  std::vector<std::string> labels;  // if set, this is a list with one value for each
  std::vector<size_t> dimensions;   // if set, this is its shape, and it is no image

  bool is_image() const { return labels.empty() && dimensions.empty(); }
  size_t count() const { return size_t{size.x} * size.y * size.z * channels; }
  size_t bytes() const { return count() * (element == Element::i64 ? 8 : 4); }

  // As NumPy sees it: (views, height, width, channels), without a single view or channel.
  std::vector<size_t> shape() const {
    if (!labels.empty()) return {labels.size()};
    if (!dimensions.empty()) return dimensions;
    std::vector<size_t> shape{size.y, size.x};
    if (size.z > 1) shape.insert(shape.begin(), size.z);
    if (channels > 1) shape.push_back(channels);
    return shape;
  }

  template <class T>
  T* data() const {
    return static_cast<T*>(memory.get());
  }

  template <class T>
  std::vector<T> download(simt::Device& device) const {
    return device.download(simt::Buffer<T>(memory, bytes() / sizeof(T)));
  }

  // Of the shape (length) or (length, channels), without memory.
  static Array list(Element element, size_t length, u32 channels = 1) {
    Array array{.element = element, .size = {length, 1, 1}, .channels = channels, .dimensions = {length}};
    if (channels > 1) array.dimensions.push_back(channels);
    return array;
  }

  static Array allocate(simt::Stream& stream, Element element, Meaning meaning, uvec3 size, u32 channels = 1) {
    return allocate(stream, {.element = element, .meaning = meaning, .size = size, .channels = channels});
  }

  static Array allocate(simt::Stream& stream, Array array, simt::Backing backing = simt::Backing::compressible) {
    array.memory = stream.allocate<std::byte>(array.bytes(), backing).memory();
    return array;
  }
};

}  // namespace warpline
