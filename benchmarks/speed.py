"""Time every feature through every interface, beside the nnU-Net baseline. Run it on an idle machine.

python benchmarks/speed.py [--work DIR] [--data DATA] [--label-python PYTHON] [--nnunet-python PYTHON]
                           [--only PART,...] [--scans NAME,...] [--forms .nii,.nii.gz,dicom]

MONAI Label and nnunetv2 need environments of their own, and are left out unless their Python is named.
"""

from pathlib import Path

import fire

import features
import segmenting
import store
import training
from inputs import FORMS, GRIDS, Bench
from mastiseg.core.options import require_known

_REAL = ("heads/imagesTs/*", "cbct/dental_surgery.nii.gz")
PARTS = {
    part.__name__: part
    for part in (
        *(segmenting.baselines, segmenting.targets, segmenting.stages, segmenting.interfaces, segmenting.options),
        *(features.formats, features.jobs, features.measures, features.cohorts, store.adding),
        *(segmenting.without_onednn, training.steps, training.runs),
    )
}


def main(
    work: str = "output/benchmarks",
    data: str = "",
    label_python: str = "",
    nnunet_python: str = "",
    only: tuple | str = tuple(PARTS),
    scans: tuple | str = tuple(GRIDS),
    forms: tuple | str = FORMS,
) -> None:
    parts, names, kinds = (
        given.split(",") if isinstance(given, str) else list(given) for given in (only, scans, forms)
    )
    require_known(parts, PARTS, what="part")
    require_known(names, GRIDS, what="scan")
    require_known(kinds, FORMS, what="form")
    real = [path for pattern in _REAL for path in sorted(Path(data).resolve().glob(pattern))] if data else []
    bench = Bench(Path(work).resolve(), names, kinds, real, label_python, nnunet_python)
    for part in parts:
        PARTS[part](bench)


if __name__ == "__main__":
    fire.Fire(main)
