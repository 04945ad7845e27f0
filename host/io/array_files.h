// Arrays to and from files. Here an array's memory is on the host. Several views are stacked in a picture.
#pragma once

#include <filesystem>

#include "host/io/npy.h"
#include "pipelines/array.h"

namespace warpline {

void write_npy(const Array& array, const std::filesystem::path& path);
void write_png(const Array& array, const std::filesystem::path& path);
void write_exr(const Array& array, const std::filesystem::path& path);
void write_labelled_json(const Array& array, const std::filesystem::path& path);

using ArrayWriter = void (*)(const Array&, const std::filesystem::path&);
// One of the above, by the file's extension. Throws if there is none.
ArrayWriter writer_for(const std::filesystem::path& path);

// The same values, where the writers can read them.
Array on_host(Array array, simt::Device& device);
Npy as_npy(const Array& array);
// An image becomes float32. A list keeps its type.
Array read_npy(std::string_view bytes);

// Throws if any of it cannot be written.
void write_bytes(const std::filesystem::path& path, const std::vector<std::string_view>& parts);
// So that a wrong name fails before the frame is made.
void require_folder_of(const std::filesystem::path& path);

// A parameter's names, one for each of an input's edges.
std::vector<std::string> split_at_bars(std::string_view text);

}  // namespace warpline
