#include "xla/base/shape.h"

#include "gtest/gtest.h"

namespace kiln {
namespace {

TEST(ShapeTest, RankCountsDimensions) { EXPECT_EQ((Shape{ElementType::kF32, {2, 3}}).rank(), 2); }

}  // namespace
}  // namespace kiln
