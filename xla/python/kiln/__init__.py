"""Kiln, an ahead-of-time compiler for JAX programs.

There is nothing to import. Set JAX_PLATFORMS=kiln, or kiln,cpu to have stock XLA too.
"""
