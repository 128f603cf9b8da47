{
  global: cu[A-Z]*; hip[A-Z]*; KilnTestDriver*;
  local: *;
};
