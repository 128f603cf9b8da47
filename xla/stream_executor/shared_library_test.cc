#include "xla/stream_executor/shared_library.h"

#include "gmock/gmock.h"
#include "gtest/gtest.h"

namespace kiln {
namespace {

using testing::HasSubstr;

TEST(SharedLibraryTest, OpensTheFirstThatExists) {
  const absl::StatusOr<SharedLibrary> library = SharedLibrary::Open({"libkiln_absent.so.2", "libm.so.6"});
  ASSERT_TRUE(library.ok()) << library.status();
  double (*cube_root)(double);
  ASSERT_TRUE(library->Bind("cbrt", cube_root).ok());
  EXPECT_EQ(cube_root(8), 2);
  EXPECT_THAT(library->Bind("absent", cube_root).message(), HasSubstr("libm.so.6 has no function absent"));
}

TEST(SharedLibraryTest, NamesAllThatItTried) {
  EXPECT_THAT(SharedLibrary::Open({"libkiln_absent.so.2", "libkiln_absent.so.1"}).status().message(),
              testing::AllOf(HasSubstr("libkiln_absent.so.2"), HasSubstr("libkiln_absent.so.1")));
}

}  // namespace
}  // namespace kiln
