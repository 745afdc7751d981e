import pytest

from adaptreg.methods.pipeline import run
from adaptreg.phantoms.patient import make_patient
from adaptreg.propagation.structures import carry


@pytest.fixture(scope="session")
def judged_patient():
    return make_patient("neck", 7, spacing_mm=3.0)


@pytest.fixture(scope="session")
def good_registration(judged_patient):
    return run(judged_patient.fixed, judged_patient.moving)


@pytest.fixture(scope="session")
def carried_structures(judged_patient, good_registration):
    return carry(judged_patient.moving_structures, good_registration.fixed_to_moving, judged_patient.fixed.grid)
