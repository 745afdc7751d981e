import numpy as np
import pytest
import torch

from adaptreg.networks.views import BODY, FIXED, MOVING, SEEN, Field, view
from adaptreg_train.config import SOURCES, read_config
from adaptreg_train.crops import random_crop
from adaptreg_train.losses import mind_loss
from adaptreg_train.pairs import Pool
from adaptreg_train.synthetic.generator import Generator
from adaptreg_train.synthetic.public import FILES, public_files


@pytest.mark.parametrize("source", SOURCES)
def test_the_known_motion_aligns_a_pair_in_a_turned_and_mirrored_crop(source, request):
    scans = request.getfixturevalue("shared_data") / "train" if source in FILES else None
    made = Generator({source: 1}, scans, 4.0, sliding=True).pair((1,))
    grid, pass_mm = random_crop(np.random.default_rng(3), made, read_config("swin_compact")).passes[-1]

    def mismatch(share):
        views = view(made.pair, made.linear, Field(share * made.truth.vectors_mm, made.truth.grid), grid, pass_mm)
        return mind_loss(views[None, FIXED], views[None, MOVING], views[None, SEEN] * views[None, BODY])

    assert mismatch(1) < min(mismatch(0), mismatch(2))


def test_a_seed_gives_one_pair_and_held_out_pairs_are_others():
    pairs = [Generator({"neck_phantom": 1}, None, 8.0, held_out=held).pair((1,)) for held in (False, False, True)]
    first, again, other = (made.pair.fixed.at().values for made in pairs)
    assert torch.equal(first, again)
    assert not torch.equal(first, other)


@pytest.mark.parametrize("source", FILES)
def test_held_out_patients_are_not_trained_on(shared_data, source):
    trained, held = (set(public_files(shared_data / "train", source, held_out)) for held_out in (False, True))
    assert len(held) >= 4
    assert not trained & held


def test_the_pool_makes_each_pair_once_and_depends_on_the_step_alone():
    made = []
    pool = Pool(lambda number: made.append(number) or number, 4, 10)
    drawn = [pool.draw(step, np.random.default_rng(step)) for step in range(200)]
    assert len(made) == len(set(made)) <= 23
    assert drawn[150] == Pool(lambda number: number, 4, 10).draw(150, np.random.default_rng(150))
