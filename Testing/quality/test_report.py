import json
from dataclasses import replace
from html.parser import HTMLParser

import numpy as np
import pytest

from adaptreg.geometry.grid import Grid
from adaptreg.geometry.rigid import rigid_matrix
from adaptreg.geometry.structure import Structure
from adaptreg.geometry.transform import Transform
from adaptreg.geometry.volume import Volume
from adaptreg.phantoms.patient import ORIENTATIONS
from adaptreg.quality.pictures import cut_slice
from adaptreg.quality.report import write_report
from adaptreg.quality.verdict import assess
from adaptreg.stages.estimate import Estimate
from adaptreg.stages.scan import Pair, Scan
from quality.verdict_study import spoiling

MARKUP = '<b>"Rückenmark" & co'


class Page(HTMLParser):
    def __init__(self, path):
        super().__init__()
        self.tags, self.links, self.texts = set(), [], []
        self.feed(path.read_text(encoding="utf-8"))

    def handle_starttag(self, name, attributes):
        self.tags.add(name)
        self.links += [value for key, value in attributes if key in ("src", "href")]

    def handle_data(self, text):
        self.texts.append(text)


def strict_json(folder):
    return json.loads((folder / "report.json").read_text(), parse_constant=pytest.fail)


@pytest.fixture(scope="module")
def written(judged_patient, good_registration, carried_structures, tmp_path_factory):
    folder, odd = tmp_path_factory.mktemp("report"), replace(carried_structures[-1], name=MARKUP)
    found = assess(good_registration, judged_patient.moving_structures, [*carried_structures, odd])
    write_report(
        folder,
        good_registration,
        found,
        fixed={"Patient": MARKUP, "Patient ID": "4711"},
        seconds={"read": 1.0, "propagate": 2.0, "write": 3.0, "report": 4.0},
        reference=[*judged_patient.fixed_structures, Structure("Stranger", (1, 1, 1), None)],
        notes=[MARKUP],
    )
    return folder


def test_the_json_holds_the_verdicts_times_and_scores(written, judged_patient):
    report, names = strict_json(written), [s.name for s in judged_patient.moving_structures]
    assert (report["format_version"], report["verdict"]) == (1, "pass")
    assert set(report["seconds"]) == {
        "read",
        "linear",
        "patches",
        "network",
        "refinement",
        "propagate",
        "report",
        "write",
    }
    assert report["seconds"]["report"] > 4
    assert [s["name"] for s in report["structures"]] == [*names, MARKUP]
    assert report["structures"][0]["volume_cc_before"] == pytest.approx(judged_patient.moving_structures[0].volume_cc)
    assert report["structures"][-1]["volume_cc_before"] is None
    assert list(report["reference"]) == names
    assert report["reference"]["Parotid_L"]["dice"] > 0.85
    assert "Stranger" in report["notes"][1]


def test_the_page_is_one_offline_file_in_which_names_stay_text(written):
    page = Page(written / "report.html")
    assert not page.tags & {"b", "script", "link"}
    assert page.texts.count(MARKUP) >= 3
    assert len(page.links) >= 15
    assert all(link.startswith("data:image/") for link in page.links)


def test_the_page_opens_with_the_verdict_and_ends_with_the_signature(written):
    texts = Page(written / "report.html").texts
    order = ["✓ Pass", "Patient and scans", "GTV", "Parotid_L", "Checks", "Dice", "Overlay", "Weights", "Signature"]
    assert sorted(order, key=texts.index) == order


def test_the_rigid_part_is_the_known_motion(good_registration, tmp_path):
    centre = good_registration.pair.fixed.image.grid.centre_mm
    rigid = replace(good_registration, estimate=Estimate(Transform(rigid_matrix((2, -3, 4), (5, 6, -7), centre))))
    found = write_report(tmp_path, rigid, assess(rigid))["rigid"]
    assert found["shift_mm"] + found["rotation_deg"] == pytest.approx([5, 6, -7, 2, -3, 4], abs=0.01)


def test_scans_that_share_nothing_still_get_a_report(good_registration, tmp_path):
    apart = replace(good_registration, estimate=Estimate(spoiling.shifted(Transform(), (0, 0, 900))))
    write_report(tmp_path, apart, assess(apart))
    assert (strict_json(tmp_path)["verdict"], strict_json(tmp_path)["uncertainty_mm"]) == ("fail", None)
    assert "Not measured" in Page(tmp_path / "report.html").texts


@pytest.mark.parametrize("orientation", ["HFS", "FFP", "sagittal", "oblique"])
def test_pictures_follow_the_radiological_convention_however_the_scan_was_stored(orientation):
    grid = Grid.centred((40, 40, 40), 2.0, direction=ORIENTATIONS[orientation])
    left_front_top = np.linalg.norm(Transform().map_grid(grid).numpy() - (12, -12, 12), axis=-1) < 20
    scan, spot = Scan(Volume(100.0 * left_front_top, grid)), Structure("spot", (1, 0, 0), Volume(left_front_top, grid))
    for name, (row, column) in {"Axial": (-12, 12), "Coronal": (-12, 12), "Sagittal": (-12, -12)}.items():
        one = cut_slice(Pair(scan, scan), Transform(), name, np.zeros(3), (81, 81), 1.0)
        red = (np.asarray(one.contours([spot])) == (255, 0, 0)).all(-1)
        for found in (one.fixed > 0.5, one.warped > 0.5, red):
            assert np.argwhere(found).mean(0) - 40 == pytest.approx((row, column), abs=1)
