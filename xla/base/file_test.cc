#include "xla/base/file.h"

#include <fcntl.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <unistd.h>

#include <csignal>
#include <filesystem>
#include <string>
#include <thread>

#include "absl/strings/str_cat.h"
#include "gmock/gmock.h"
#include "gtest/gtest.h"
#include "xla/base/limits.h"

namespace kiln {
namespace {

namespace fs = std::filesystem;
using testing::HasSubstr;

class FileTest : public testing::Test {
 protected:
  FileTest() {
    fs::remove_all(folder_);
    fs::create_directories(folder_);
  }

  int64_t FileCount() const { return std::distance(fs::directory_iterator(folder_), {}); }

  // Writes as if the disk had room for 100 bytes a file. Past those, the process gets SIGXFSZ.
  static absl::Status WriteToSmallDisk(absl::Span<const FileContents> files, sighandler_t on_signal) {
    rlimit usual;
    getrlimit(RLIMIT_FSIZE, &usual);
    const rlimit small = {100, usual.rlim_max};
    std::signal(SIGXFSZ, on_signal);
    setrlimit(RLIMIT_FSIZE, &small);
    absl::Status status = WriteFiles(files);
    setrlimit(RLIMIT_FSIZE, &usual);
    return status;
  }

  const fs::path folder_ =
      fs::path(testing::TempDir()) / testing::UnitTest::GetInstance()->current_test_info()->name();
  const std::string path_ = folder_ / "file", other_ = folder_ / "other";
  const absl::Cord large_{CordOf(std::string(1000, 'x'))};
};

TEST_F(FileTest, AFullDiskLeavesOnlyTheOldFiles) {
  ASSERT_TRUE(WriteFile(path_, "old").ok());
  const absl::Status status = WriteToSmallDisk({{path_, absl::Cord("new")}, {other_, large_}}, SIG_IGN);
  EXPECT_THAT(status.message(), HasSubstr("cannot write " + other_));
  EXPECT_EQ(ReadFile(path_).value(), "old");
  EXPECT_EQ(FileCount(), 1);
  EXPECT_EQ(WriteFile("/dev/full", "x").code(), absl::StatusCode::kResourceExhausted);
}

TEST_F(FileTest, AKillDuringAWriteLeavesTheOldFile) {
  ASSERT_TRUE(WriteFile(path_, "old").ok());
  EXPECT_EXIT(WriteToSmallDisk({{path_, large_}}, [](int) { raise(SIGKILL); }).IgnoreError(),
              testing::KilledBySignal(SIGKILL), "");
  EXPECT_EQ(ReadFile(path_).value(), "old");
}

TEST_F(FileTest, WritingKeepsLinksAndPermissions) {
  fs::create_symlink("file", other_);
  ASSERT_TRUE(WriteFile(other_, "old").ok());
  const fs::perms private_file = fs::perms::owner_read | fs::perms::owner_write;
  fs::permissions(path_, private_file);
  ASSERT_TRUE(WriteFile(other_, "new", Flush::kNo).ok());
  EXPECT_TRUE(fs::is_symlink(other_));
  EXPECT_EQ(fs::status(path_).permissions(), private_file);
  EXPECT_EQ(ReadFile(path_).value(), "new");
}

TEST_F(FileTest, ACycleOfLinksIsAnError) {
  fs::create_symlink("file", path_);
  EXPECT_THAT(WriteFile(path_, "x").message(), HasSubstr("symbolic links"));
}

// As after `>> log`, with /dev/stdout as the path.
TEST_F(FileTest, AnOpenDescriptorIsWrittenToAndNotReplaced) {
  ASSERT_TRUE(WriteFile(path_, "first ").ok());
  const int log = open(path_.c_str(), O_WRONLY | O_APPEND);
  fs::create_symlink(absl::StrCat("/proc/self/fd/", log), other_);
  ASSERT_TRUE(WriteFile(other_, "second ").ok());
  ASSERT_TRUE(WriteFile(absl::StrCat("/dev/fd/", log), "third").ok());
  close(log);
  EXPECT_EQ(ReadFile(path_).value(), "first second third");
}

TEST_F(FileTest, APipeIsWrittenAndReadUpToTheLimit) {
  ASSERT_EQ(mkfifo(path_.c_str(), 0600), 0);
  for (const int64_t limit : {4, 5}) {
    const std::jthread writer([&] { EXPECT_TRUE(WriteFile(path_, "bytes").ok()); });
    const absl::StatusOr<SharedBytes> bytes = MapFile(path_, limit);
    EXPECT_EQ(bytes.ok() ? bytes->view : "refused", limit == 5 ? "bytes" : "refused");
  }
  EXPECT_TRUE(fs::is_fifo(path_));
}

TEST_F(FileTest, WhatIsTooLargeIsRefusedUnread) {
  ASSERT_TRUE(WriteFile(path_, "bytes").ok());
  EXPECT_THAT(ReadFile(path_, 4).status().message(), HasSubstr("larger than the limit of 4 bytes"));
  EXPECT_THAT(ReadFile("/dev/zero").status().message(), HasSubstr("it is a device"));
  EXPECT_EQ(ReadFile("/dev/null").value(), "");
  fs::resize_file(path_, kMaxFileBytes + 1);  // It takes no room.
  EXPECT_EQ(ReadFile(path_).status().code(), absl::StatusCode::kResourceExhausted);
  EXPECT_EQ(MapFile(path_).status().code(), absl::StatusCode::kResourceExhausted);
  fs::remove(path_);
}

}  // namespace
}  // namespace kiln
