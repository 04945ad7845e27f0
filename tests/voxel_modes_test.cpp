// Each mode against its definition, on every path.
#include "tests/voxel_reference.h"

namespace warpline::test {
namespace {

WL_TEST_SUITE(VoxelModes);

void expect_on_every_path(const std::shared_ptr<simt::Device>& device, const Points& points, const char* mode,
                          const Volume& expected) {
  for (Arguments arguments :
       {Arguments{{"path", "direct"}}, Arguments{{"path", "tiles"}}, Arguments{{"sparse", true}}}) {
    SCOPED_TRACE(arguments.begin()->second.setting.shown());
    arguments["mode"] = mode;
    EXPECT_TRUE(same(Voxelized(device, points, expected.size, arguments).volume().cells, expected.cells)) << mode;
  }
}

// Sets the voxels for which `test(heights of the crossings along the axis, height of the centre)` holds.
template <class Test>
Volume by_crossings(const Points& points, ivec3 size, int axis, const Test& test) {
  std::map<std::pair<i32, i32>, std::vector<double>> lines;
  return Volume::where(size, [&](ivec3 at) {
    const auto [line, is_new] = lines.try_emplace({at[(axis + 1) % 3], at[(axis + 2) % 3]});
    if (is_new) line->second = crossings_along(points, at, axis);
    return test(line->second, at[axis] + 0.5);
  });
}

Volume by_parity(const Points& points, ivec3 size) {
  return by_crossings(points, size, 2, [](const std::vector<double>& heights, double centre) {
    return std::ranges::count_if(heights, [&](double height) { return height <= centre; }) % 2 != 0;
  });
}

TEST_P(VoxelModes, ConservativeEqualsTheSeparatingAxisTest) {
  for (u32 seed = 0; seed < scaled(24U, 4U); ++seed) {
    const ivec3 size = std::array{ivec3(70, 41, 37), ivec3(32, 64, 32), ivec3(9, 40, 100), ivec3(50, 50, 1)}[seed % 4];
    const Points points = random_triangles(seed, size.z == 1 ? 100 : 600, size);
    expect_on_every_path(device, points, "conservative", touched_by(points, size));
  }
}

TEST_P(VoxelModes, Specks) {
  const ivec3 size(64, 60, 70);
  for (const double reach : {0.5, 1.0, 1.5}) {
    Random random(7);
    Points points;
    for (u32 i = 0; i < 2000; ++i) {
      const dvec3 middle = glm::round((random.point(0.51) + 0.5) * dvec3(size) * 4.0) / 4.0;
      const double parts = i % 2 == 0 ? 4 : 256;
      for (int corner = 0; corner < 3; ++corner) {
        points.push_back(middle + glm::round(random.point(reach) * parts) / parts);
      }
    }
    expect_on_every_path(device, points, "conservative", touched_by(points, size));
  }
}

// Setup draws most of these by their vertices alone.
TEST_P(VoxelModes, TrianglesSmallerThanVoxels) {
  for (const double radius : {7.0, 12.0}) {
    const Points ball = lumpy_ball(1, dvec3(8), radius, 40);
    expect_on_every_path(device, ball, "conservative", touched_by(ball, ivec3(16)));
  }
  // A few in each grid, so that they do not hide one another's faults.
  Random random(1);
  for (u32 round = 0; round < 150; ++round) {
    Points points;
    const double parts = std::array{2, 4, 256}[round % 3];
    for (i32 i = 0; i < 3 * 27; ++i) {
      points.push_back(dvec3(ivec3(i / 3, i / 9, i / 27) % 3 * 3 + 2) + glm::round(random.point(0.95) * parts) / parts);
    }
    ASSERT_TRUE(same(Voxelized(device, points, ivec3(11)).volume().cells, touched_by(points, ivec3(11)).cells));
  }
}

// Among specks, setup has a way of its own for those in 3x3x3 voxels. A short edge makes them look like specks.
TEST_P(VoxelModes, ChipsAmongSpecks) {
  Random random(2);
  for (u32 round = 0; round < 90; ++round) {
    Points points;
    const double parts = std::array{2, 4, 256}[round % 3];
    for (i32 i = 0; i < 27; ++i) {
      const dvec3 low(ivec3(i, i / 3, i / 9) % 3 * 3), first = random.point(1.5);
      for (const dvec3 at : {first, first + random.point(i % 4 == 0 ? 2 : 0.6), random.point(1.5)}) {
        points.push_back(low + glm::floor(glm::clamp(at + 1.5, 0.0, 2.999) * parts) / parts);
      }
    }
    // In the smaller grid, some corners lie on the far faces and beyond.
    const ivec3 size(round % 4 == 0 ? 8 : 9);
    ASSERT_TRUE(same(Voxelized(device, points, size).volume().cells, touched_by(points, size).cells));
  }
}

TEST_P(VoxelModes, SlantedSliversAcrossManyTiles) {
  const ivec3 size(200, 170, 3);
  Random random(5);
  Points points;
  for (u32 i = 0; i < 12; ++i) {
    const dvec3 middle = dvec3(size) / 2.0 + random.point(1), along = random.point(1) * dvec3(size);
    for (const dvec3 at : {middle + along, middle - along, middle + along / 3.0 + random.point(i + 1)}) {
      points.push_back(glm::round(at * 4.0) / 4.0);
    }
  }
  expect_on_every_path(device, points, "conservative", touched_by(points, size));
  expect_on_every_path(device, points, "parity", by_parity(points, size));
}

TEST_P(VoxelModes, TrianglesFarLargerThanTheGrid) {
  const ivec3 size(40, 36, 34);
  Random random(3);
  for (const double reach : {900.0, 8000.0, 3e4, 1e6}) {
    // Through the grid by construction: one edge passes a point in it. Floats hold these corners exactly.
    Points points;
    const double parts = reach > 3e4 ? 1 : 256;
    for (u32 i = 0; i < 4; ++i) {
      const auto offset = [&](double far) { return glm::round(random.point(far) * parts) / parts; };
      const dvec3 inside = dvec3(18) + offset(15), along = offset(reach);
      points.insert(points.end(), {inside + along, inside - along, offset(reach)});
    }
    expect_on_every_path(device, points, "conservative", touched_by(points, size));
    expect_on_every_path(device, points, "parity", by_parity(points, size));
  }
}

TEST_P(VoxelModes, AFineMeshWithSomeLargeTriangles) {
  const ivec3 size(60, 50, 70);
  Scene scene = Scene::of(soup_of(random_triangles(1, 300, size)));
  const auto ball = seal(soup_of(lumpy_ball(1, dvec3(0), 9, 40)));
  Random random(1);
  for (u32 i = 1; i <= 24; ++i) {
    scene.nodes.push_back(
        {.translation = random.point(30) + 30.0, .rotation = glm::normalize(dvec4(random.point(1), 1))});
    scene.instances.push_back({.geometry = ball, .node = i});
  }
  for (const char* mode : {"conservative", "parity"}) {
    const auto by = [&](const char* path) {
      return Voxelized(device, scene, in_unit_voxels(size, {{"path", path}, {"mode", mode}})).volume();
    };
    EXPECT_TRUE(same(by("direct").cells, by("tiles").cells));
  }
}

TEST_P(VoxelModes, ACrowdedTileIsSharedAmongBlocks) {
  const ivec3 size(64);
  Points points = random_triangles(1, 30, size);
  Random random(2);
  for (u32 i = 0; i < scaled(20000U, 1500U); ++i) {
    points.insert(points.end(), 3, glm::round(random.point(15) * 256.0) / 256.0 + 48.0);
  }
  expect_on_every_path(device, points, "conservative", touched_by(points, size));
}

TEST_P(VoxelModes, ParityCountsCrossings) {
  for (u32 seed = 0; seed < scaled(12U, 3U); ++seed) {
    const ivec3 size = std::array{ivec3(45, 37, 70), ivec3(12, 9, 600), ivec3(64, 32, 32)}[seed % 3];
    const Points points = random_triangles(seed, 400, size);
    expect_on_every_path(device, points, "parity", by_parity(points, size));
  }
}

void expect_thin(const std::shared_ptr<simt::Device>& device, Points points, ivec3 size) {
  // On the far faces, the last voxel has a rule of its own.
  for (dvec3& point : points) point = glm::min(point, dvec3(size) - 0.25);
  const auto along = [&](int axis) {
    return by_crossings(points, size, axis, [](const std::vector<double>& heights, double centre) {
      return std::ranges::any_of(heights, [&](double height) { return std::floor(height) == centre - 0.5; });
    });
  };
  const Volume x = along(0), y = along(1), z = along(2);
  expect_on_every_path(device, points, "thin", Volume::where(size, [&](ivec3 at) { return x(at) || y(at) || z(at); }));
}

TEST_P(VoxelModes, ThinIsWhereCentreLinesAreCrossed) {
  const ivec3 size(45, 37, 40);
  expect_thin(device, random_triangles(5, 400, size), size);
}

TEST_P(VoxelModes, ThinOfTrianglesSmallerThanVoxels) { expect_thin(device, lumpy_ball(3, dvec3(5), 4, 40), ivec3(10)); }

TEST_P(VoxelModes, ThinIsSixSeparating) {
  for (u32 seed = 0; seed < scaled(12U, 4U); ++seed) {
    const ivec3 size(44);
    const Points ball = lumpy_ball(seed, dvec3(22), 20, 5 + 14 * (seed % 4));
    const Volume wall = Voxelized(device, ball, size, {{"mode", "thin"}}).volume();
    const Volume touched = touched_by(ball, size), inside = by_parity(ball, size);
    Volume flooded{size};
    for (std::vector<ivec3> front{ivec3(0)}; !front.empty();) {
      const ivec3 at = front.back();
      front.pop_back();
      if (!wall.contains(at) || wall(at) || flooded(at)) continue;
      flooded.cells[flooded.index_of(at)] = 1;
      for (i32 face = 0; face < 6; ++face) front.push_back(at + voxel::Ranks::across(face));
    }
    EXPECT_GT(Volume::where(size, [&](ivec3 at) { return inside(at) && !wall(at); }).count(), 5000);
    EXPECT_EQ(Volume::where(size, [&](ivec3 at) { return flooded(at) && inside(at); }).count(), 0);
    EXPECT_EQ(Volume::where(size, [&](ivec3 at) { return wall(at) && !touched(at); }).count(), 0);
    EXPECT_LT(wall.count(), touched.count() * 4 / 5);
  }
}

TEST_P(VoxelModes, CarveKeepsWhatIsHiddenOnEveryAxis) {
  const ivec3 size(45, 37, 34);
  const Points points = joined(lumpy_ball(1, dvec3(30, 20, 10), 30, 6), random_triangles(2, 200, size));
  const auto along = [&](int axis) {
    return by_crossings(points, size, axis, [](const std::vector<double>& heights, double centre) {
      return !heights.empty() && std::ranges::min(heights) <= centre && std::ranges::max(heights) > centre;
    });
  };
  const Volume x = along(0), y = along(1), z = along(2);
  const Volume expected = Volume::where(size, [&](ivec3 at) { return x(at) && y(at) && z(at); });
  EXPECT_GT(expected.count(), 10000);
  expect_on_every_path(device, points, "carve", expected);
}

// It leaves out centres within the stated error of the threshold, and those on the surface.
void expect_solid(const std::shared_ptr<simt::Device>& device, const Points& points, ivec3 size, u32 every = 1) {
  const Volume found = Voxelized(device, points, size, {{"mode", "solid"}}).volume();
  expect_on_every_path(device, points, "solid", found);
  u32 tried = 0, inside = 0;
  const Volume wrong = Volume::where(size, [&](ivec3 at) {
    if (++tried % every != 0) return false;
    const auto disagrees = [&](double offset) {
      const double number = std::abs(winding_number(points, dvec3(at) + 0.5 + offset * dvec3(1e-7, 1.3e-7, 1.7e-7)));
      return found(at) ? number <= 0.5 : number > 0.501;
    };
    inside += found(at) ? 1 : 0;
    return disagrees(1) && disagrees(-1);
  });
  EXPECT_EQ(wrong.count(), 0);
  EXPECT_GT(inside, 100);
}

TEST_P(VoxelModes, SolidOfOverlapsAndCavities) {
  const Points points = joined(joined(lumpy_ball(0, dvec3(14), 18, 5), lumpy_ball(1, {24, 20, 22}, 15, 5)),
                               turned_over(box_of(dvec3(8), {13.5, 14, 15.2})));
  expect_solid(device, points, {37, 33, 40}, 3);
}

TEST_P(VoxelModes, SolidWithHolesIsTheWindingNumber) {
  for (u32 seed = 0; seed < scaled(4U, 2U); ++seed) {
    const ivec3 size = scaled(ivec3(150, 140, 135), ivec3(70, 40, 66));
    const Points ball = lumpy_ball(seed, dvec3(size) * 0.5, size.x * 0.55, 7);
    Random random(seed);
    Points torn;
    for (auto face = ball.begin(); face != ball.end(); face += 3) {
      if (random.between(0, 9) > 2) torn.insert(torn.end(), face, face + 3);
    }
    expect_solid(device, torn, size, scaled(53U, 7U));
  }
}

TEST_P(VoxelModes, SolidOfOpenShellsWithinEachOther) {
  // Their rims are above one another, so the turns between them pass several thresholds.
  const ivec3 size(40, 36, 300);
  Points bowls;
  for (u32 shell = 0; shell < 4; ++shell) {
    const Points ball = lumpy_ball(2 * shell + 1, dvec3(0), 1, 5);
    for (auto face = ball.begin(); face != ball.end(); face += 3) {
      if (face->z < -0.7) continue;
      std::transform(face, face + 3, std::back_inserter(bowls), [&](dvec3 point) {
        return glm::round((point * (1.1 - 0.2 * shell) + 0.5) * dvec3(size) * 256.0) / 256.0;
      });
    }
  }
  expect_solid(device, bowls, size, scaled(101U, 397U));
}

TEST_P(VoxelModes, SolidOfASoup) {
  // The corners lie on lines of centres, where the curtains' ties must agree with the crossings'.
  Random random(4);
  Points soup;
  for (u32 i = 0; i < 3 * 40; ++i) {
    soup.push_back(glm::round(random.point(16)) + dvec3(12.5, 10.5, 12 + random.between(1, 127) / 256.0));
  }
  expect_solid(device, soup, {24, 20, 24});
}

TEST_P(VoxelModes, SolidOfASieve) {
  // It has so many edges that a small grid sums them in slices. In a long one, most are far below the centres.
  for (const ivec3 size : {ivec3(20, 17, 16), ivec3(9, 8, 270)}) {
    const Points ball = lumpy_ball(1, dvec3(0), 1, 16);
    Points sieve;
    for (size_t i = 0; i < ball.size(); ++i) {
      if (i / 3 % 5 != 0) sieve.push_back(glm::round((ball[i] * 0.6 + 0.5) * dvec3(size) * 256.0) / 256.0);
    }
    expect_solid(device, sieve, size, scaled(1U, size.z > 16 ? 23U : 7U));
  }
}

TEST_P(VoxelModes, SolidOfHundredsOfShells) {
  // A winding number of 256 would be 0 in a byte, and the cavity is empty only if none is lost.
  Points points;
  for (u32 i = 0; i < 256; ++i) {
    const double step = i / 256.0;
    points = joined(joined(points, box_of(dvec3(1.5 + step), dvec3(10.5 - step))),
                    turned_over(box_of(dvec3(3.5 + step), dvec3(8.5 - step))));
  }
  expect_solid(device, points, ivec3(12), 3);
}

TEST_P(VoxelModes, SurfaceAndHollow) {
  const ivec3 size(40, 45, 70);
  const Points ball = lumpy_ball(3, {20, 22, 40}, 33, 6);
  const Volume inside = by_parity(ball, size), surface = touched_by(ball, size);
  const Volume both = Volume::where(size, [&](ivec3 at) { return inside(at) || surface(at); });
  const Volume shell = Volume::where(size, [&](ivec3 at) {
    return both(at) && !std::ranges::all_of(std::array{0, 1, 2, 3, 4, 5},
                                            [&](i32 face) { return both(at + voxel::Ranks::across(face)); });
  });
  for (const bool sparse : {false, true}) {
    Arguments arguments{{"mode", "solid"}, {"surface", true}, {"sparse", sparse}};
    EXPECT_TRUE(same(Voxelized(device, ball, size, arguments).volume().cells, both.cells));
    arguments["hollow"] = true;
    EXPECT_TRUE(same(Voxelized(device, ball, size, arguments).volume().cells, shell.cells));
  }
}

}  // namespace
}  // namespace warpline::test
