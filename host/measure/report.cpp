#include "host/measure/report.h"

#include <fmt/format.h>

#include "host/compare/image_metrics.h"
#include "host/io/array_files.h"
#include "host/io/files.h"
#include "host/measure/provenance.h"
#include "host/measure/report_page.h"
#include "host/measure/results.h"

namespace warpline {
namespace {

namespace fs = std::filesystem;

// Past this, the remaining pictures of sweeps stay in their folders: browsers refuse much longer pages.
constexpr size_t max_picture_letters = size_t{128} << 20;

std::string data_url(std::string_view png) {
  constexpr std::string_view digits = "ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789+/";
  std::string url = "data:image/png;base64,";
  for (size_t at = 0; at < png.size(); at += 3) {
    const size_t count = std::min<size_t>(3, png.size() - at);
    u32 bits = 0;
    for (size_t i = 0; i < count; ++i) bits |= u32{static_cast<u8>(png[at + i])} << (16 - 8 * i);
    for (size_t i = 0; i < 4; ++i) url += i <= count ? digits[bits >> (18 - 6 * i) & 63] : '=';
  }
  return url;
}

class Report {
 public:
  explicit Report(fs::path scratch_folder) : scratch_folder_(std::move(scratch_folder)) {}

  Json sections = Json::array(), pictures = Json::array();

  void add(const fs::path& input) {
    const fs::path path = fs::is_directory(input) ? input / "sweep.json" : input;
    if (format_of(path) != "json") {
      add_picture(path);
    } else if (read_lenient_json(path).contains("nodes")) {
      const Pipeline pipeline = load_pipeline(path);
      const Json context{{"about", pipeline.about},
                         {"graph", outline_of(pipeline.graph, names_of(pipeline.graph.nodes))}};
      sections.push_back({{"file", input.string()}, {"context", context}});
    } else {
      const Json results = read_results(path);
      Json section{{"file", input.string()}, {"context", results["context"]}};
      naming_file(path, [&] {
        results.contains("points") ? add_sweep(results, path.parent_path(), section) : add_cases(results, section);
      });
      sections.push_back(std::move(section));
    }
  }

 private:
  static void add_cases(const Json& results, Json& section) {
    section["cases"] = Json::array();
    for (const CaseResult& one : cases_of(results)) {
      Json row{{"name", one.name}, {"seconds", one.seconds}, {"spread", one.spread}, {"stages", one.stages}};
      row.update(one.counters);
      section["cases"].push_back(one.error.empty() ? row : Json{{"name", one.name}, {"error", one.error}});
    }
  }

  void add_sweep(const Json& results, const fs::path& folder, Json& section) {
    section.update({{"axes", results.at("axes")}, {"points", results["points"]}, {"images", Json::object()}});
    for (const Json& point : results["points"]) {
      for (const char* key : {"reference", "picture"}) {
        // A results file may come from anyone, so it names only PNG files in its own folder.
        const std::string name = fs::path(point.value(key, "")).filename();
        if (!fs::is_regular_file(fs::symlink_status(folder / name)) || section["images"].contains(name)) continue;
        if (picture_letters_ > max_picture_letters) return;
        const std::string png = read_file(folder / name);
        if (!png.starts_with("\x89PNG")) continue;
        const std::string url = data_url(png);
        picture_letters_ += url.size();
        section["images"][name] = url;
      }
    }
  }

  std::string encode(const Array& image) const {
    StagedFiles never_committed;
    const fs::path file = never_committed.stage(scratch_folder_ / "picture.png");
    write_png(image, file);
    return data_url(read_file(file));
  }

  void add_picture(const fs::path& path) {
    const Array image = load_picture(path);
    Json picture{{"name", path.string()}, {"url", encode(image)}};
    if (pictures.empty()) {
      reference_ = image;
    } else if (image.size == reference_.size) {
      const ImageDifference difference = naming_file(path, [&] { return compare_images(reference_, image); });
      picture.update({{"psnr", difference.psnr}, {"difference", encode(as_heat_map(difference.map))}});
      if (difference.ssim) picture["ssim"] = *difference.ssim;
      if (difference.flip) picture["flip"] = *difference.flip;
    }
    pictures.push_back(std::move(picture));
  }

  fs::path scratch_folder_;
  Array reference_;
  size_t picture_letters_ = 0;
};

}  // namespace

std::string make_report(const std::string& title, const std::vector<fs::path>& inputs, const fs::path& scratch_folder) {
  Report report(scratch_folder);
  for (const fs::path& input : inputs) report.add(input);
  std::string page(report_page_start);
  // With no "<" in the data, nothing in it can end its element. The script makes only text nodes of it.
  for (const char letter : to_text({{"title", title}, {"sections", report.sections}, {"pictures", report.pictures}})) {
    letter == '<' ? page += "\\u003c" : page += letter;
  }
  return page.append(report_page_end);
}

}  // namespace warpline
