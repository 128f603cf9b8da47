#include "xla/tools/array_files.h"

#include "absl/strings/str_cat.h"
#include "gmock/gmock.h"
#include "gtest/gtest.h"
#include "xla/base/file.h"
#include "xla/tools/npy.h"
#include "xla/tools/zip.h"

namespace kiln::tools {
namespace {

using enum ElementType;
using testing::HasSubstr;

std::string TemporaryPath(const std::string& name) { return testing::TempDir() + name; }

TEST(ArrayFilesTest, EveryTypeRoundTrips) {
  std::vector<Shape> shapes = {{kToken}, {kF32}, {kF32, {0, 3}}};
  for (int i = 0; i < static_cast<int>(kToken); ++i) shapes.push_back({static_cast<ElementType>(i), {2, 9}});
  const std::vector<Literal> arrays = RandomArguments(shapes, 1);
  const std::string path = TemporaryPath("all.npz");
  ASSERT_TRUE(WriteResults(path, arrays).ok());
  EXPECT_TRUE(ReadArguments({path}, shapes).value() == arrays);
}

TEST(ArrayFilesTest, RandomArgumentsFollowTheirSeed) {
  const Shape shape{kF32, {100}};
  EXPECT_TRUE(RandomArguments({shape}, 1) == RandomArguments({shape}, 1));
  EXPECT_FALSE(RandomArguments({shape}, 1) == RandomArguments({shape}, 2));
  const std::vector<Literal> arrays = RandomArguments({shape, shape.WithType(kS2)}, 1);
  for (int64_t i = 0; i < 100; ++i) {
    EXPECT_LE(std::abs(arrays[0].GetDouble(i)), 1);
    EXPECT_GE(arrays[1].GetInteger(i), 0);
  }
}

TEST(ArrayFilesTest, ConvertsWithinAKindOfType) {
  const auto read = [](const Literal& array, ElementType type) {
    const std::string path = TemporaryPath("one.npy");
    EXPECT_TRUE(WriteResults(path, {array}).ok());
    return ReadArguments({path}, {Shape{type}});
  };
  EXPECT_TRUE(read(Literal::Scalar(kF64, 0.1), kBF16)->front() == Literal::Scalar(kBF16, 0.1));
  EXPECT_TRUE(read(Literal::Scalar(kS64, 255), kU8)->front() == Literal::Scalar(kU8, 255));
  EXPECT_THAT(read(Literal::Scalar(kS64, 256), kU8).status().message(),
              HasSubstr("element 0 is out of range"));
  EXPECT_THAT(read(Literal::Scalar(kS64, -1), kU64).status().message(),
              HasSubstr("element 0 is out of range"));
  EXPECT_THAT(read(Literal::Scalar(kF32, 1), kS32).status().message(),
              HasSubstr("one.npy, for parameter 0 of shape s32[]: the array is f32[]"));
  EXPECT_THAT(read(Literal::Scalar(kBF16, 1), kF16).status().message(),
              HasSubstr("cannot read NumPy type '<V2' as f16"));
}

TEST(ArrayFilesTest, ReadsHeadersAsNumPyDoes) {
  const auto read = [](std::string header, char version = 1) {
    const char preamble[] = {version, 0, static_cast<char>(header.size()), 0};
    const auto array = ReadNpy("\x93NUMPY" + std::string(preamble, 4) + header + "\1\2\3\4", kF32);
    return array.ok() ? absl::StrCat(array->shape(), " ", array->GetBits(1))
                      : std::string(array.status().message());
  };
  EXPECT_EQ(read("{'descr': '<u2', 'fortran_order': False, 'shape': (2,), }"), "u16[2] 1027");
  EXPECT_EQ(read(R"({"shape":(2L,1L),"fortran_order":True,"descr":">u2"})"), "u16[2,1] 772");
  EXPECT_THAT(read("{'descr': '|u1', 'shape': (2, 2)}"), HasSubstr("must have the keys"));
  EXPECT_THAT(read("{'descr': '|u1', 'fortran_order': 1, 'shape': (2, 2)}"), HasSubstr("expected 'False'"));
  EXPECT_THAT(read("{'descr': [('x', '<f4')], 'fortran_order': False, 'shape': ()}"),
              HasSubstr("named fields"));
  EXPECT_THAT(read("{}", 4), HasSubstr("version 4"));
}

TEST(ArrayFilesTest, DamageIsAnErrorOrHarmless) {
  const std::string npy = WriteNpy(RandomArguments({Shape{kF32, {2, 3}}}, 0).front());
  const std::vector<ZipMember> members = {{"a.npy", npy}};
  const std::string zip = WriteZip(members);
  for (size_t size = 0; size < npy.size(); ++size) {
    EXPECT_FALSE(ReadNpy(npy.substr(0, size), kF32).ok()) << size;
  }
  for (size_t i = 0; i < zip.size(); ++i) {
    EXPECT_FALSE(ReadZip(zip.substr(0, i)).ok()) << i;
    std::string damaged = zip;
    damaged[i] ^= 0x48;
    if (const auto read = ReadZip(damaged); read.ok())
      EXPECT_EQ(read->at(0).Unpack().value_or(npy), npy) << i;
  }
}

}  // namespace
}  // namespace kiln::tools
