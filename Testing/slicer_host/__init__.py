"""A stand-in for the desktop application, around Slicer's real MRML core. See docs/slicer.md for what it proves."""
