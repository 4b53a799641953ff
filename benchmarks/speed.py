"""Time every feature through every interface, beside the nnU-Net baseline. Run it on an idle machine.

python benchmarks/speed.py [--work DIR] [--heads DATASET] [--label-python PYTHON] [--nnunet-python PYTHON]
                           [--only PART,...] [--scans NAME,...]

MONAI Label and nnunetv2 need environments of their own, and are left out unless their Python is named.
"""

from pathlib import Path

import fire

import features
import segmenting
import store
import training
from inputs import GRIDS, Bench
from mastiseg.core.options import require_known

PARTS = {
    part.__name__: part
    for part in (
        *(segmenting.baselines, segmenting.targets, segmenting.stages, segmenting.interfaces, segmenting.options),
        *(features.formats, features.jobs, features.measures, features.cohorts, store.adding),
        *(training.steps, training.runs),
    )
}


def main(
    work: str = "output/benchmarks",
    heads: str = "",
    label_python: str = "",
    nnunet_python: str = "",
    only: tuple | str = tuple(PARTS),
    scans: tuple | str = tuple(GRIDS),
) -> None:
    parts, names = ([given] if isinstance(given, str) else list(given) for given in (only, scans))
    require_known(parts, PARTS, what="part")
    require_known(names, GRIDS, what="scan")
    real = sorted(Path(heads).resolve().glob("imagesTs/*")) if heads else []
    bench = Bench(Path(work).resolve(), names, real, label_python, nnunet_python)
    for part in parts:
        PARTS[part](bench)


if __name__ == "__main__":
    fire.Fire(main)
