// PNG, for speed: every row as its difference from the one above, through libdeflate at its quickest.
#include <libdeflate.h>

#include "host/io/array_files.h"

namespace warpline {
namespace {

std::string big_endian(size_t word) {
  return {static_cast<char>(word >> 24), static_cast<char>(word >> 16), static_cast<char>(word >> 8),
          static_cast<char>(word)};
}

void append_chunk(std::string& file, std::string_view type, std::string_view data) {
  const u32 checksum = libdeflate_crc32(libdeflate_crc32(0, type.data(), type.size()), data.data(), data.size());
  file.append(big_endian(data.size())).append(type).append(data).append(big_endian(checksum));
}

// Sixteen bytes at a time.
void subtract(const u8* row, const u8* above, size_t bytes, u8* out) {
  using Bytes = u8 __attribute__((vector_size(16), aligned(1), may_alias));
  size_t i = 0;
  for (; i + sizeof(Bytes) <= bytes; i += sizeof(Bytes)) {
    *reinterpret_cast<Bytes*>(out + i) =
        *reinterpret_cast<const Bytes*>(row + i) - *reinterpret_cast<const Bytes*>(above + i);
  }
  for (; i < bytes; ++i) out[i] = row[i] - above[i];
}

}  // namespace

void write_png(const Array& array, const std::filesystem::path& path) {
  const size_t height = size_t{array.size.y} * array.size.z, row_bytes = size_t{4} * array.size.x;
  if (height == 0 || row_bytes == 0 || height > 0x7FFFFFFF) throw std::runtime_error("a PNG cannot have this size");
  const bool is_encoded = array.element == Element::u32 && array.meaning == Meaning::color;
  const std::vector<u8> shown = is_encoded ? std::vector<u8>{} : to_display(array);
  const u8* pixels = is_encoded ? array.data<u8>() : shown.data();

  const size_t bytes = height * (row_bytes + 1);
  const auto filtered = std::make_unique_for_overwrite<u8[]>(bytes);
  const std::vector<u8> black(row_bytes);
  for (size_t y = 0; y < height; ++y) {
    constexpr u8 filter_up = 2;
    u8* out = &filtered[y * (row_bytes + 1)];
    *out = filter_up;
    subtract(pixels + y * row_bytes, y == 0 ? black.data() : pixels + (y - 1) * row_bytes, row_bytes, out + 1);
  }

  const std::unique_ptr<libdeflate_compressor, decltype(&libdeflate_free_compressor)> compressor(
      libdeflate_alloc_compressor(1), libdeflate_free_compressor);
  if (!compressor) throw std::bad_alloc();
  const size_t room = libdeflate_zlib_compress_bound(compressor.get(), bytes);
  const auto packed = std::make_unique_for_overwrite<char[]>(room);
  const std::string_view stream(packed.get(),
                                libdeflate_zlib_compress(compressor.get(), filtered.get(), bytes, packed.get(), room));

  std::string file = "\x89PNG\r\n\x1A\n";
  const std::string eight_bit_rgba{8, 6, 0, 0, 0};
  append_chunk(file, "IHDR", big_endian(array.size.x) + big_endian(height) + eight_bit_rgba);
  constexpr size_t largest_chunk = 1 << 24;
  for (size_t at = 0; at < stream.size(); at += largest_chunk)
    append_chunk(file, "IDAT", stream.substr(at, largest_chunk));
  append_chunk(file, "IEND", {});
  write_bytes(path, {file});
}

}  // namespace warpline
