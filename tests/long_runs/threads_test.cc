// What all threads share, in a form that ThreadSanitizer can run.
#include <sys/wait.h>
#include <unistd.h>

#include <memory>
#include <string>
#include <thread>
#include <vector>

#include "absl/strings/substitute.h"
#include "gtest/gtest.h"
#include "xla/backends/object_cache.h"
#include "xla/client/compiler.h"
#include "xla/client/program.h"

namespace kiln::client {
namespace {

// Gives every element the value 96 x^2 + `addend`, by way of a threaded product and a donated argument.
std::shared_ptr<Program> Square(int addend) {
  const std::string source = absl::Substitute(R"(
    HloModule square, input_output_alias={ {}: (0, {}, may-alias) }
    ENTRY main {
      x = f32[96,96] parameter(0)
      square = f32[96,96] dot(x, x), lhs_contracting_dims={1}, rhs_contracting_dims={0}
      addend = f32[] constant($0)
      addends = f32[96,96] broadcast(addend), dimensions={}
      ROOT sum = f32[96,96] add(square, addends)
    })",
                                              addend);
  return Program::Load(Compile(source).value()).value();
}

// Returns 96 + `addend`, after a queued run and a copy.
double RunOnOnes(Program& program, Device& device, Device& other) {
  const float one = 1;
  const std::unique_ptr<Buffer> ones =
      Buffer::CopyOf({{ElementType::kF32, {96, 96}}, &one, {0, 0}}, device).value();
  const Execution execution = program.Execute(device, {ones.get()}).value();
  return execution.results[0]->CopyTo(other).value()->ToLiteral().value().GetDouble(96 * 96 - 1);
}

TEST(ThreadsTest, ManyCompileAndRunAtOnce) {
  const std::unique_ptr<Device> devices[] = {Device::Create(0).value(), Device::Create(1).value()};
  const std::shared_ptr<Program> shared = Square(1000);
  std::vector<std::jthread> threads;
  for (int thread = 0; thread < 8; ++thread) {
    threads.emplace_back([&, thread] {
      Device &own = *devices[thread % 2], &other = *devices[1 - thread % 2];
      for (int round = 0; round < 4; ++round) {
        const int addend = thread / 2 + 10 * round;  // Two threads compile each.
        const std::shared_ptr<Program> program = Square(addend);
        for (int run = 0; run < 5; ++run) {
          EXPECT_EQ(RunOnOnes(*program, own, other), 96 + addend);
          EXPECT_EQ(RunOnOnes(*shared, own, other), 1096);
        }
      }
    });
  }
}

#if !__has_feature(thread_sanitizer)  // It cannot start threads in such a child.
TEST(ThreadsTest, AChildForkedAmidRunsCanCompute) {
  const std::unique_ptr<Device> device = Device::Create().value();
  const Artifact artifact = Square(1)->artifact();
  const auto run = [&] { return RunOnOnes(*Program::Load(artifact).value(), *device, *device); };
  run();
  const std::jthread busy([&](const std::stop_token& stop) {
    while (!stop.stop_requested()) EXPECT_EQ(run(), 97);
  });
  for (int round = 0; round < 30; ++round) {
    const pid_t child = fork();
    if (child == 0) {
      alarm(60);
      _exit(run() == 97 ? 0 : 1);
    }
    int status = -1;
    waitpid(child, &status, 0);
    ASSERT_EQ(status, 0);
  }
}
#endif

TEST(ObjectCacheTest, KeepsWhatIsUsedAndLetsTheRestGo) {
  const Target target;
  const std::string object(64 << 10, 'x');
  KeepObject(target, "used", "code");
  for (int i = 0; i < 1000; ++i) {
    KeepObject(target, std::to_string(i), object);
    ASSERT_EQ(FindObject(target, "used"), "code");
  }
  EXPECT_EQ(FindObject(target, "999"), object);
  EXPECT_EQ(FindObject(target, "700"), std::nullopt);  // 19 MB ago.
}

}  // namespace
}  // namespace kiln::client
