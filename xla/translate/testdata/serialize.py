"""Writes StableHLO text as a portable artifact: serialize.py INPUT VERSION OUTPUT."""

import sys
from pathlib import Path

from jaxlib.mlir.dialects import stablehlo

source, version, output = sys.argv[1:]
Path(output).write_bytes(stablehlo.serialize_portable_artifact_str(Path(source).read_text(), version))
