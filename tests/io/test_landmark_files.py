import json

import numpy as np
import pytest

from mastiseg import InputError, Scan
from mastiseg.core.geometry import Grid
from mastiseg.io.read.landmark_files import read_landmarks
from mastiseg.io.write.to_markups import landmark_rows, write_markups

RAS = {"porion_left": [-60.5, -30, 10], "nasion": [2, 60, 40]}
HEADER = "case,landmark,l_mm,p_mm,s_mm\n"


def markups(*points, **facts):
    return json.dumps({"markups": [{"type": "Fiducial", "controlPoints": list(points), **facts}]})


def read(folder, name, text, **options):
    (folder / name).write_text(text, "utf-8")
    return {name: point.tolist() for name, point in read_landmarks(folder / name, **options).items()}


def test_files_hold_lps_and_a_place_to_fill_for_what_is_not_shown(tmp_path):
    write_markups(tmp_path / "a.mrk.json", RAS)
    (markup,) = json.loads((tmp_path / "a.mrk.json").read_text())["markups"]
    points = {point["label"]: point for point in markup["controlPoints"]}
    assert (markup["coordinateSystem"], len(points), points["porion_left"]["position"]) == ("LPS", 17, [60.5, 30, 10])
    assert points["menton"]["positionStatus"] == "undefined"
    assert landmark_rows(RAS)[:2] == [
        {"landmark": "porion_right", "l_mm": None, "p_mm": None, "s_mm": None},
        {"landmark": "porion_left", "l_mm": 60.5, "p_mm": 30, "s_mm": 10},
    ]
    assert {name: point.tolist() for name, point in read_landmarks(tmp_path / "a.mrk.json").items()} == RAS


@pytest.mark.parametrize(
    ("name", "text"),
    [
        ("a.json", '\ufeff{"porion_left": [60.5, 30, 10], "nasion": [-2, -60, 40], "menton": null}'),
        (
            "a.mrk.json",
            markups(
                {"label": "Left Porion", "position": [-60.5, -30, 10]},
                {"label": "nasion", "position": [2, 60, 40], "positionStatus": "defined"},
                {"label": "menton", "position": [0, 0, 0], "positionStatus": "missing"},
                coordinateSystem="RAS",
            ),
        ),
        ("a.csv", HEADER + "p1,porion_left,60.5,30,10\np1,nasion,-2,-60,40\np1,menton,,,\np2,nasion,1,1,1\n"),
        ("b.csv", "\ufeffCase;Landmark;l_mm;p_mm;s_mm\r\np1;porion_L;60,5;30;10\r\n;;;;\r\np1;nasion;-2;-60;40\r\n"),
    ],
)
def test_each_kind_of_file_gives_the_same_points(tmp_path, name, text):
    assert read(tmp_path, name, text, case="p1") == RAS


@pytest.mark.parametrize(
    ("name", "text", "message"),
    [
        ("a.json", '{"sella": [1, 2, 3]}', "'sella' is not one of the landmarks"),
        ("a.json", '{"nasion": [1, 2]}', "nasion must be three numbers"),
        ("a.json", '{"nasion": [1, 2, NaN]}', "nasion must be three numbers"),
        ("a.json", "{}", "places no landmark"),
        ("a.json", '{"markups": [3]}', "not laid out as"),
        ("a.json", markups(coordinateUnits="um"), "in mm, not in LPS and um"),
        ("a.json", markups(*({"label": "nasion", "position": [n, 0, 0]} for n in (1, 2))), "two places for nasion"),
        ("a.csv", HEADER + "p2,nasion,1,2,3\n", "no rows for the case p1"),
        ("a.csv", HEADER + "p1,nasion,1,,3\n", "nasion must be three numbers"),
    ],
)
def test_a_bad_file_is_named_with_its_fault(tmp_path, name, text, message):
    with pytest.raises(InputError, match=f"{name}: .*{message}"):
        read(tmp_path, name, text, case="p1")


def test_files_stay_in_the_headers_space_when_its_axes_are_overruled(tmp_path):
    stored = Scan(np.zeros((9, 9, 9)), Grid((9, 9, 9), np.eye(4)))
    scan = stored.with_axes("LAI")
    write_markups(tmp_path / "a.json", {"nasion": scan.grid.to_patient([1, 2, 3])}, scan.to_header)
    assert read_landmarks(tmp_path / "a.json")["nasion"].tolist() == [1, 2, 3]
    np.testing.assert_allclose(scan.grid.to_index(read_landmarks(tmp_path / "a.json", scan=scan)["nasion"]), [1, 2, 3])
