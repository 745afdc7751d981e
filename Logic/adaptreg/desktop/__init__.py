"""All that runs inside 3D Slicer. Nothing here loads torch."""
