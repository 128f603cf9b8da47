// The emulator must be able to fail: each of these kernels has a fault that a real GPU might let pass.
#include <numeric>
#include <vector>

#include "gmock/gmock.h"
#include "gtest/gtest.h"
#include "llvm/IR/Module.h"
#include "xla/backends/gpu/warp_code.h"
#include "xla/base/status.h"
#include "xla/codegen/machine_code.h"
#include "xla/runtime/emulator/grid.h"

namespace kiln::gpu {
namespace {

using testing::HasSubstr;

constexpr int kThreads = 128;
constexpr int64_t kBytes = 4 * kThreads;
constexpr ElementType kF32 = ElementType::kF32;

// A block's view of one global array and one shared array, of a float per thread.
struct Arrays {
  WarpCode& code;
  llvm::Value *global = code.dialect().Argument(0), *shared = code.dialect().SharedArray(0, kBytes);

  llvm::Value* At(llvm::Value* array, Expr position) const { return code.Advance(array, position, 4); }
  void Move(llvm::Value* from, Expr source, llvm::Value* to) const {
    code.Store(kF32, At(to, code.thread()), code.Load(kF32, At(from, source)));
  }
  Expr mirror() const { return kThreads - 1 - code.thread(); }
};

class EmulatorTest : public testing::TestWithParam<const char*> {
 protected:
  absl::Status Run(absl::FunctionRef<void(const Arrays&)> emit) {
    const Architecture architecture = *Architecture::Named(GetParam());
    const Target target = *architecture.CodeTarget();
    llvm::LLVMContext context;
    llvm::Module module("test", context);
    llvm::IRBuilder<> builder(context);
    const auto dialect =
        Dialect::Create(architecture, {"kernel", kThreads, {{kBytes, false}}}, module, builder);
    WarpCode code(builder, *dialect, target.element_features, architecture.warp_size);
    emit({code});
    dialect->Finish();
    KILN_ASSIGN_OR_RETURN(const auto loaded,
                          EmulatedModule::Load(*EmitMachineCode(module, target, CodeForm::kObject)));
    std::iota(data_.begin(), data_.end(), 0.0F);
    return loaded->Find("kernel")->Run(1, kThreads, kBytes, {data_.data()});
  }

  std::vector<float> data_ = std::vector<float>(kThreads);
};

TEST_P(EmulatorTest, ABarrierOrdersSharedMemory) {
  ASSERT_EQ(Run([](const Arrays& arrays) {
              arrays.Move(arrays.global, arrays.code.thread(), arrays.shared);
              arrays.code.dialect().Barrier();
              arrays.Move(arrays.shared, arrays.mirror(), arrays.global);
            }),
            absl::OkStatus());
  for (int i = 0; i < kThreads; ++i) EXPECT_EQ(data_[i], kThreads - 1 - i);
}

TEST_P(EmulatorTest, CatchesAMissingBarrier) {
  const absl::Status status = Run([](const Arrays& arrays) {
    arrays.Move(arrays.global, arrays.code.thread(), arrays.shared);
    arrays.Move(arrays.shared, arrays.mirror(), arrays.global);
  });
  EXPECT_THAT(status.message(), HasSubstr("a barrier is missing"));
}

TEST_P(EmulatorTest, CatchesABarrierThatSomeThreadsSkip) {
  const absl::Status status = Run([](const Arrays& arrays) {
    arrays.code.If(arrays.code.thread() < 64, [&] { arrays.code.dialect().Barrier(); });
  });
  EXPECT_THAT(status.message(), HasSubstr("thread 0 waits at a barrier, but thread 64 has finished"));
}

TEST_P(EmulatorTest, CatchesAccessesOutOfBounds) {
  EXPECT_THAT(Run([](const Arrays& arrays) {
                arrays.Move(arrays.global, arrays.code.thread() + 1, arrays.shared);
              }).message(),
              HasSubstr("thread 127 makes an out-of-bounds access of 4 bytes at offset 512 of argument 0"));
  EXPECT_THAT(Run([](const Arrays& arrays) {
                arrays.Move(arrays.shared, arrays.code.thread() - 1, arrays.global);
              }).message(),
              HasSubstr("thread 0 makes an out-of-bounds access of 4 bytes at offset -4 of a shared array"));
}

TEST_P(EmulatorTest, CatchesAMisalignedVector) {
  const absl::Status status = Run([](const Arrays& arrays) {
    arrays.code.LoadFactors(arrays.At(arrays.global, arrays.code.thread() & 3), 4, kF32, kF32);
  });
  EXPECT_THAT(status.message(), HasSubstr("a misaligned access of 16 bytes"));
}

TEST_P(EmulatorTest, ACopyArrivesOnlyWhenItIsAwaited) {
  for (const bool awaits : {true, false}) {
    ASSERT_EQ(Run([&](const Arrays& arrays) {
                const Expr thread = arrays.code.thread();
                arrays.code.dialect().StartCopy(arrays.At(arrays.global, thread),
                                                arrays.At(arrays.shared, thread), 4, (thread != 0).value());
                if (awaits) arrays.code.dialect().AwaitCopies();
                arrays.code.dialect().Barrier();
                arrays.Move(arrays.shared, arrays.mirror(), arrays.global);
              }),
              absl::OkStatus());
    EXPECT_THAT(data_[0], testing::NanSensitiveFloatEq(awaits ? kThreads - 1 : NAN));
  }
}

INSTANTIATE_TEST_SUITE_P(Warps, EmulatorTest, testing::Values("emulator", "emulator64"));

}  // namespace
}  // namespace kiln::gpu
