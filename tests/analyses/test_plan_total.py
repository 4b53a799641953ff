"""No dose in a folder is dropped unless another file holds it."""

import numpy as np
import pytest
from pydicom.uid import RTPlanStorage

from helpers import dataset, rt_dose, save_dicom
from mastiseg import InputError
from mastiseg.analyses.dose.dose_grid import read_dose


def save_dose(folder, gy, kind, *plans, beam=None):
    references = [dataset(ReferencedSOPInstanceUID=plan) for plan in plans]
    if beam:
        beams = [dataset(ReferencedBeamNumber=beam)]
        references[0].ReferencedFractionGroupSequence = [
            dataset(ReferencedFractionGroupNumber=1, ReferencedBeamSequence=beams)
        ]
    tags = {"DoseSummationType": kind, "ReferencedRTPlanSequence": references, "FrameOfReferenceUID": "1.2"}
    return save_dicom(
        folder / f"{kind}{gy}.dcm", rt_dose(np.full((4, 4, 4), float(gy)), np.diag([-1.0, -1, 1, 1]), **tags)
    )


def gy_at(path, **options):
    return read_dose(path, **options).at(np.array([[-1.0, -1, 1]]))[0].round(2)


@pytest.fixture
def boost(tmp_path):
    """A plan of 20 Gy, as the doses of its two beams."""
    groups = [dataset(FractionGroupNumber=1, ReferencedBeamSequence=[dataset(ReferencedBeamNumber=n) for n in (1, 2)])]
    plan = dataset(SOPClassUID=RTPlanStorage, SOPInstanceUID="2.2", Modality="RTPLAN", FractionGroupSequence=groups)
    save_dicom(tmp_path / "plan.dcm", plan)
    save_dose(tmp_path, 8, "BEAM", "2.2", beam=1)
    save_dose(tmp_path, 12, "BEAM", "2.2", beam=2)
    return tmp_path


@pytest.mark.parametrize("first_course", [["2.1"], []])
def test_a_boost_beside_a_plan_dose_is_summed_only_on_the_users_word(boost, first_course):
    save_dose(boost, 50, "PLAN", *first_course)
    with pytest.raises(InputError, match=r"doses of 2 plans.*--sum-plans"):
        read_dose(boost)
    assert gy_at(boost, sum_plans=True) == 70


def test_a_total_stands_for_its_own_parts_only(boost):
    path = save_dose(boost, 20, "PLAN", "2.2")
    assert gy_at(boost) == gy_at(boost, sum_plans=True) == 20
    assert [plan.SOPInstanceUID for plan in read_dose(path).plans] == ["2.2"]
    save_dose(boost, 50, "PLAN", "2.1")
    save_dose(boost, 70, "MULTI_PLAN", "2.1", "2.2")
    assert gy_at(boost) == gy_at(boost, sum_plans=True) == 70
    save_dose(boost, 6, "PLAN", "2.3")
    with pytest.raises(InputError, match="doses of 2 plans"):
        read_dose(boost)
    assert gy_at(boost, sum_plans=True) == 76
