#include "xla/codegen/llvm_passes.h"

#include <algorithm>
#include <string_view>

#include "llvm/Pass.h"
#include "llvm/Transforms/Scalar.h"

namespace kiln {
namespace {

// By the names that `llc -debug-pass=Structure` prints. A list of what to drop stays correct when LLVM
// changes.
constexpr std::string_view kDroppedPasses[] = {
    // For what Kiln never emits: exceptions, garbage collection, debug information, hardening,
    // instrumentation,
    // wide integers, C library calls, thread-local storage and AMX registers.
    "Expand large div/rem",
    "Expand fp",
    "Lower AMX intrinsics",
    "Lower AMX type for load/store",
    "Merge contiguous icmps into a memcmp",
    "Expand memcmp() to load/stores",
    "Lower Garbage Collection Instructions",
    "Shadow Stack GC Lowering",
    "Replace intrinsics with calls to vector library",
    "Partially inline calls to library functions",
    "Instrument function entry/exit with calls to e.g. mcount() (post inlining)",
    "Expand indirectbr instructions",
    "Exception handling preparation",
    "ObjC ARC contraction",
    "Prepare callbr",
    "Safe Stack instrumentation pass",
    "Local Dynamic TLS Access Clean-up",
    "X86 PIC Global Base Reg Initialization",
    "X86 Suppress APX features for relocation",
    "X86 speculative load hardening",
    "X86 DynAlloca Expander",
    "Tile Register Pre-configure",
    "Tile Register Configure",
    "X86 Lower Tile Copy",
    "Register Allocation Pass Scoring",
    "X86 Load Value Injection (LVI) Load Hardening",
    "X86 Load Value Injection (LVI) Ret-Hardening",
    "Remove Redundant DEBUG_VALUE analysis",
    "Fixup Statepoint Caller Saved",
    "Insert KCFI indirect call checks",
    "Analyze Machine Code For Garbage Collection",
    "Insert fentry calls",
    "Insert XRay ops",
    "Implement the 'patchable-function' attribute",
    "X86 Indirect Branch Tracking",
    "X86 Atom pad short functions",
    "X86 Discriminate Memory Operands",
    "X86 Insert Cache Prefetches",
    "X86 insert wait instruction",
    "Contiguously Lay Out Funclets",
    "Remove Loads Into Fake Uses",
    "StackMap Liveness Analysis",
    "Live DEBUG_VALUE analysis",
    "Machine Sanitizer Binary Metadata",
    "Stack Frame Layout Analysis",
    "X86 Speculative Execution Side Effect Suppression",
    "X86 Indirect Thunks",
    "X86 Return Thunks",
    "Check CFA info and insert CFI instructions if needed",
    "Pseudo Probe Inserter",
    "Unpack machine instruction bundles",

    // Optimisations of scalar and branching code, which gain vector loops nothing.
    "Canonicalize Freeze Instructions in Loops",
    "Loop Strength Reduction",
    "Constant Hoisting",
    "X86 Partial Reduction",
    "X86 Domain Reassignment Pass",
    "Early Tail Duplication",
    "Optimize machine instruction PHIs",
    "Local Stack Slot Allocation",
    "Early If-Conversion",
    "Machine InstCombiner",
    "X86 cmov Conversion",
    "Machine code sinking",
    "X86 LEA Optimize",
    "X86 Optimize Call Frame",
    "X86 Avoid Store Forwarding Blocks",
    "Detect Dead Lanes",
    "Rename Disconnected Subregister Components",
    "Machine Loop Invariant Code Motion",  // The one after register allocation.
    "PostRA Machine Sink",
    "Shrink Wrapping analysis",
    "Machine Late Instructions Cleanup Pass",
    "Control Flow Optimizer",
    "Tail Duplication",
    "X86 Byte/Word Instruction Fixup",
    "X86 LEA Fixup",

    // Processors reorder instructions themselves.
    "Live Range Shrink",
    "Machine Instruction Scheduler",
    "Post RA top-down list latency scheduler",
};

}  // namespace

void LeanPassManager::add(llvm::Pass* pass) {
  if (std::ranges::count(kDroppedPasses, std::string_view(pass->getPassName())) > 0) {
    delete pass;
  } else {
    PassManager::add(pass);
  }
}

void AddSmallLoopPasses(llvm::legacy::PassManagerBase& passes) {
  // An array can live in registers only if its indices are constants, so short loops are unrolled, and only
  // in full.
  constexpr int kLargestUnrolledSize = 150;
  passes.add(llvm::createCFGSimplificationPass());
  passes.add(llvm::createLoopUnrollPass(/*OptLevel=*/2, /*OnlyWhenForced=*/false, /*ForgetAllSCEV=*/false,
                                        kLargestUnrolledSize, /*Count=*/-1, /*AllowPartial=*/0, /*Runtime=*/0,
                                        /*UpperBound=*/0, /*AllowPeeling=*/0));
  passes.add(llvm::createCFGSimplificationPass());
  passes.add(llvm::createSROAPass(/*PreserveCFG=*/false));
  passes.add(llvm::createEarlyCSEPass(/*UseMemorySSA=*/true));
  passes.add(llvm::createLICMPass());
}

}  // namespace kiln
