"""Knowing a scan again: by its voxels, or without reading them by its files."""

import hashlib
import os
from pathlib import Path

import numpy as np
from isal import isal_zlib

from ...core.scan import Scan
from ...io.read.names import has_suffix

SHORT_FINGERPRINT = 16
"""The length of the fingerprints in records of format 1, with which today's begin."""

_SAMPLE_STEP = 1009


def scan_fingerprint(scan: Scan) -> str:
    """Checksums of a scan as stored, then a hash of a sample, since 32 bits clash in large cohorts."""
    facts = np.array([*scan.grid.shape, *scan.grid.affine.ravel(), scan.slope, scan.intercept])
    voxels = np.asfortranarray(scan.voxels).T
    checksums = "".join(f"{isal_zlib.crc32(part.data):08x}" for part in (voxels.view(np.uint8), facts))
    return checksums + hashlib.sha256(voxels.ravel()[::_SAMPLE_STEP].tobytes()).hexdigest()[:16]


def same_scan(fingerprint: str, recorded: str) -> bool:
    return fingerprint.startswith(recorded)


def stamp_of(path: Path) -> str:
    """Changes when any file at a path is moved or written to, and costs no reading."""
    path = path.resolve()
    walked = (Path(root, name) for root, _, names in os.walk(path) for name in names)
    files = sorted(walked) if path.is_dir() else [path]
    if has_suffix(path, (".mhd", ".nhdr")) and path.exists():
        files = sorted(file for file in path.parent.iterdir() if file.name.startswith(path.stem) and file.is_file())
    stats = ((str(file), file.stat()) for file in files if file.exists())
    facts = [(name, stat.st_size, stat.st_mtime_ns, stat.st_ctime_ns) for name, stat in stats]
    return hashlib.sha256(repr(facts).encode()).hexdigest()[:16]
