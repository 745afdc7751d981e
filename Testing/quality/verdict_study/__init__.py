"""Calibration and the held-out check of the verdict. The tests borrow `spoiling`."""
