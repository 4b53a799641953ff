"""The commands for training and validating models."""

import json
import logging
from pathlib import Path
from typing import Any

from ...core.errors import SettingError
from ...core.files import CONFIGS
from ...core.options import Options, require_known
from .loading import loading

logger = logging.getLogger("mastiseg")


def train(dataset: str | None = None, *, output: str | None = None, recipe: str = "default", **settings: Any) -> None:
    """Train a model, or fine-tune the shipped one. Run it again to resume.

    Usage: mastiseg train [DATASET] [--output DIR] [--recipe NAME] [--SETTING VALUE]...

    DATASET is a Decathlon or nnU-Net folder, a datalist, or a results folder with accepted or corrected cases.
    Without one, this is a short trial.
    The recipes are default, reference, unet_pair, finder and landmarks. The usual settings are:

      --finetune [PATH]  start from the shipped weights, or from those of a run
      --hold-out CASES   cases to validate on, separated by commas, or a share such as 0.2
      --muscles NAME     all, or masseter
      --epochs N         how many times 250 steps
      --clip-hu auto     take the range of intensities from your labels
      --simulations N    how many simulated CBCTs to make of each case
      --unlabelled PATH  scans without labels, to learn from as well when fine-tuning
    """
    recipes = {path.stem.removeprefix("train_"): [path.name] for path in CONFIGS.glob("train_*.json")}
    require_known([recipe], ["default", *recipes], what="recipe")
    start = Path(str(settings.get("finetune")))
    if dataset is None and (
        start.suffix == ".json"
        or (start / "imagesTr").is_dir()
        or (start / "dataset.json").is_file()
        or any(start.glob("*/record.json"))
    ):
        raise SettingError(f"--finetune took {start} for its weights; put the dataset first")
    _run(["train.json", *recipes.get(recipe, []), "multi_gpu_train.json"], dataset, output, settings)


def evaluate(dataset: str, *, output: str | None = None, **settings: Any) -> None:
    """Segment a dataset's test cases and score them against their labels.

    Usage: mastiseg evaluate DATASET [--output DIR] [--weights PATH] [--section training] [--augment NAME]
    """
    _run(["evaluate.json"], dataset, output, settings)


def _run(configs: list[str], dataset: str | None, output: str | None, settings: dict[str, Any]) -> None:
    top_level = (key.replace("::", "#").partition("#")[0] for key in settings)
    require_known(top_level, json.loads((CONFIGS / configs[0]).read_bytes()))
    with loading():
        from ..bundle.workflow import run_config

    # Resolved, a path cannot start with the $, @ or % that a config would act on.
    paths = {key: str(Path(path).resolve()) for key, path in (("dataset_dir", dataset), ("output_dir", output)) if path}
    logging.getLogger("ignite").addHandler(logging.NullHandler())  # Or it prints each error before we do.
    run_config(configs, paths | settings)


def compare(predictions: str, references: str, *, output: str) -> None:
    """Score masks against reference masks, whichever tool made them.

    Usage: mastiseg compare PREDICTIONS REFERENCES --output DIR

    Each is a folder of masks, which are paired by name, or one mask.
    """
    with loading():
        from ...analyses.evaluate.compare import compare_folders

    compare_folders(predictions, references, output)
    logger.info("The results are in %s", Path(output, "metrics.csv"))


def study(study: str, *, output: str, overwrite: bool = False) -> None:
    """Write the statistics of a validation study of several methods, observers and doses.

    Usage: mastiseg study STUDY.json --output DIR [--overwrite]

    The study file names folders of masks: {"reference": "labels", "methods": {"mastiseg": "output"}}.
    See docs/validation.md for observers, doses and patients.
    """
    with loading():
        from ...analyses.study.study_files import run_study

    run_study(study, output, overwrite=overwrite)
    logger.info("The results are in %s", Path(output, "study.html"))


def atlas(
    *scans: str,
    output: str,
    atlases: str | None = None,
    best: int = 8,
    formats: str = "nifti",
    muscles: str | None = None,
    report: bool = True,
    overwrite: bool = False,
) -> None:
    """Outline the muscles by multi-atlas registration, as a rival method.

    Usage: mastiseg atlas SCAN... --output DIR [options]

      --atlases DATASET  labelled scans, as for training; by default the average head
      --best N           how many of them are registered deformably (8)

    --formats, --muscles, --no-report and --overwrite are as for mastiseg segment.
    """
    options = Options(formats=formats, report=report, overwrite=overwrite)
    with loading():
        from ...analyses.atlas.multi_atlas import Atlas
        from ...pipeline.cohort.run import require_all_ok, segment_cohort

    require_all_ok(segment_cohort(scans, output, Atlas(atlases, best=best, muscles=muscles), options, shared=True))
    logger.info("The results are in %s", output)


def pair(ct: str, cbct: str, labels: str, *, output: str, patient: str | None = None) -> None:
    """Carry a CT's labels onto the same patient's CBCT, and add both to a training set.

    Usage: mastiseg pair CT CBCT LABELS --output DATASET [--patient NAME]
    """
    if patient is not None and (not patient or patient != Path(patient).name or patient.startswith(".")):
        raise SettingError(f"--patient must be usable as a file name, not {patient!r}")
    with loading():
        from ...analyses.pair.pair_dataset import write_pair
        from ...io.read.names import case_name

    patient = patient or case_name(Path(ct))
    pairing = write_pair(Path(ct), Path(cbct), Path(labels), Path(output), patient)
    shifts = ", ".join(f"{side} ramus off by {mm:.1f} mm" for side, mm in pairing.ramus_shift_mm.items())
    logger.info(
        "Correlation %.2f; %s. See %s", pairing.fit.correlation, shifts, Path(output, "pairs", f"{patient}.png")
    )


def simulate(
    ct: str, labels: str, *, output: str, seed: int = 0, voxel_mm: float = 0.3, field: str = "160x130"
) -> None:
    """Make a simulated dental CBCT, with its labels, from a labelled CT.

    Usage: mastiseg simulate CT LABELS --output DIR [--seed 0] [--voxel-mm 0.3] [--field 160x130]

    The field is the diameter and height in mm. The seed draws the machine and the pose.
    """
    sizes = [int(size) if size.isdigit() else 0 for size in field.lower().split("x")]
    if len(sizes) != 2 or not all(40 <= size <= 250 for size in sizes) or not 0.2 <= voxel_mm <= 2 or seed < 0:
        raise SettingError("--field takes two sizes from 40 to 250, --voxel-mm 0.2 to 2, and --seed 0 or more")
    with loading():
        from ...training.simulate.simulation_files import write_simulation

    path = write_simulation(
        Path(ct), Path(labels), Path(output), seed=seed, voxel_mm=voxel_mm, field_mm=(sizes[0], sizes[1])
    )
    logger.info("The simulated CBCT is %s", path)


def average(dataset: str, *, output: str) -> None:
    """Make a population-average head from a dataset's training cases.

    Usage: mastiseg average DATASET --output DIR
    """
    with loading():
        from ...analyses.atlas.average_head import make_average_head

    make_average_head(Path(dataset), Path(output))
    logger.info("The average head is in %s", output)


def export(path: str, *, weights: str | None = None) -> None:
    """Export the network as TorchScript or ONNX.

    Usage: mastiseg export FILE.ts|FILE.onnx [--weights PATH]
    """
    with loading():
        from ..bundle.export import export_network

    export_network(Path(path), weights)
    logger.info("Wrote %s", path)


def bundle(*, output: str = "dist") -> None:
    """Pack the bundle as the versioned zip that the MONAI model zoo expects.

    Usage: mastiseg bundle [--output DIR]
    """
    with loading():
        from ..bundle.export import write_zoo_zip

    logger.info("Wrote %s", write_zoo_zip(Path(output)))


def label(studies: str, *, app: str = "runs/label", port: int = 8000) -> None:
    """Start a MONAI Label server on 127.0.0.1, for 3D Slicer.

    Usage: mastiseg label STUDIES [--app DIR] [--port 8000]

    STUDIES is a folder of NIfTI or NRRD scans. DIR keeps the fine-tuned models. See docs/monai-label.md.
    """
    with loading():
        from ..label.server import serve

    serve(Path(studies), Path(app), port)
