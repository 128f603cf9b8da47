/* A process may have an LLVM and a Protobuf of its own, as jaxlib does, which must never meet Kiln's. */
{
  global:
    GetPjrtApi;
    Kiln*;
  local:
    *;
};
