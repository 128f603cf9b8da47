"""The namespace of JAX's plugins, which stays open to all of them.

FFI targets wait in a queue until a backend starts. JAX starts plugins in no fixed order, and its own GPU
plugin drops the queue once it has read it. JAX imports this package before any plugin, so this is where Kiln
can keep a reference to the queues, for `kiln._custom_calls`.
"""

import pkgutil
import sys

__path__ = pkgutil.extend_path(__path__, __name__)

kiln_queues = {
    (table, vendor): getattr(sys.modules.get("jaxlib.xla_client"), table, {}).setdefault(vendor, [])
    for table in ("_custom_callback", "_custom_type_id")
    for vendor in ("CUDA", "ROCM")
}
