import gzip
import locale
import struct

import numpy as np
import pytest
import SimpleITK as sitk

from adaptreg.errors import InputError
from adaptreg.files.images import read_image, write_image
from adaptreg.files.itk import from_itk
from adaptreg.geometry.itk import to_itk
from adaptreg.geometry.volume import Volume
from job_samples import oblique_grid

FORMATS = ["nii", "nii.gz", "nrrd", "mha"]


def noise(dtype="int16", seed=0):
    grid = oblique_grid(seed)
    return Volume(np.random.default_rng(seed).uniform(0, 120, grid.shape).astype(dtype), grid)


@pytest.mark.parametrize("suffix", FORMATS)
@pytest.mark.parametrize(
    ("seed", "dtype"), list(enumerate(["uint8", "int16", "uint16", "int32", "float32", "float64"]))
)
def test_we_and_itk_read_what_the_other_writes(tmp_path, suffix, seed, dtype):
    volume, folder = noise(dtype, seed), tmp_path / "Müller 患者 1"
    folder.mkdir()
    sitk.WriteImage(to_itk(volume), folder / f"theirs.{suffix}", True)
    write_image(folder / f"ours.{suffix}", volume)
    for found in (read_image(folder / f"theirs.{suffix}").volume, from_itk(sitk.ReadImage(folder / f"ours.{suffix}"))):
        np.testing.assert_array_equal(found.values, volume.values, strict=True)
        assert found.grid.same_as(volume.grid)
    assert len(list(folder.iterdir())) == 2


def test_nan_stays_nan_and_does_not_become_water(tmp_path):
    volume = noise("float32")
    volume.values[:2] = np.nan
    write_image(tmp_path / "a.nii.gz", volume)
    np.testing.assert_array_equal(read_image(tmp_path / "a.nii.gz").volume.values, volume.values)


def test_nifti_slope_and_intercept(tmp_path):
    path, volume = tmp_path / "a.nii", noise("uint16")
    write_image(path, volume)
    data = bytearray(path.read_bytes())
    struct.pack_into("<2f", data, 112, 2.0, -1024.0)
    path.write_bytes(data)
    np.testing.assert_array_equal(read_image(path).volume.values, 2.0 * volume.values - 1024)


def test_nifti_that_was_unpacked_but_kept_its_name(tmp_path):
    write_image(tmp_path / "a.nii", noise())
    path = (tmp_path / "a.nii").rename(tmp_path / "a.nii.gz")
    np.testing.assert_array_equal(read_image(path).volume.values, noise().values)


def test_big_endian_nifti(tmp_path):
    header, values = bytearray(352), np.arange(6 * 5 * 4).reshape(6, 5, 4)
    struct.pack_into(">i", header, 0, 348)
    struct.pack_into(">8h", header, 40, 3, 4, 5, 6, 1, 1, 1, 1)
    struct.pack_into(">3h9f", header, 70, 4, 16, 0, 1, 3, 3, 3, 0, 0, 0, 0, 352)
    header[344:347] = b"n+1"
    (tmp_path / "a.nii").write_bytes(header + values.astype(">i2").tobytes())
    np.testing.assert_array_equal(read_image(tmp_path / "a.nii").volume.values, values)


@pytest.mark.parametrize("suffix", FORMATS)
def test_fourth_axis_of_length_one(tmp_path, suffix):
    volume = noise()
    sitk.WriteImage(sitk.JoinSeries([to_itk(volume)]), tmp_path / f"a.{suffix}")
    found = read_image(tmp_path / f"a.{suffix}").volume
    np.testing.assert_array_equal(found.values, volume.values)
    assert found.grid.same_as(volume.grid)


@pytest.mark.parametrize("suffix", FORMATS)
@pytest.mark.parametrize(
    ("change", "cause"),
    [
        (lambda image: image[:, :, 3], "2-D"),
        (lambda image: image[:, :, 3:4], "2-D"),
        (lambda image: sitk.JoinSeries([image] * 3), "time series"),
        (lambda image: sitk.Compose([image] * 3), "colour"),
        (lambda image: image * 0 + 7, "constant"),
    ],
)
def test_what_is_no_scan_is_refused(tmp_path, suffix, change, cause):
    sitk.WriteImage(change(to_itk(noise("uint8"))), tmp_path / f"a.{suffix}")
    with pytest.raises(InputError, match=rf"a\.{suffix}: .*{cause}"):
        read_image(tmp_path / f"a.{suffix}")


@pytest.mark.parametrize("suffix", FORMATS)
@pytest.mark.parametrize("kept", [0, 100, 2000, -20])
def test_file_cut_short_is_refused(tmp_path, suffix, kept):
    path = tmp_path / f"a.{suffix}"
    write_image(path, noise())
    path.write_bytes(path.read_bytes()[:kept])
    with pytest.raises(InputError, match=rf"a\.{suffix}: .*damaged"):
        read_image(path)


def test_damaged_voxels_fail_the_checksum(tmp_path):
    write_image(tmp_path / "a.nii", noise())
    data = bytearray(gzip.compress((tmp_path / "a.nii").read_bytes(), 0))
    data[1000] ^= 1
    (tmp_path / "a.nii.gz").write_bytes(data)
    with pytest.raises(InputError, match="damaged"):
        read_image(tmp_path / "a.nii.gz")


@pytest.mark.parametrize(
    ("sizes", "axes", "cause"),
    [
        ("4096 4096 4096", "(0.1,0,0) (0,0.1,0) (0,0,0.1)", "limit"),
        ("1024 1024 1000", "(0.001,0,0) (0,0.001,0) (0,0,0.001)", "voxel size"),
        ("64 64 64", "(1,0,0) (0,1,0.3) (0,0,1)", "perpendicular"),
    ],
)
def test_refused_from_the_header_alone(tmp_path, sizes, axes, cause):
    lines = ["NRRD0004", "type: short", "dimension: 3", "space: left-posterior-superior", f"sizes: {sizes}"]
    lines += [f"space directions: {axes}", "endian: little", "encoding: raw", "", ""]
    (tmp_path / "a.nrrd").write_text("\n".join(lines))
    with pytest.raises(InputError, match=cause):
        read_image(tmp_path / "a.nrrd")


@pytest.mark.parametrize(("name", "cause"), [("missing.nii", "no such file"), ("", "no DICOM")])
def test_path_without_an_image(tmp_path, name, cause):
    with pytest.raises(InputError, match=cause):
        read_image(tmp_path / name)


@pytest.mark.parametrize("packed", [False, True])
@pytest.mark.parametrize("suffix", ["hdr", "img", "img.gz", "mha", "mhd", "nhdr", "nrrd", "gipl", "gipl.gz", "vtk"])
def test_the_last_voxels_are_missed_in_any_format(tmp_path, suffix, packed):
    path, volume = tmp_path / f"a.1.{suffix}", noise()
    sitk.WriteImage(to_itk(volume), path, packed)
    np.testing.assert_array_equal(read_image(path).volume.values, volume.values)
    voxels = max(tmp_path.iterdir(), key=lambda file: file.stat().st_size)
    voxels.write_bytes(voxels.read_bytes()[:-20])
    with pytest.raises(InputError, match="cut short"):
        read_image(path)


def test_reading_leaves_the_locale_alone(tmp_path):
    sitk.WriteImage(to_itk(noise()), tmp_path / "a.vtk")
    before = locale.setlocale(locale.LC_ALL)
    read_image(tmp_path / "a.vtk")
    assert locale.setlocale(locale.LC_ALL) == before


def test_half_a_pair_and_a_tiff_stack_are_refused(tmp_path):
    for name, cause in (("a.hdr", ".img file is missing"), ("a.tif", "no slice spacing")):
        sitk.WriteImage(to_itk(noise()), tmp_path / name)
        (tmp_path / "a.img").unlink(missing_ok=True)
        with pytest.raises(InputError, match=cause):
            read_image(tmp_path / name)


def test_a_large_nifti_packed_in_several_members(tmp_path):
    grid = oblique_grid(size=(160, 150, 110))
    volume = Volume(np.random.default_rng(0).integers(0, 3000, grid.shape, np.int16), grid)
    write_image(tmp_path / "a.nii", volume)
    data = (tmp_path / "a.nii").read_bytes()
    members = [gzip.compress(part, 1) for part in (data[:60_000], data[60_000:], b"")]
    (tmp_path / "a.nii.gz").write_bytes(b"".join(members) + bytes(100))
    for name in ("a.nii", "a.nii.gz"):
        np.testing.assert_array_equal(read_image(tmp_path / name).volume.values, volume.values)
