"""Kits: a planned run as a folder that needs only Python and torch. docs/guides/offline-cluster.md is their manual.

packing/ writes a kit on the host. running/ is what runs on the other machine, the *target*. It may import only those
parts of compilewatch that need nothing but the wheels in `packing.wheels.ALWAYS_PACKED`.
"""
