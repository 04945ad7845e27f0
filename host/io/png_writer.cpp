// PNG, for speed: every row as its difference from the one above, through the deflate of ISA-L.
#include <isa-l/crc.h>
#include <isa-l/igzip_lib.h>

#include <array>

#include "host/io/array_files.h"

namespace warpline {
namespace {

std::string big_endian(size_t word) {
  return {static_cast<char>(word >> 24), static_cast<char>(word >> 16), static_cast<char>(word >> 8),
          static_cast<char>(word)};
}

void append_chunk(std::string& file, std::string_view type, std::string_view data) {
  u32 checksum = 0;
  for (const std::string_view part : {type, data}) {
    checksum = crc32_gzip_refl(checksum, reinterpret_cast<const u8*>(part.data()), part.size());
  }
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

class ImageData {
 public:
  explicit ImageData(std::string& file) : file_(file) {
    isal_deflate_init(stream_.get());
    stream_->gzip_flag = IGZIP_ZLIB;
    stream_->level = 1;
    stream_->level_buf = work_.get();
    stream_->level_buf_size = ISAL_DEF_LVL1_DEFAULT;
  }

  void add(std::span<u8> bytes, bool last) {
    stream_->next_in = bytes.data();
    stream_->avail_in = bytes.size();
    stream_->end_of_stream = last ? 1 : 0;
    do {
      std::array<char, 1 << 16> packed;
      stream_->next_out = reinterpret_cast<u8*>(packed.data());
      stream_->avail_out = packed.size();
      if (isal_deflate(stream_.get()) != COMP_OK) throw std::runtime_error("it cannot be compressed");
      const size_t made = packed.size() - stream_->avail_out;
      if (made != 0) append_chunk(file_, "IDAT", {packed.data(), made});
    } while (last ? stream_->internal_state.state != ZSTATE_END : stream_->avail_in != 0);
  }

 private:
  std::string& file_;
  std::unique_ptr<isal_zstream> stream_ = std::make_unique<isal_zstream>();
  std::unique_ptr<u8[]> work_ = std::make_unique<u8[]>(ISAL_DEF_LVL1_DEFAULT);
};

}  // namespace

void write_png(const Array& array, const std::filesystem::path& path) {
  const size_t height = size_t{array.size.y} * array.size.z, row_bytes = size_t{4} * array.size.x;
  if (height == 0 || row_bytes == 0 || height > 0x7FFFFFFF) throw std::runtime_error("a PNG cannot have this size");
  const bool is_encoded = array.element == Element::u32 && array.meaning == Meaning::color;
  const std::vector<u8> shown = is_encoded ? std::vector<u8>{} : to_display(array);
  const u8* pixels = is_encoded ? array.data<u8>() : shown.data();

  std::string file = "\x89PNG\r\n\x1A\n";
  const std::string eight_bit_rgba{8, 6, 0, 0, 0};
  append_chunk(file, "IHDR", big_endian(array.size.x) + big_endian(height) + eight_bit_rgba);
  ImageData data(file);
  // A strip stays in the cache.
  const size_t strip_rows = divide_up<size_t>(256 << 10, row_bytes);
  std::vector<u8> strip(strip_rows * (row_bytes + 1));
  const std::vector<u8> black(row_bytes);
  for (size_t y = 0; y < height; ++y) {
    constexpr u8 filter_up = 2;
    const size_t start = y % strip_rows * (row_bytes + 1), end = start + row_bytes + 1;
    strip[start] = filter_up;
    subtract(pixels + y * row_bytes, y == 0 ? black.data() : pixels + (y - 1) * row_bytes, row_bytes,
             &strip[start + 1]);
    if (end == strip.size() || y + 1 == height) data.add(std::span(strip).first(end), y + 1 == height);
  }
  append_chunk(file, "IEND", {});
  write_bytes(path, {file});
}

}  // namespace warpline
