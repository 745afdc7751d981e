import pytest

from adaptreg.errors import InputError
from adaptreg_train.cli import main
from adaptreg_train.config import read_config


def test_the_published_recipes():
    patches, swin = read_config("patchregnet_mr_mr"), read_config("diffeoswin")
    assert (patches.fit.epochs, patches.fit.learning_rate, patches.loss.diffusion) == (120, 1e-4, 1.0)
    assert (patches.network.input_size, patches.data.rotation_deg) == ((160, 160, 128), 30)
    assert (swin.fit.batch, swin.fit.learning_rate, swin.network.depths) == (8, 2e-4, (2, 4, 9))


def test_a_file_from_windows_extends_a_built_in_config_and_takes_overrides(tmp_path):
    path = tmp_path / "ours.toml"
    path.write_bytes('extends = "diffeoswin"\r\n[fit]\r\nbatch = 2\r\n'.encode("utf-8-sig"))
    config = read_config(path, ["data.fold=3", "loss.surface_structure=Leber", "network.input_size=[64, 64, 32]"])
    assert (config.name, config.fit.batch, config.fit.learning_rate) == ("ours", 2, 2e-4)
    assert (config.data.fold, config.loss.surface_structure, config.network.input_size) == (3, "Leber", (64, 64, 32))


def test_epochs_replace_inherited_steps():
    plan = read_config("fine_tune_diffeoswin", ["fit.epochs=50"]).fit
    assert (plan.steps, plan.epochs) == (0, 50)


def test_a_file_may_bear_the_name_of_the_config_that_it_extends(tmp_path):
    (path := tmp_path / "diffeoswin.toml").write_text('extends = "diffeoswin"\n[fit]\nstart_from = "old/w.safetensors"')
    assert read_config(path).fit.start_from == str(tmp_path / "old/w.safetensors")


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("[fit]\nstep = 3", "fit.step is not a setting"),
        ("[fitting]\nsteps = 3", "fitting is not a table"),
        ("fit = 3", "fit is not a table"),
        ('[fit]\nsteps = "3"', "fit.steps must be"),
        ("[fit]\nlearning_rate = -1.0", "fit.learning_rate must be"),
        ("[fit]\nlearning_rate = 0,001", "not valid TOML"),
        ("[fit]\nbatch = 0", "cannot be 0"),
        ('[loss]\nmeasure = "mi"', "loss.measure is one of"),
        ("[loss]\nknown_motion = 1", "no known motion"),
        ('[network]\npreset = "large"', "network.preset must be one of"),
        ("[network]\ninput_size = [64, 64]", "three positive"),
        ("[network]\npasses_mm = [4.0, 4.0, 4.0]", "three positive"),
        ("[network]\ndecoder_channels = [8]", "decoder_channels needs 6"),
        ("[network]\nheads = 5", "among 5 heads"),
        ("format_version = 2", "format_version 1"),
    ],
)
def test_a_mistake_is_named(tmp_path, text, cause):
    (path := tmp_path / "ours.toml").write_text(f'extends = "diffeoswin"\n{text}\n')
    with pytest.raises(InputError, match=rf"ours\.toml: .*{cause}"):
        read_config(path)


@pytest.mark.parametrize(
    ("config", "cause"), [("nothing", "swin_compact"), ("diffeoswin", "--data"), ("swin_compact", "--data")]
)
def test_a_refusal_is_one_line_and_writes_nothing(tmp_path, capsys, config, cause):
    assert main(["fit", config, "--out", str(tmp_path / "run")]) == 2
    (line,) = capsys.readouterr().err.splitlines()
    assert cause in line
    assert not (tmp_path / "run").exists()
