import shutil
import subprocess
import sys

import numpy as np
import pytest
import SimpleITK as sitk
from pydicom import dcmread, uid
from pydicom.encaps import encapsulate

import dicom_samples as samples
from adaptreg.errors import InputError
from adaptreg.files.dicom.folder import is_dicom, modality_of
from adaptreg.files.dicom.identity import compare_patients
from adaptreg.files.dicom.series import read_series, read_series_header
from adaptreg.geometry.grid import Grid
from adaptreg.geometry.rigid import rigid_matrix
from adaptreg.geometry.volume import Volume

IMAGE = samples.noise()
SLOPES = np.array([20.0, -30.0, 40.0])


def assert_is(series, volume=IMAGE):
    assert series.grid.same_as(volume.grid)
    np.testing.assert_array_equal(series.volume.values, volume.values)


def ramp_series(folder, heights_mm, tilt_deg=0.0):
    """Slices whose values are linear in the patient's coordinates."""
    grid = Grid((16, 40, len(heights_mm)), (1, 1, 1), (0, 0, 0), rigid_matrix((tilt_deg, 0, 0))[:3, :3])
    origins = np.outer(heights_mm, (0, 0, 1))
    values = (samples.voxel_centres(grid)[0] + origins[:, None, None]) @ SLOPES
    samples.write_image_series(folder, Volume(values, grid), origins_mm=origins)
    return read_series(folder)


def misses(series):
    return np.abs(series.volume.values - samples.voxel_centres(series.grid) @ SLOPES)


@pytest.mark.parametrize("angles", [(0, 0, 0), (90, 0, 0), (0, 90, 90), (0, 180, 0), (12, -31, 7)])
def test_slices_are_sorted_by_position_in_any_orientation(tmp_path, angles):
    volume = samples.noise(direction=rigid_matrix(angles)[:3, :3])
    samples.write_image_series(tmp_path, volume, InstanceNumber=1, SliceThickness=1)
    series = read_series(tmp_path)
    assert_is(series, volume)
    assert series.notes == ()


def test_clutter_beside_the_slices_is_ignored(tmp_path):
    folder = tmp_path / "Müller export"
    slices = samples.image_slices(IMAGE)
    samples.save_slices(folder / "a", slices[:3])
    samples.save_slices(folder / "b" / "c", slices[3:])
    shutil.copytree(folder / "a", folder / "a copy")
    (folder / ".DS_Store").write_bytes(b"\0\0\0\1Bud1" + bytes(200))
    (folder / "._IM0").write_bytes(b"\0\5\x16\7" + bytes(200))
    (folder / "empty").touch()
    samples.save(folder / "DICOMDIR", samples.beside(slices[0], uid.MediaStorageDirectoryStorage, ""))
    samples.save(folder / "plan", samples.beside(slices[0], uid.RTPlanStorage, "RTPLAN"))
    samples.save(folder / "dose", samples.ramp_dose(slices[0], IMAGE.grid))
    coronal = samples.noise((12, 10, 2), direction=rigid_matrix((90, 0, 0))[:3, :3])
    samples.write_image_series(folder, coronal, prefix="scout", ImageType=["ORIGINAL", "PRIMARY", "LOCALIZER"])
    samples.write_image_series(folder, coronal, prefix="unlabelled", SeriesInstanceUID=slices[0].SeriesInstanceUID)
    slices[4].SOPInstanceUID = uid.generate_uid()
    samples.save(folder / "exported again", slices[4])
    assert_is(read_series(folder))
    assert_is(read_series(folder / "DICOMDIR"))
    assert [modality_of(folder / name) for name in ("plan", "dose", ".DS_Store")] == ["RTPLAN", "RTDOSE", ""]
    assert is_dicom(folder) and not is_dicom(folder / ".DS_Store")


def test_one_of_several_series_must_be_picked_or_named_by_the_structure_set(tmp_path):
    folder, other = tmp_path / "export", samples.noise(seed=1)
    samples.write_image_series(folder, other, "MR", prefix="MR", SeriesNumber=7, SeriesDescription="T2 tra")
    slices = samples.write_image_series(folder, IMAGE, SeriesNumber=12)
    with pytest.raises(InputError, match=r"--fixed-series: 7 \(MR T2 tra, 8 slices\); 12 \(CT, 8 slices\)"):
        read_series(folder, option="--fixed-series")
    with pytest.raises(InputError, match="no series 3"):
        read_series(folder, "3")
    for name in ("12", "ct", slices[0].SeriesInstanceUID):
        assert_is(read_series(folder, name))
    assert_is(read_series(folder / "MR3"), other)
    contours = samples.save(tmp_path / "RS", samples.structure_set(slices[0], {"a": []}))
    assert_is(read_series(folder, referenced_by=contours))
    shutil.move(contours, folder)
    assert_is(read_series(folder))
    assert_is(read_series(folder, "t2 TRA"), other)


def test_echoes_in_one_series_can_be_picked_and_a_time_series_is_refused(tmp_path):
    same = {"SeriesInstanceUID": uid.generate_uid(), "modality": "MR"}
    for folder, echo in (("echoes", 4.8), ("times", 2.4)):
        samples.write_image_series(tmp_path / folder, samples.noise(seed=1), prefix="a", EchoTime=2.4, **same)
        samples.write_image_series(tmp_path / folder, IMAGE, prefix="b", EchoTime=echo, **same)
    with pytest.raises(InputError, match=r"1\.1 .*TE 2\.4.*1\.2 .*TE 4\.8"):
        read_series(tmp_path / "echoes")
    assert_is(read_series(tmp_path / "echoes", "1.2"))
    with pytest.raises(InputError, match="time series"):
        read_series(tmp_path / "times")


def test_a_time_series_is_refused_even_if_its_files_share_one_uid(tmp_path):
    same = {"SeriesInstanceUID": uid.generate_uid(), "SOPInstanceUID": uid.generate_uid()}
    samples.write_image_series(tmp_path, IMAGE, **same)
    assert_is(read_series(tmp_path))
    samples.write_image_series(tmp_path, samples.noise(seed=1), prefix="later", **same)
    with pytest.raises(InputError, match="time series"):
        read_series(tmp_path)


@pytest.mark.parametrize("steps", [[5] * 5 + [7] * 4, [6] * 4 + [2] * 8 + [6] * 4, [1] * 6 + [1.25] * 6])
def test_uneven_slices_lie_at_their_true_positions(tmp_path, steps):
    heights = np.cumsum([0, *steps])
    series = ramp_series(tmp_path, heights)
    z = samples.voxel_centres(series.grid)[:, 0, 0, 2]
    assert misses(series)[(z >= 0) & (z <= heights[-1])].max() <= 0.51
    faces = series.grid.corners_mm()[:, 2]
    assert faces.min() < -0.45 * steps[0] and faces.max() > heights[-1] + 0.45 * steps[-1]
    assert len(series.notes) == 1 and "apart" in series.notes[0]


@pytest.mark.parametrize("steps", [[3] * 8, [4] * 4 + [1.1] + [7] * 3])
def test_a_tilted_gantry_shears_nothing(tmp_path, steps):
    series = ramp_series(tmp_path, np.cumsum([0, *steps]), tilt_deg=18.5)
    assert misses(series)[2:-3, 16:38].max() < 0.6
    assert "18.5 degrees" in series.notes[-1]


def test_rounded_positions_are_not_taken_for_uneven_slices(tmp_path):
    series = ramp_series(tmp_path, np.round(0.04 + 0.625 * np.arange(30), 1))
    assert series.grid.size[2] == 30 and series.notes == ()


@pytest.mark.parametrize(("gone", "where"), [([5], "12.0 and 18.0"), ([1], "0.0 and 6.0"), ([4, 5], "9.0 and 18.0")])
def test_missing_slices_are_bridged_and_named(tmp_path, gone, where):
    series = ramp_series(tmp_path, np.delete(3.0 * np.arange(12), gone))
    assert series.grid.size[2] == 12 and misses(series).max() < 0.01
    assert len(series.notes) == 1 and "missing" in series.notes[0] and where in series.notes[0]


@pytest.mark.parametrize("gone", [[5, 6, 7], [1, 2, 3, 4], [4, 5, 6, 8, 9, 10]])
def test_a_long_gap_is_refused(tmp_path, gone):
    with pytest.raises(InputError, match="slices are missing"):
        ramp_series(tmp_path, np.delete(3.0 * np.arange(16), gone))


def scaled_slices():
    slices = samples.image_slices(IMAGE)
    slopes, intercepts = np.array([1, 2, 40, 0.25, 1, 1, 3, 1]), np.arange(8) * -100
    for one, slope, intercept in zip(slices, slopes, intercepts, strict=True):
        one.RescaleSlope, one.RescaleIntercept = str(slope), str(intercept)
    return slices, Volume(IMAGE.values * slopes[:, None, None] + intercepts[:, None, None], IMAGE.grid)


def test_each_slice_has_its_own_slope_and_intercept(tmp_path):
    slices, expected = scaled_slices()
    samples.save_slices(tmp_path, slices)
    assert_is(read_series(tmp_path), expected)


@pytest.mark.parametrize("compressed", [False, True])
def test_an_enhanced_image_is_read(tmp_path, compressed):
    slices, expected = scaled_slices()
    path = samples.save(tmp_path / "enhanced", samples.enhanced_image(slices[::-1]))
    if compressed:
        image = dcmread(path)
        image.compress(uid.RLELossless, encoding_plugin="pydicom")
        image.save_as(path)
    assert_is(read_series(path), expected)


@pytest.mark.parametrize("codec", ["JPEG", "JPEG2000"])
def test_compressed_slices_are_read(tmp_path, codec):
    volume = samples.noise((40, 36, 8))
    for k, one in enumerate(samples.image_slices(volume, RescaleSlope=2, RescaleIntercept=-7)):
        writer = sitk.ImageFileWriter()
        writer.SetImageIO("GDCMImageIO")
        writer.SetFileName(str(tmp_path / "coded.dcm"))
        writer.UseCompressionOn()
        writer.SetCompressor(codec)
        writer.Execute(sitk.GetImageFromArray(volume.values[k]))
        coded = dcmread(tmp_path / "coded.dcm")
        assert coded.file_meta.TransferSyntaxUID.is_compressed
        one["PixelData"] = coded["PixelData"]
        samples.save(tmp_path / "series" / str(k), one, coded.file_meta.TransferSyntaxUID)
    assert_is(read_series(tmp_path / "series"), Volume(2 * volume.values - 7, volume.grid))


def test_pixels_that_cannot_be_decoded_are_refused(tmp_path):
    for k, one in enumerate(samples.image_slices(IMAGE)):
        one.PixelData = encapsulate([bytes(100)])
        one["PixelData"].is_undefined_length = True
        samples.save(tmp_path / str(k), one, uid.JPEGLSLossless)
    with pytest.raises(InputError, match=r"JPEG-LS.*cannot be decoded"):
        read_series(tmp_path)


@pytest.mark.parametrize("options", [{"preamble": False}, {"syntax": uid.DeflatedExplicitVRLittleEndian}])
def test_other_encodings_are_read(tmp_path, options):
    for k, one in enumerate(samples.image_slices(IMAGE)):
        samples.save(tmp_path / str(k), one, **options)
    assert_is(read_series(tmp_path))


def test_a_slice_cut_short_anywhere_is_refused_by_name(tmp_path):
    slices = samples.write_image_series(tmp_path, IMAGE)
    (last,) = (path for path in tmp_path.iterdir() if dcmread(path).SOPInstanceUID == slices[-1].SOPInstanceUID)
    whole = last.read_bytes()
    for length in range(132, len(whole), 13):
        last.write_bytes(whole[:length])
        with pytest.raises(InputError, match=rf"{last.name}: .*cut short"):
            read_series(tmp_path)


@pytest.mark.parametrize(
    ("changes", "cause"),
    [
        ({"SamplesPerPixel": 3}, "colour"),
        ({"ImagePositionPatient": None}, "no position"),
        ({"NumberOfFrames": 4}, "frames have no positions"),
        ({"Rows": 60000, "Columns": 60000}, "limit"),
    ],
)
def test_what_is_no_volume_is_refused_from_the_headers(tmp_path, changes, cause):
    samples.write_image_series(tmp_path, IMAGE, **changes)
    with pytest.raises(InputError, match=cause):
        read_series_header(tmp_path)


def test_one_slice_or_none_is_refused(tmp_path):
    with pytest.raises(InputError, match="no DICOM image"):
        read_series(tmp_path)
    samples.write_image_series(tmp_path, samples.noise((12, 10, 1)))
    with pytest.raises(InputError, match="2-D"):
        read_series(tmp_path)


def test_patient_ids_must_agree_and_the_rest_is_reported(tmp_path):
    def series(name, **changes):
        samples.write_image_series(tmp_path / name, IMAGE, **changes)
        return read_series_header(tmp_path / name)

    fixed, stranger = series("fixed"), series("stranger", patient_id="P2")
    assert compare_patients(fixed, series("same", PatientName="PHANTOM^TEST^^^")) == []
    name, born = compare_patients(fixed, series("typo", PatientName="Fantom^Test", PatientBirthDate="19710101"))
    assert "Fantom Test" in name and "1971-01-01" in born
    assert "missing" in compare_patients(fixed, series("blank", patient_id=""))[0]
    with pytest.raises(InputError, match="--different-patients"):
        compare_patients(fixed, stranger)
    assert "P2" in compare_patients(fixed, stranger, different_patients=True)[0]


def test_reading_does_not_wait_for_torch():
    modules = ", ".join(f"adaptreg.files.dicom.{name}" for name in ("structures_in", "dose", "registration"))
    subprocess.run([sys.executable, "-c", f"import sys, {modules}; assert 'torch' not in sys.modules"], check=True)
