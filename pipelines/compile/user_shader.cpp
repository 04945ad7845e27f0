#include "pipelines/compile/user_shader.h"

#include <fmt/format.h>

namespace warpline {

void UserShader::describe(Ports& pass, std::string about, Need need) {
  Ports::Param& param = pass.add("shader", "file", std::move(about), {}, [this](const Setting& given) {
    if (!source_) source_ = std::make_shared<const UserSource>(given.as_path());
    if (source_->path() != given.as_path()) throw std::invalid_argument("another shader needs a new graph");
  });
  param.need = need;
  param.describe_more = [this](Ports& more) {
    if (!source_) return;
    for (const auto& [file, text] : source_->included()) more.included_files.push_back(file);
    for (const UserSource::Member& member : source_->members()) declare(more, member);
  };
}

void UserShader::declare(Ports& pass, const UserSource::Member& member) {
  const auto assign = [this, &member](const Setting& given) {
    if (member.type == "bool") {
      store(member, {given.as_bool() ? 1.0 : 0.0});
      return;
    }
    const Numbers numbers = member.components == 1 ? Numbers{given.as_number(member.range, member.type == "int")}
                                                   : given.as_numbers({&member.components, 1});
    for (const double number : numbers) Setting(number).as_number(member.range, false);
    store(member, numbers);
  };
  Ports::Param* own = find_named(pass.params, member.name);
  if (own != nullptr && member.name == "time" && member.type == "float") {
    own->assign = [assign, first = own->assign](const Setting& given) {
      first(given);
      assign(given);
    };
    return;
  }
  if (own != nullptr || find_named(pass.inputs, member.name) != nullptr || member.name == "pass" ||
      member.name == "pipeline") {
    throw std::runtime_error(fmt::format("{}: the pass has a key '{}' already; rename that member of Params",
                                         source_->path().string(), member.name));
  }
  const Need need = member.required ? Need::required : Need::optional;
  if (member.type == "Image") {
    pass.input(member.name, images_.emplace_back(ImageInput{&member, {}}).input, member.about, need);
    return;
  }
  store(member, member.preset);
  Setting preset;
  if (!member.required) preset = member.components > 1 ? Setting(member.preset) : Setting(member.preset[0]);
  if (!member.required && member.type == "bool") preset = member.preset[0] != 0;
  const std::map<std::string, std::string> scalars{{"float", "number"}, {"int", "integer"}, {"bool", "true|false"}};
  const std::string type =
      member.components > 1 ? fmt::format("{} numbers", member.components) : scalars.at(member.type);
  Ports::Param& param = pass.add(member.name, type, member.about, preset, assign);
  param.need = need;
  param.range = member.range;
}

void UserShader::store(const UserSource::Member& member, const Numbers& numbers) {
  u8* at = values_.bytes + member.offset;
  const auto put = [&](auto value) { at = std::ranges::copy(bit_cast<std::array<u8, sizeof value>>(value), at).out; };
  for (const double number : numbers) {
    if (member.type == "bool") {
      put(number != 0);
    } else if (member.type == "int") {
      put(static_cast<i32>(clamped(number, -0x1p31, 0x1p31 - 1)));
    } else {
      put(static_cast<float>(number));
    }
  }
}

void UserShader::require(const std::string& function) const {
  if (source_ && !calls(function)) {
    throw std::invalid_argument(fmt::format("{} has no {}", source_->path().string(), function));
  }
}

void UserShader::refuse(const std::vector<std::string>& functions, std::string_view reason) const {
  for (const std::string& function : functions) {
    if (calls(function)) {
      throw std::invalid_argument(fmt::format("{} has {}, but {}", source_->path().string(), function, reason));
    }
  }
}

const Array* UserShader::first_image() const {
  for (const ImageInput& image : images_) {
    if (image.input) return &*image.input;
  }
  return nullptr;
}

user::Values UserShader::values(u32 view, u32 views) const {
  user::Values values = values_;
  for (const auto& [member, input] : images_) {
    if (!input || input->count() == 0) continue;
    if (!input->is_image() || input->channels > 4 || input->element == Element::i64) {
      throw std::runtime_error(fmt::format("'{}' must be an image of 1 to 4 channels", member->name));
    }
    if (input->size.z != 1 && input->size.z != views) {
      throw std::runtime_error(fmt::format("'{}' has {} views, not {}", member->name, input->size.z, views));
    }
    const user::Image image{input->data<std::byte>() + input->bytes() / input->size.z * (view % input->size.z),
                            ivec2(input->size), input->channels, input->element != Element::f32 ? 1U : 0U};
    std::memcpy(values.bytes + member->offset, &image, sizeof image);
  }
  return values;
}

}  // namespace warpline
