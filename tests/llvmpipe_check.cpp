// Compares ids with Mesa's llvmpipe, which also snaps to 8 sub-pixel bits. A program of its own, as it needs EGL.
#define GL_GLEXT_PROTOTYPES
#include <EGL/egl.h>
#include <EGL/eglext.h>
#include <GL/glcorearb.h>

#include <algorithm>
#include <glm/gtc/matrix_transform.hpp>
#include <glm/gtc/type_ptr.hpp>

#include "host/io/camera_file.h"
#include "host/io/mesh_files.h"
#include "pipelines/scene/shapes.h"
#include "tests/support.h"

namespace warpline::test {
namespace {

constexpr ivec2 size(1280, 720);

class Llvmpipe : public testing::Test {
 protected:
  static void SetUpTestSuite() {
    setenv("LIBGL_ALWAYS_SOFTWARE", "1", 1);
    EGLDisplay display = eglGetPlatformDisplay(EGL_PLATFORM_SURFACELESS_MESA, EGL_DEFAULT_DISPLAY, nullptr);
    ASSERT_TRUE(eglInitialize(display, nullptr, nullptr));
    eglBindAPI(EGL_OPENGL_API);
    const std::array<EGLint, 5> version{EGL_CONTEXT_MAJOR_VERSION, 4, EGL_CONTEXT_MINOR_VERSION, 5, EGL_NONE};
    ASSERT_TRUE(eglMakeCurrent(display, EGL_NO_SURFACE, EGL_NO_SURFACE,
                               eglCreateContext(display, EGL_NO_CONFIG_KHR, EGL_NO_CONTEXT, version.data())));
    ASSERT_TRUE(std::string_view(reinterpret_cast<const char*>(glGetString(GL_RENDERER))).starts_with("llvmpipe"));

    const GLuint program = glCreateProgram();
    const auto attach = [&](GLenum stage, const char* source) {
      const GLuint shader = glCreateShader(stage);
      glShaderSource(shader, 1, &source, nullptr);
      glCompileShader(shader);
      glAttachShader(program, shader);
    };
    attach(GL_VERTEX_SHADER, R"(#version 450
        layout(location = 0) uniform mat4 transform; layout(location = 0) in vec3 position; flat out int id;
        void main() { gl_Position = transform * vec4(position, 1); id = gl_VertexID / 3; })");
    attach(GL_FRAGMENT_SHADER, "#version 450\nflat in int id; out int result; void main() { result = id; }");
    glLinkProgram(program);
    glUseProgram(program);

    GLuint framebuffer = 0, vertices = 0, buffer = 0;
    glCreateFramebuffers(1, &framebuffer);
    glBindFramebuffer(GL_FRAMEBUFFER, framebuffer);
    for (const auto& [format, attachment] :
         {std::pair{GL_R32I, GL_COLOR_ATTACHMENT0}, {GL_DEPTH_COMPONENT32F, GL_DEPTH_ATTACHMENT}}) {
      GLuint target = 0;
      glCreateRenderbuffers(1, &target);
      glNamedRenderbufferStorage(target, format, size.x, size.y);
      glFramebufferRenderbuffer(GL_FRAMEBUFFER, attachment, GL_RENDERBUFFER, target);
    }
    glCreateVertexArrays(1, &vertices);
    glBindVertexArray(vertices);
    glCreateBuffers(1, &buffer);
    glBindBuffer(GL_ARRAY_BUFFER, buffer);
    glVertexAttribPointer(0, 3, GL_FLOAT, GL_FALSE, 0, nullptr);
    glEnableVertexAttribArray(0);
    glViewport(0, 0, size.x, size.y);
    glClipControl(GL_LOWER_LEFT, GL_ZERO_TO_ONE);
    glEnable(GL_DEPTH_TEST);
    glDepthFunc(GL_GREATER);
  }

  // Upside down and with reversed depth, so that row 0 is the top and precision is as good as ours.
  static std::vector<i32> ids_from_opengl(const Scene& scene, const Camera& camera) {
    std::vector<vec3> soup;
    for (const Instance& instance : scene.instances) {
      const Geometry& geometry = *instance.geometry;
      for (const u32 index : geometry.indices) soup.emplace_back(dvec3(geometry.positions[index]) + geometry.origin);
    }
    const auto& lens = std::get<Perspective>(camera.lens);
    const mat4 transform(
        glm::scale(dmat4(1), {1, -1, 1}) *
        glm::perspectiveRH_ZO(glm::radians(lens.fov_degrees), 16.0 / 9, lens.range.far, lens.range.near) *
        camera.view_from_world);
    glUniformMatrix4fv(0, 1, GL_FALSE, glm::value_ptr(transform));
    glBufferData(GL_ARRAY_BUFFER, static_cast<GLsizeiptr>(soup.size() * sizeof(vec3)), soup.data(), GL_STATIC_DRAW);
    const std::array<GLint, 4> none{-1};
    const float far = 0;
    glClearBufferiv(GL_COLOR, 0, none.data());
    glClearBufferfv(GL_DEPTH, 0, &far);
    glDrawArrays(GL_TRIANGLES, 0, static_cast<GLsizei>(soup.size()));
    std::vector<i32> ids(static_cast<size_t>(size.x) * size.y);
    glReadPixels(0, 0, size.x, size.y, GL_RED_INTEGER, GL_INT, ids.data());
    EXPECT_EQ(glGetError(), GL_NO_ERROR);
    return ids;
  }

  // A few differ: the two round their transforms differently, so now and then a vertex snaps to the next subpixel.
  static void expect_agreement(const Scene& scene, const Cameras& cameras, double most_different) {
    const std::vector<i32> theirs = ids_from_opengl(scene, cameras.views[0]);
    const std::vector<i32> ours =
        Rendered(simt::open_cpu(), {scene, cameras, size}, {"ids"}, {{"alpha_masks", false}}).ids();
    double covered = 0, different = 0;
    for (size_t i = 0; i < ours.size(); ++i) {
      covered += static_cast<double>(theirs[i] >= 0);
      different += static_cast<double>(ours[i] != theirs[i]);
    }
    std::cout << different << " of " << covered << " covered pixels differ\n";
    ASSERT_GT(covered, 50000);
    EXPECT_LE(different / covered, most_different);
  }
};

TEST_F(Llvmpipe, AgreesOnAKnot) {
  expect_agreement(Scene::of(make_knot(12)), perspective_camera({0.3, 0.5, 2.5}, dvec3(0), 45), 1e-4);
}

TEST_F(Llvmpipe, AgreesOnRealMeshes) {
  if (outside_data().empty()) GTEST_SKIP() << "needs WARPLINE_DATA";
  for (const std::string_view file : {"bunny.ply", "armadillo.ply", "dragon.ply.gz", "sponza.glb"}) {
    const Scene scene = load_scene(outside_data() / "scenes" / file);
    // Sponza has coplanar faces, between which rounding alone decides.
    expect_agreement(scene, load_cameras(outside_data() / "scenes/cameras.json", &scene),
                     file == "sponza.glb" ? 2e-3 : 2e-4);
  }
}

}  // namespace
}  // namespace warpline::test
