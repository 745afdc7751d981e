"""Images, structures, transforms and DICOM, in and out."""
