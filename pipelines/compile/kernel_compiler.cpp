#include "pipelines/compile/kernel_compiler.h"

#include <cxxabi.h>
#include <fmt/format.h>
#include <zlib.h>

#include <mutex>

#include "kernels/simt/compiler.h"
#include "pipelines/compile/user_source.h"

namespace warpline {
namespace {

namespace fs = std::filesystem;

fs::path cache_folder() {
  for (const auto& [variable, below] :
       {std::pair{"WARPLINE_CACHE", ""}, {"XDG_CACHE_HOME", "warpline"}, {"HOME", ".cache/warpline"}}) {
    const char* value = std::getenv(variable);  // NOLINT(concurrency-mt-unsafe): nothing sets them.
    if (value != nullptr && value[0] != '\0') return fs::absolute(fs::path(value) / below);
  }
  throw std::runtime_error("set WARPLINE_CACHE to a folder for compiled kernels");
}

// Removes the kernels that have gone unused for longest, until the rest are few enough. Other files are left alone.
void trim(const fs::path& folder) {
  constexpr std::uintmax_t most_bytes = 256 << 20;
  constexpr size_t name_letters = 24;
  std::error_code gone;  // Another process may be trimming too.
  std::multimap<fs::file_time_type, fs::path, std::greater<>> newest_first;
  for (const fs::directory_entry& file : fs::directory_iterator(folder, gone)) {
    const std::string name = file.path().filename();
    if (name.find_first_not_of("0123456789abcdef") != name_letters) continue;
    if (name.substr(name_letters) != ".cubin" && name.substr(name_letters) != ".so") continue;
    newest_first.emplace(file.last_write_time(gone), file.path());
  }
  std::uintmax_t bytes = 0;
  for (const auto& [time, file] : newest_first) {
    const std::uintmax_t size = fs::file_size(file, gone);
    bytes += gone ? 0 : size;
    if (bytes > most_bytes) fs::remove(file, gone);
  }
}

// It is renamed into place when whole, so processes that share the cache never see part of a file.
void compile_into(const simt::Compiler& compiler, const simt::Compiler::Unit& unit, const fs::path& binary) {
  std::error_code ignored;
  fs::create_directories(binary.parent_path(), ignored);
  std::string folder = binary.parent_path() / "compiling-XXXXXX";
  if (mkdtemp(folder.data()) == nullptr) {
    throw std::system_error(
        errno, std::generic_category(),
        fmt::format("cannot write to {} (WARPLINE_CACHE names another folder)", binary.parent_path().string()));
  }
  const std::shared_ptr<void> clean_up(nullptr, [&](void*) { fs::remove_all(folder, ignored); });
  compiler.compile(unit, fs::path(folder) / "binary");
  trim(binary.parent_path());
  fs::rename(fs::path(folder) / "binary", binary);
}

std::string type_name(std::type_index type) {
  const std::unique_ptr<char, decltype(&std::free)> name(abi::__cxa_demangle(type.name(), nullptr, nullptr, nullptr),
                                                         std::free);
  return name.get();
}

}  // namespace

void KernelCompiler::use(const std::string& headers, const std::shared_ptr<const UserSource>& user) {
  if (headers != headers_ || user != user_) entries_.clear();
  headers_ = headers;
  user_ = user;
}

const simt::Entry& KernelCompiler::compile(simt::Device& device, std::type_index kernel, size_t bytes) const {
  const fs::path root = simt::library_file().parent_path().parent_path() / "include/warpline";
  const fs::path folder = user_ ? fs::absolute(user_->path()).parent_path() : root;
  const simt::Compiler::Unit unit{fmt::format("{}#include \"kernels/simt/entry_points.h\"\n{}using CompiledKernel = "
                                              "{};\nstatic_assert(sizeof(CompiledKernel) == {});\n",
                                              headers_, user_ ? user_->wrapped() : "", type_name(kernel), bytes),
                                  root, folder};
  const auto compiler = device.is_gpu()
                            ? simt::cuda_compiler(std::stoi(device.name().substr(device.name().find(':') + 1)))
                            : simt::cpu_compiler();
  SourceFiles files;
  add_included(unit.text + "#include \"kernels/simt/nvrtc_std.h\"", folder, root, files);
  std::string key = compiler->identity() + unit.text;
  for (const auto& [file, text] : files) key += fmt::format("\n{}\n{}", file.string(), text);
  const std::string name = fmt::format("{:016x}{:08x}", std::hash<std::string>{}(key),
                                       crc32_z(0, reinterpret_cast<const Bytef*>(key.data()), key.size()));

  static std::mutex mutex;
  static std::map<std::string, simt::Entry> loaded;
  const std::scoped_lock lock(mutex);
  if (const auto found = loaded.find(name); found != loaded.end()) return found->second;
  const fs::path binary = cache_folder() / (name + (device.is_gpu() ? ".cubin" : ".so"));
  if (!fs::exists(binary)) {
    const std::string subject = user_ ? user_->path().string() : "a kernel for this tile shape";
    fmt::print(stderr, "compiling {}\n", subject);
    try {
      compile_into(*compiler, unit, binary);
    } catch (const std::runtime_error& error) {
      throw std::runtime_error(fmt::format("cannot compile {}:\n{}", subject, error.what()));
    }
  }
  std::error_code read_only;
  fs::last_write_time(binary, fs::file_time_type::clock::now(), read_only);
  return loaded[name] = compiler->load(binary);
}

}  // namespace warpline
