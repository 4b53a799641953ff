"""The worked example of docs/measurements.md."""

import re
import shlex

import numpy as np
import pytest

from helpers import ROOT, cli, rows_of, save_nifti
from mastiseg.core.landmarks import Landmarks
from mastiseg.io.write.to_markups import write_markups
from mastiseg.training.simulate.copies import deformed_landmarks


def test_one_command_gives_the_table_of_twenty_brain_cts(tmp_path, head, monkeypatch):
    """To be quick, all but the first come with landmarks and a mask, whose masseters are posts of known section."""
    example = (ROOT / "docs/measurements.md").read_text().partition("### The sarcopenia table")[2]
    manifest, command = re.findall(r"```\w+\n(.*?)```", example, re.DOTALL)
    points_mm = deformed_landmarks(seed=1)
    bottom = int(head[0].grid.to_index(points_mm["arch_right"])[2]) - 36
    box = np.s_[::2, ::2, bottom::3]
    scan, true_mask = head[0].crop(box), head[1].values[box]
    write_markups(tmp_path / "points.mrk.json", points_mm)
    lines, true_mm2 = [manifest.splitlines()[0] + ",mask,landmarks", "P0,0.nii,F,60,,"], {}
    save_nifti(tmp_path / "0.nii", scan.voxels, scan.grid.affine)
    for number in range(1, 19):
        voxels, mask, length = scan.voxels.copy(), np.zeros_like(true_mask), 10 + number % 6
        for value in (1, 2):
            x, y, _ = np.argwhere(true_mask == value).mean(axis=0).astype(int)
            voxels[x - 4 : x + 4, y - 8 : y + length - 6, :12] = -100
            post = np.s_[x - 3 : x + 3, y - 7 : y + length - 7, :11]
            voxels[post], mask[post] = 30 + number, value
        save_nifti(tmp_path / f"{number}.nii", voxels, scan.grid.affine)
        save_nifti(tmp_path / f"{number}_mask.nii", mask, scan.grid.affine)
        lines.append(f"P{number},{number}.nii,M,{60 + number},{number}_mask.nii,points.mrk.json")
        true_mm2[number] = 12 * 2 * length / Landmarks.of(points_mm).frankfort.normal[2]
    (tmp_path / "19.nii").write_text("no scan")
    (tmp_path / "cohort.csv").write_text("\n".join([*lines, "P19,19.nii,F,79,,"]))
    monkeypatch.chdir(tmp_path)
    assert cli(*shlex.split(command)[1:]) == 1

    rows = {int(row["case"][1:]): row for row in rows_of(tmp_path / "sarcopenia/sarcopenia.csv")}
    assert {number: int(row["age"]) for number, row in rows.items()} == {number: 60 + number for number in range(20)}
    for number, area_mm2 in true_mm2.items():
        assert float(rows[number]["masseter_area_mm2"]) == pytest.approx(area_mm2, rel=0.01)
        assert float(rows[number]["masseter_mean_density_hu"]) == pytest.approx(30 + number)
    assert float(rows[0]["masseter_area_mm2"]) == pytest.approx(
        4 * np.sum(np.isin(true_mask[:, :, 5], (1, 2))) / 2, rel=0.1
    )
    assert 5 < float(rows[0]["temporalis_thickness_mm"]) < 9
    assert rows_of(tmp_path / "sarcopenia/measurements.csv")[0]["verdict"] == "cut"
    assert rows[19]["masseter_area_mm2"] == ""
    assert "19.nii" in rows[19]["reason"]
