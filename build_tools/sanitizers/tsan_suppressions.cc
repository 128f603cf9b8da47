// Abseil's library, which is not instrumented, counts the references to a status. TSan sees the last owner
// free it, but not the atomic operations that order this after the others' reads.
// NOLINTNEXTLINE(bugprone-reserved-identifier, readability-identifier-naming)
extern "C" const char* __tsan_default_suppressions() {
  return "race:StatusRep::Unref\n"
         "race:^Unref$\n";
}
