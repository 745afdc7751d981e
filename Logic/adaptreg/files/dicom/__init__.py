"""DICOM images, structure sets, doses and registrations, in and out."""
