// A user's source file, and what can be known of it without a compiler: its parameters, and the functions that it has.
#pragma once

#include <map>

#include "pipelines/ports.h"

namespace warpline {

using SourceFiles = std::map<std::filesystem::path, std::string>;

// Adds the files that `text` includes in quotes, and theirs in turn. Each is looked for beside the file that names it,
// and then in `root`. Those that are in neither place are left to the compiler.
void add_included(std::string_view text, const std::filesystem::path& folder, const std::filesystem::path& root,
                  SourceFiles& files);

class UserSource {
 public:
  // Of `struct Params`.
  struct Member {
    std::string type, name, about;
    Numbers preset;  // empty if it has none
    bool required = true;
    Range range;
    size_t offset = 0, components = 1;
  };

  // Throws with the file and line of a member that cannot be a parameter.
  explicit UserSource(std::filesystem::path path);

  const std::filesystem::path& path() const { return path_; }
  const SourceFiles& included() const { return included_; }
  const std::vector<Member>& members() const { return members_; }
  // Whether it defines or calls a function of this name.
  bool calls(const std::string& function) const;
  // The file between the prelude and the adapters.
  std::string wrapped() const;

 private:
  bool defines(const std::string& type) const;
  void read_params(const std::filesystem::path& file, const std::string& text);

  std::filesystem::path path_;
  std::string text_, code_;  // the second has the included files too, and no comments
  SourceFiles included_;
  std::vector<Member> members_;
};

}  // namespace warpline
