"""`python -m hmmjoint detect`, against the library calls that it stands for."""

import subprocess
import sys
import tomllib

import numpy as np
import pytest
import scipy.io

import hmmjoint as hj
from hmmjoint._cli import command
from hmmjoint._learning.parameters import held_names, parameters_of
from hmmjoint._model.link_file import MAX_LINK_BYTES
from hmmjoint._recording import link_text
from tests.hmmjoint.recording.test_recording import captures_at, save_sigmf, saved

LINK = hj.Link.from_db(snr_db=15, sir_db=3, correlation=0.99, antennas=2, pilot_period=4)
LINK_TEXT = "snr_db = 15\nsir_db = 3\ncorrelation = 0.99\nantennas = 2\n[desired]\npower = 1\n"


@pytest.fixture(scope="module")
def frames():
    return hj.simulate(LINK, n_frames=32, n_symbols=200, rng=0)


@pytest.fixture
def detect(tmp_path, monkeypatch, capsys, frames):
    """Runs the command in a folder that holds rx.npy and link.toml."""
    monkeypatch.chdir(tmp_path)
    np.save("rx.npy", frames.received)
    (tmp_path / "link.toml").write_text(LINK_TEXT)

    def run(*arguments, fails=None):
        status = command.main(["detect", *" ".join(arguments[1:]).split(), str(arguments[0])])
        out, err = capsys.readouterr()
        if fails is None:
            assert (status, err) == (0, "")
            return out
        assert status != 0 and out == "" and err.count("\n") == 1 and fails in err, err

    return run


def link_in(text):
    return hj.Link.from_dict(tomllib.loads(text))


def result(name="out.npz"):
    with np.load(name) as file:
        return dict(file)


def test_a_given_link_gives_the_librarys_posterior_in_either_format(detect, frames):
    posterior = hj.BeliefPropagation()(frames.received, LINK)
    detect("rx.npy", "--link link.toml --out out.npz")
    detect("rx.npy", "--link link.toml --out out.mat")
    for written in (result(), scipy.io.loadmat("out.mat", squeeze_me=True)):
        for name in ("llr", "bits", "channel", "channel_variance", "interference", "missing"):
            np.testing.assert_array_equal(written[name], getattr(posterior, name))
        np.testing.assert_array_equal(written["log_likelihood"], posterior.log_likelihood)
        assert link_in(str(written["link"])).snr_db == pytest.approx(15)
        assert written["format_version"] == 1 and "interferer_llr" not in written


@pytest.mark.parametrize("name", ["a.npz", "v5.mat", "a.cf32", "a.sigmf.gz", "a.sigmf-collection"])
def test_every_format_gives_the_same_result(detect, frames, tmp_path, name):
    received = frames.received[:8].astype(np.complex64).astype(complex)
    path = saved(tmp_path, name, received.reshape(-1, 2))
    detect(path, "--link link.toml --frame-length 200 --out out.npz")
    np.testing.assert_array_equal(result()["llr"], hj.BeliefPropagation()(received, LINK).llr)


@pytest.mark.parametrize("scale", [1e-9, 3e4])
def test_the_link_is_fitted_at_any_scale_and_can_be_passed_back(detect, frames, tmp_path, scale):
    np.save("scaled.npy", scale * frames.received)
    text = detect("scaled.npy", "--antennas 2 --pilot-period 4 --out out.npz")
    link = link_in(text)
    assert link.desired.power / scale**2 == pytest.approx(1, rel=0.25)
    assert (link.snr_db, link.sir_db) == pytest.approx((15, 3), abs=1.5)
    true_links = hj.BeliefPropagation()(frames.received, LINK).bits
    assert (result()["bits"] != true_links).mean() < 1e-3

    (tmp_path / "fitted.toml").write_text(text)
    assert "Fitted" not in detect("scaled.npy", "--link fitted.toml --out again.npz")
    np.testing.assert_allclose(result("again.npz")["llr"], result()["llr"], rtol=1e-3, atol=1e-3)


def test_a_study_file_fixes_the_ratios_and_leaves_the_scale_to_the_fit(detect, frames, tmp_path):
    np.save("scaled.npy", 100 * frames.received)
    study = 'seed = 1\r\n[link]\r\nsnr_db = 15\r\nsir_db = 3\r\nfading = "gauss_markov"\r\n[stop]'
    (tmp_path / "study.toml").write_text(study, encoding="utf-8-sig", newline="")
    link = link_in(detect("scaled.npy", "--link study.toml --correlation 0.99"))
    assert (link.snr_db, link.sir_db, link.desired.correlation) == pytest.approx((15, 3, 0.99))
    assert link.desired.power == pytest.approx(1e4, rel=0.25)


def test_options_replace_the_files_keys(detect, tmp_path):
    text = "noise_variance = 1\n[desired]\npower = 1\ndoppler = 0.1\npilots = [1, 0, 0]"
    (tmp_path / "link.toml").write_text(text)
    options = "--snr-db 10 --sir-db inf --correlation 0.98 --pilot-period 4"
    expected = hj.Link.from_db(10, correlation=0.98, antennas=2)
    assert link_in(detect("rx.npy", "--link link.toml", options)) == expected


@pytest.mark.parametrize(
    "desired",
    [
        hj.User(constellation=hj.PSK8, pilots=(1, 0, 0)),
        hj.User(constellation=hj.Constellation((1, 2j)), pilots=(0, 1 - 1e-7j), preamble=(-1j, 0)),
        hj.User(preamble=(1, 1)),
    ],
)
def test_any_link_prints_as_toml_that_gives_it_back(desired):
    interferer = hj.User(power=0.1, correlation=0.5, constellation=hj.QAM16, pilots=(0, 1))
    link = hj.Link(desired=desired, interferer=interferer, noise_variance=0.01, antennas=3)
    text = link_text.fitted_text(hj.Fit(link, {}, 0.0, None, None, True))
    like, fixed = link_text.partial_link(tomllib.loads(text))
    assert like == link and parameters_of(like, held_names(fixed, like), 200) == []


def test_offsets_are_needed_and_work(detect, frames):
    stream = np.vstack([frames.received[-1, 1:4], *frames.received])
    np.save("raw.npy", stream * np.exp(0.1j * np.pi * np.arange(len(stream)))[:, None])
    given = "--link link.toml --frame-length 200 --frames 32 --out out.npz"
    detect("raw.npy", given, "--carrier-offset 0.05", fails="starts at symbol 3")
    expected = hj.BeliefPropagation()(frames.received, LINK).bits
    for options, left in (("--offset 3 --carrier-offset 0.05", 0), ("--pilot-offset 3", 0.05)):
        link = link_in(detect("raw.npy", given, options))
        assert link.desired.frequency_offset == pytest.approx(left, abs=1e-3)
        assert (result()["bits"] != expected).mean() < 1e-3


def test_a_given_link_still_has_its_dc_offset_found(detect, frames):
    np.save("dc.npy", frames.received + 1)
    link = link_in(detect("dc.npy", "--link link.toml --out out.npz"))
    np.testing.assert_allclose(link.dc_offset, 1, atol=0.02)
    assert (result()["bits"] != frames.bits).mean() < 0.01


def test_each_retune_is_a_frame_and_integers_need_only_their_dtype(detect, frames, tmp_path):
    expected = hj.BeliefPropagation()(frames.received, LINK).bits
    captures = captures_at(range(0, 6400, 200), frequency=range(32))
    path = save_sigmf(tmp_path / "a", frames.received.tobytes(), "cf64_le", captures=captures)
    detect(path, "--link link.toml --out out.npz")
    np.testing.assert_array_equal(result()["bits"], expected)
    (3000 * frames.received).view(float).round().astype("<i2").tofile("usrp_samples.dat")
    detect("usrp_samples.dat", "--antennas 2 --frame-length 200 --dtype int16 --out out.npz")
    assert (result()["bits"] != expected).mean() < 1e-3


def test_what_the_data_cannot_tell_is_marked(detect):
    np.save("clean.npy", hj.simulate(hj.Link.from_db(60, correlation=0.9), 16, 200, rng=0).received)
    text = detect("clean.npy", "--sir-db inf")
    assert "noise_variance undetermined" in text and "can't determine" in text.splitlines()[0]


def test_a_terminal_shows_the_steps(tmp_path, frames, monkeypatch, capsys):
    monkeypatch.setenv("FORCE_COLOR", "1")
    monkeypatch.setenv("TERM", "xterm")
    np.save(tmp_path / "rx.npy", frames.received)
    assert command.main(["detect", str(tmp_path / "rx.npy")]) == 0
    assert "detecting" in capsys.readouterr().err


def test_the_check_can_be_skipped(detect):
    detect("rx.npy", "--link link.toml --pilot-period 8", fails="pilots don't fit")
    detect("rx.npy", "--link link.toml --pilot-period 8 --no-check --out out.npz")
    assert result()["bits"].shape == (32, 175)


def test_the_plot_shows_each_antenna_and_the_files_own_name(detect, frames, tmp_path):
    received = frames.received.copy()
    received[0, 50] *= 1000
    np.save("$a_^$.npy", received)
    assert "1 missing" in detect("$a_^$.npy", "--link link.toml --plot track.svg")
    drawing = (tmp_path / "track.svg").read_text()
    assert all(text in drawing for text in ("antenna 1", "missing", "$a_^$.npy"))


@pytest.mark.parametrize("broken", ["numpy.savez", "matplotlib.figure.Figure.savefig"])
def test_a_failed_run_keeps_earlier_output(detect, tmp_path, monkeypatch, broken):
    def disk_fills(*arguments, **options):
        raise OSError("No space left on device")

    for name in ("out.npz", "track.png"):
        (tmp_path / name).write_text("earlier")
    before = {path: path.read_bytes() for path in tmp_path.iterdir()}
    options = "--link link.toml --out out.npz --plot track.png"
    detect("rx.npy", options, "--pilot-period 5", fails="pilots don't fit")
    monkeypatch.setattr(broken, disk_fills)
    detect("rx.npy", options, fails="No space")
    assert {path: path.read_bytes() for path in tmp_path.iterdir()} == before


@pytest.mark.parametrize(
    ("file", "options", "cause"),
    [
        ("absent.npy", "", "absent.npy"),
        ("rx.npy", "--antennas two", "--antennas"),
        ("rx.npy", "--antenas 2", "--antenas"),
        ("rx.npy", "--antennas 3", "no axis for 3"),
        ("rx.npy", "--constellation 65qam", "constellation must be"),
        ("rx.npy", "--snr-db nan", "snr_db"),
        ("rx.npy", "--out out.csv", ".npz .mat"),
        ("rx.npy", "--out absent/out.npz", "no folder"),
        ("rx.npy", "--link absent.toml", "absent.toml"),
        ("rx.npz", "--out ./rx.npz", "overwrite the recording"),
    ],
)
def test_mistakes_get_one_line(detect, frames, file, options, cause):
    np.savez("rx.npz", frames.received)
    detect(file, options, fails=cause)


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("", "holds no link"),
        ("snr_db: 20", "not TOML"),
        ("snr = 20", "did you mean 'snr_db'"),
        ("snr_db = [0, 10]", "snr_db must be a real number"),
        (LINK_TEXT.replace("power = 1", "power = 1e6"), "Leave the powers out"),
        ("desired = 1", "desired must be"),
        ("antennas = 2\n[link]\nsnr_db = 20", "antennas must be inside [link]"),
        pytest.param("#" * (MAX_LINK_BYTES + 1), "at most", id="too long"),
    ],
)
def test_faulty_link_files(detect, tmp_path, text, cause):
    (tmp_path / "link.toml").write_text(text)
    detect("rx.npy", "--link link.toml", fails=cause)


def test_help_loads_no_heavy_library():
    arguments = [sys.executable, "-X", "importtime", "-m", "hmmjoint", "detect", "--help"]
    done = subprocess.run(arguments, capture_output=True, text=True, check=True)
    loaded = {line.rpartition("|")[2].strip() for line in done.stderr.splitlines()}
    assert "Detect the bits" in done.stdout and "typer" in loaded
    assert not loaded & {"matplotlib", "h5py", "sigmf", "scipy.io", "scipy.optimize"}
