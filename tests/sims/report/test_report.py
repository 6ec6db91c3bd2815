import json
import math
from xml.etree import ElementTree

import numpy as np
import pandas as pd
import pytest
from matplotlib import pyplot
from scipy.io import loadmat

import sims
from tests.sims.helpers import hold, run, study

AWKWARD = ["=1+1", "_hidden", r"$\nonsense{$ [/bold]", 'a, "b"\nü']


@pytest.fixture(scope="module")
def out(tmp_path_factory):
    return tmp_path_factory.mktemp("report")


@pytest.fixture(scope="module")
def results(out):
    receivers = dict.fromkeys(AWKWARD, hold) | {"swept": {"function": hold, "every": [4, 8]}}
    link = {"snr_db": [0, 10, 80], "sir_db": [10, math.inf], "correlation": 1.0, "antennas": 2}
    yield run(study(receivers, link, frames=100), out)
    pyplot.close("all")


def test_the_csv_holds_the_rows_in_the_promised_order(results, out):
    table, rows = pd.read_csv(out / "results.csv"), pd.DataFrame(results.rows)
    promised = ["snr_db", "sir_db", "antennas", "every", "receiver", "frames", "bits", "bit_errors"]
    promised += ["ber", "ber_low", "ber_high", "frame_errors", "channel_mse", "channel_mse_high"]
    assert [name for name in table if name in promised] == promised
    assert list(table["receiver"][:4]) == ["'=1+1", *AWKWARD[1:]]
    pd.testing.assert_frame_equal(table.drop(columns="receiver"), rows.drop(columns="receiver"))


def test_the_mat_file_holds_the_columns_and_the_record(results, out):
    saved = loadmat(out / "results.mat", squeeze_me=True)
    assert list(saved["ber"]) == [row["ber"] for row in results.rows]
    assert list(saved["receiver"][:4]) == AWKWARD
    record = json.loads(saved["record"])
    assert record == json.loads((out / "study.json").read_text())
    assert record["study"]["link"]["snr_db"] == [0, 10, 80]
    assert record["versions"]["numpy"] == np.__version__
    assert (out / "report.txt").read_text(encoding="utf-8") == results.tables() + "\n"
    assert (out / "ber.pdf").read_bytes().startswith(b"%PDF")
    assert b"snr_db" in (out / "ber.png").read_bytes()


def test_names_stay_text_in_tables_and_legends(results):
    legend = [text.get_text() for text in results.plot().legends[0].get_texts()]
    assert legend == [*AWKWARD, "swept (every = 4)", "swept (every = 8)", "no errors seen"]
    assert all(name in results.tables() for name in AWKWARD[:3])


@pytest.mark.filterwarnings("error:Glyph", "error:constrained_layout not applied")
def test_awkward_text_stays_legible_and_harmless(tmp_path):
    names = [" =1+1", "a\x1b[2J", "a long name " * 12]
    shown = run(study(dict.fromkeys(names, hold), frames=1, report={"title": AWKWARD[2]}), tmp_path)
    assert pd.read_csv(tmp_path / "results.csv")["receiver"][0] == "' =1+1"
    assert r"a\x1b[2J" in str(shown)
    figure = shown.plot(x="snr_db")
    assert figure.get_suptitle() == AWKWARD[2]
    assert figure.legends[0].get_window_extent().width < figure.bbox.width


@pytest.mark.parametrize("gain", [4, -4, math.inf])
def test_a_difference_in_rate_is_that_of_the_rates_shown(gain):
    shown = run(study({"a": hold, "b": {"function": hold, "gain": gain}}, frames=100))
    [pair], (first, second) = shown.compare(metric="rate"), shown.rows
    assert pair["difference"] == pytest.approx(second["rate"] - first["rate"])
    assert -1 <= pair["difference_low"] < pair["difference"] < pair["difference_high"] <= 1


def test_no_errors_is_drawn_below_every_rate_and_its_bound_is_tabulated(results):
    [axes] = results.plot(sir_db=math.inf, receiver="=1+1").axes
    [mark] = [line for line in axes.lines if line.get_marker() == "v"]
    [(snr_db, height)] = mark.get_xydata()
    assert snr_db == 80 and axes.get_ylim()[0] < height < 1 / 15_000
    assert len(axes.collections) == 1  # the error bars of the other points
    assert (axes.get_title(), axes.get_xlabel()) == ("no interferer", "SNR (dB)")
    assert "no errors (< 3.70e-02)" in results.tables()


def test_a_plot_goes_on_the_users_axes_and_leaves_the_rest(results):
    figure, grid = pyplot.subplots(1, 3)
    [theirs] = grid[0].plot([0, 80], [1e-9, 1e-12], label="theory")
    size, open_before = figure.get_size_inches().tolist(), pyplot.get_fignums()
    assert results.plot("ber", ax=grid[0], receiver=AWKWARD[1:3]) is figure
    legend = [text.get_text() for text in grid[0].get_legend().get_texts()]
    assert legend[:2] == ["theory", " _hidden, SIR 10 dB"] and len(legend) == 6
    assert grid[0].get_ylim()[0] < min(theirs.get_ydata())
    assert not grid[1].has_data()
    results.plot("log_loss", ax=grid[1:])
    assert [axes.get_title() for axes in grid[1:]] == ["SIR 10 dB", "no interferer"]
    figure.draw_without_rendering()
    assert (figure.get_size_inches().tolist(), pyplot.get_fignums()) == (size, open_before)
    with pytest.raises(ValueError, match="each of the 2 panels"):
        results.plot(ax=grid)


def test_a_legend_says_what_a_receiver_is():
    shown = run(study(frames=1, report={"legend": {"hold": "the last pilot"}}))
    assert shown.plot().legends[0].get_texts()[0].get_text() == "hold: the last pilot"


@pytest.mark.parametrize(("points", "gains"), [(7, 3), (45, 2), (2, 30)])
def test_the_console_gets_a_summary_and_the_file_all(points, gains):
    receivers = {"a\nb": {"function": hold, "gain": range(1, gains + 1)}}
    shown = run(study(receivers, {"snr_db": range(points)}, n_symbols=800, frames=1))
    assert len(str(shown).splitlines()) <= 32 < len(shown.tables().splitlines())
    assert f"{shown.rows[1]['ber']:.2e}" in str(shown)
    assert "report.txt" in str(shown)


def test_a_notebook_gets_a_table_in_which_names_stay_text():
    shown = run(study({"<b>&": hold}, {"snr_db": [0, 10]}, frames=1))
    table = ElementTree.fromstring(shown._repr_html_())
    assert [cell.text for cell in table.iter("th")][:3] == ["snr_db", "receiver", "frames"]
    assert [line[1].text for line in table.find("tbody")] == ["<b>&"] * 2


@pytest.mark.parametrize(
    ("receiver", "hint"),
    [
        (lambda y, link: -hold(y, link), "check the sign"),
        (lambda y, link: (hold(y, link) < 0).astype(int), "not hard bits"),
        (lambda y, link: 0 * hold(y, link), None),
        (hold, None),
    ],
)
def test_llrs_of_the_other_sign_and_hard_bits_get_a_hint(receiver, hint, capsys):
    shown = run(study({"mine": receiver}, {"snr_db": [-20, 10]}, frames=50))
    for text in (str(shown), capsys.readouterr().err):
        assert "Hint for 'mine'" in text and hint in text if hint else "Hint" not in text


def test_any_swept_key_can_be_the_x_axis(results):
    assert len(results.plot(x="sir_db").axes) == 3
    assert results.plot(snr_db=0, sir_db=10).axes[0].get_xlabel() == "every"
    with pytest.raises(ValueError, match="did you mean 'channel_mse'"):
        results.plot("channel_ms")


def test_required_snr_inverts_the_rayleigh_formula():
    link = {"snr_db": [10, 12, 14, 16], "sir_db": None, "correlation": 0}
    [row] = run(study({"ideal": "known_channel"}, link, frames=2000)).required_snr(0.01)
    assert row["snr_db_low"] < 10 * math.log10(0.98**2 / (1 - 0.98**2)) < row["snr_db_high"]
    assert row["snr_db_high"] - row["snr_db_low"] < 0.5


def test_an_option_named_like_a_column_gets_its_own():
    receiver = {"function": lambda y, link, correlation: hold(y, link), "correlation": [0, 1]}
    rows = run(study({"a": receiver}, frames=1)).rows
    assert [(r["correlation"], r["receiver.correlation"]) for r in rows] == [(0.99, 0), (0.99, 1)]


def test_loading_needs_neither_the_study_nor_its_receivers(results, out):
    assert str(sims.load(out)) == str(results)


def test_a_figure_of_an_earlier_study_goes_but_a_users_own_stays(tmp_path):
    (tmp_path / "rate.png").write_text("mine")
    for metric in ("fer", "ber"):
        run(study(frames=1, report={"metrics": [metric]}), tmp_path)
    assert {file.name for file in tmp_path.glob("*.p??")} == {"ber.pdf", "ber.png", "rate.png"}
