/* jaxlib has an LLVM and a Protobuf of its own, which must never meet Kiln's. */
{
  global:
    GetPjrtApi;
    KilnPython*;
  local:
    *;
};
