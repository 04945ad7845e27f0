// How far one image is from another: PSNR, SSIM and FLIP.
#pragma once

#include <filesystem>
#include <optional>

#include "pipelines/array.h"

namespace warpline {

struct ImageDifference {
  double psnr = 0;             // in decibels; infinite for equal images
  double largest = 0;          // of any one value, alpha too
  std::optional<double> ssim;  // none for an image under 11 pixels a side
  std::optional<double> flip;  // the mean; none unless the images are colour
  bool flip_is_hdr = false;
  Array map;  // for each pixel its FLIP, or else its largest difference as a share of the range
};

// Both are on the host. They are linear colour if the reference's meaning says so, and otherwise plain numbers.
ImageDifference compare_images(const Array& reference, const Array& test);

// From black at 0 to light yellow at 1, as linear colour.
Array as_heat_map(const Array& shares);

// On the host. Its meaning is colour unless it is one or two channels of a .npy or EXR file.
Array load_picture(const std::filesystem::path& path);

}  // namespace warpline
