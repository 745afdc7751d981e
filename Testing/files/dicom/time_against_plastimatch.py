"""Times reading a structure set, carrying it through a saved transform and writing it, beside plastimatch.

python time_against_plastimatch.py MOVING_SLICES RTSTRUCT FIXED_SLICES transform.h5
"""

import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import SimpleITK as sitk

from adaptreg.files.dicom.series import read_series, read_series_header
from adaptreg.files.dicom.structures_in import read_structure_set
from adaptreg.files.dicom.structures_out import write_structure_set
from adaptreg.files.transforms import read_transform
from adaptreg.geometry.itk import to_itk
from adaptreg.geometry.sampling import grid_points
from adaptreg.propagation.structures import carry


def seconds():
    """On the clock, and of CPU in this process and its children."""
    return time.perf_counter(), sum(os.times()[:4])


def main(moving, contours, fixed, transform, folder):
    def ours():
        onto = read_series_header(fixed)
        structures = read_structure_set(contours, read_series(moving))
        write_structure_set(folder / "RS.dcm", carry(structures, read_transform(transform), onto.grid), onto)

    def plastimatch():
        options = {"input": contours, "referenced-ct": moving, "xf": field, "fixed": image, "output-dicom": folder}
        arguments = [part for name, value in options.items() for part in (f"--{name}", value)]
        subprocess.run(["plastimatch", "warp", "--xor-contours", *arguments], check=True, capture_output=True)

    print(f"imports: {time.process_time():.1f} s of CPU")
    # plastimatch is handed the same mapping as a finished vector field.
    volume, field, image = read_series(fixed).volume, folder / "field.mha", folder / "fixed.mha"
    vectors = read_transform(transform).map_grid(volume.grid) - grid_points(volume.grid)
    as_image = sitk.GetImageFromArray(vectors.numpy(), isVector=True)
    as_image.CopyInformation(to_itk(volume))
    sitk.WriteImage(as_image, field)
    sitk.WriteImage(to_itk(volume), image)
    for job in (ours, plastimatch) * 3:
        before = seconds()
        job()
        wall, cpu = (end - start for start, end in zip(before, seconds(), strict=True))
        print(f"{job.__name__}: {wall:.1f} s, {cpu:.1f} s of CPU")


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        main(*map(Path, sys.argv[1:]), Path(scratch))
