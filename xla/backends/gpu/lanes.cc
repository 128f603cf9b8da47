#include "xla/backends/gpu/lanes.h"

#include "xla/codegen/vectors.h"

namespace kiln::gpu {

LlvmValues ToWords(llvm::IRBuilder<>& builder, const LlvmValues& values) {
  LlvmValues words;
  for (llvm::Value* value : values) {
    MapParts(builder, value, nullptr, [&](llvm::Value* part, llvm::Value*) {
      const unsigned width = part->getType()->getScalarSizeInBits();
      llvm::Value* const bits = builder.CreateBitCast(part, builder.getIntNTy(width));
      words.push_back(builder.CreateZExtOrTrunc(bits, builder.getInt32Ty()));
      if (width > 32) {
        words.push_back(builder.CreateTrunc(builder.CreateLShr(bits, 32), builder.getInt32Ty()));
      }
      return part;
    });
  }
  return words;
}

LlvmValues FromWords(llvm::IRBuilder<>& builder, const LlvmValues& words, const LlvmValues& like) {
  LlvmValues values;
  auto next = words.begin();
  for (llvm::Value* model : like) {
    values.push_back(MapParts(builder, model, nullptr, [&](llvm::Value* part, llvm::Value*) {
      llvm::IntegerType* const type = builder.getIntNTy(part->getType()->getScalarSizeInBits());
      llvm::Value* bits = builder.CreateZExtOrTrunc(*next++, type);
      if (type->getBitWidth() > 32) {
        bits = builder.CreateOr(bits, builder.CreateShl(builder.CreateZExt(*next++, type), 32));
      }
      return builder.CreateBitCast(bits, part->getType());
    }));
  }
  return values;
}

LlvmValues ValuesOfLane(Dialect& dialect, llvm::IRBuilder<>& builder, const LlvmValues& values,
                        llvm::Value* lane) {
  LlvmValues words = ToWords(builder, values);
  for (llvm::Value*& word : words) word = dialect.Shuffle(word, lane);
  return FromWords(builder, words, values);
}

}  // namespace kiln::gpu
