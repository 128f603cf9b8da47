#!/bin/bash
# check.sh COMPILER SOURCE VARIABLE ROOT: compiles SOURCE against the toolkit that VARIABLE names, or else ROOT.
exec "$1" -std=c++20 -fsyntax-only -w -I. -isystem "${!3:-$4}/include" "$2"
