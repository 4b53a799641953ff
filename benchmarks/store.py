"""What a large output folder adds to the cost of one more scan."""

import json
import os
import shutil

import mastiseg
from inputs import Bench
from timing import command, table

_SIZES = (0, 200, 2000)


def adding(bench: Bench) -> None:
    """The folder's cases are one case's files under other names and fingerprints. Each timing adds a new scan."""
    first, second = bench.scan("small_ct"), bench.scan("ct")
    one = bench.empty("one")
    [outcome] = mastiseg.segment_all(first, one)
    record = json.loads((one / outcome.case / "record.json").read_bytes())
    row = table("Cases in the folder", "Adding one by the command: s, peak", "The same again")
    for size in _SIZES:
        folder = bench.empty("many")
        for number in range(size):
            case = shutil.copytree(one / outcome.case, folder / f"case{number}", copy_function=os.link)
            record["scan"] |= {"fingerprint": f"{number:016x}" * 2, "source": None}
            (case / "record.json").unlink()
            (case / "record.json").write_text(json.dumps(record))
        mastiseg.segment_all(first, folder)
        costs = []
        for _ in range(2):
            costs.append(command("mastiseg", "segment", second, "--output", folder))
            shutil.rmtree(folder / second.stem)
        row(size, *costs)
