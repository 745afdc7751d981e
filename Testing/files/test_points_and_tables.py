import csv
import json

import numpy as np
import pytest

from adaptreg.errors import InputError
from adaptreg.files.points import read_point_pairs, read_points, write_points
from adaptreg.files.tables import read_table, write_table
from adaptreg.geometry.structure import Points


def markups(system, position, **more):
    points = [{"label": "Kinn ä", "position": position}, {"label": "unplaced", "positionStatus": "undefined"}]
    return json.dumps({"markups": [{"coordinateSystem": system, "controlPoints": points, **more}]})


@pytest.mark.parametrize(
    ("name", "text"),
    [
        ("a.csv", "name,x,y,z\nKinn ä,1.5,-2,3\n"),
        ("a.csv", "\ufeffName; X (mm); Y (mm); Z (mm)\r\n\r\nKinn ä;1,5;\N{MINUS SIGN}2;3\r\n;;;\r\n"),
        ("a.txt", "Landmarks, day 3\n\nz\ty\tx\tlabel\n3\t-2\t1.5\tKinn ä"),
        ("a.csv", "label,r,a,s,defined\nKinn ä,-1.5,2,3,1\nunplaced,0,0,0,0\n"),
        ("a.csv", 'label,l,p,s\n# measured twice\n"Kinn ä", 1.5, -2, 3\n'),
        ("a.fcsv", "# CoordinateSystem = 0\n1,-1.5,2,3,0,0,0,1,1,1,0,Kinn ä,,\n"),
        ("a.fcsv", "# CoordinateSystem = LPS\n1,1.5,-2,3,0,0,0,1,1,1,0,Kinn ä,,,2,0\n"),
        ("a.mrk.json", markups("LPS", [1.5, -2, 3])),
        ("a.mrk.json", markups("RAS", [-1500, 2000, 3000], coordinateUnits="um")),
    ],
)
def test_every_spelling_gives_the_same_point(tmp_path, name, text):
    (tmp_path / name).write_bytes(text.encode())
    found = read_points(tmp_path / name)
    assert found.names == ("Kinn ä",)
    np.testing.assert_allclose(found.positions_mm, [[1.5, -2, 3]])


@pytest.mark.parametrize(
    ("name", "data", "cause"),
    [
        ("a.csv", b"1,2,3\n", "no header row"),
        ("a.csv", b"x,y,z\n", "no points"),
        ("a.csv", b"x,y,z\n1,2,nan\n", "line 2: z is 'nan'"),
        ("a.csv", b"x,y,z\n1,5,2,5,3,5\n", "line 2: 6 values under 3"),
        ("a.csv", b'x,y,z\n"1,234",2,3\n', "line 2: x is '1,234'"),
        ("a.csv", b"x,y,z,x\n1,2,3,4\n", "two columns"),
        ("a.csv", b"name,x,y,z\n\xe4,1,2,3\n", "UTF-8"),
        ("a.fcsv", b"# CoordinateSystem = 2\n1,1,2,3\n", "expected LPS or RAS"),
        ("a.mrk.json", b'{"markups": [{"controlPoints": [{"position": [1, 2]}]}]}', "not Slicer markups"),
        ("a.mrk.json", b'{"markups": [', "not valid JSON"),
    ],
)
def test_doubtful_points_are_refused(tmp_path, name, data, cause):
    (tmp_path / name).write_bytes(data)
    with pytest.raises(InputError, match=cause):
        read_points(tmp_path / name)


def test_slicer_reads_our_points_and_we_read_slicers(tmp_path):
    slicer = pytest.importorskip("slicer")
    points = Points(('a, "b"', "Rückenmark"), np.array([[1.5, -2, 3], [40, 50, -60]]))
    write_points(tmp_path / "ours.mrk.json", points)
    scene = slicer.vtkMRMLScene()
    node = scene.AddNode(slicer.vtkMRMLMarkupsFiducialNode())
    storage = scene.AddNode(slicer.vtkMRMLMarkupsJsonStorageNode())
    storage.SetFileName(str(tmp_path / "ours.mrk.json"))
    assert storage.ReadData(node)
    assert tuple(node.GetNthControlPointPositionVector(0)) == (-1.5, 2, 3)
    for writer, name in (
        (storage, "a.mrk.json"),
        (scene.AddNode(slicer.vtkMRMLMarkupsFiducialStorageNode()), "a.fcsv"),
    ):
        writer.SetFileName(str(tmp_path / name))
        assert writer.WriteData(node)
        assert read_points(tmp_path / name).names == points.names
        np.testing.assert_allclose(read_points(tmp_path / name).positions_mm, points.positions_mm)


def test_point_pairs(tmp_path):
    (tmp_path / "a.csv").write_text("Moving X,Moving Y,Moving Z,fixed_x,fixed_y,fixed_z\n4,5,6,1,2,3\n")
    np.testing.assert_array_equal(read_point_pairs(tmp_path / "a.csv"), [[[1, 2, 3]], [[4, 5, 6]]])


def test_paths_are_relative_to_the_table(tmp_path):
    (tmp_path / "a.csv").write_text('fixed,moving\n"""day 1\\mr.nii""",\n')
    (row,) = read_table(tmp_path / "a.csv", ("fixed",))
    assert (row.path("fixed"), row.path("moving"), row.line) == (tmp_path / "day 1" / "mr.nii", None, 2)


def test_names_stay_text_in_a_spreadsheet(tmp_path):
    write_table(tmp_path / "a.csv", ["=1+1", "Rückenmark"], [["@cmd", -1.5], ["-2+3", None]])
    with (tmp_path / "a.csv").open(encoding="utf-8-sig", newline="") as file:
        assert list(csv.reader(file)) == [["'=1+1", "Rückenmark"], ["'@cmd", "-1.5"], ["'-2+3", ""]]
