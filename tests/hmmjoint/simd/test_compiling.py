import os
import shutil
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest

import hmmjoint as hj
from hmmjoint._simd.compiling import traced_kernel
from hmmjoint._simd.elementary import exp, log
from hmmjoint._simd.ports import all_rows


@traced_kernel
def exp_and_log(_, values, out):
    def work():
        for rows in all_rows(values.shape[0]):
            for column, function in enumerate((exp, log)):
                rows.write(function(rows.read(values, (column,))), out, (column,))

    return work


@pytest.mark.parametrize(("dtype", "tolerance"), [(np.float32, 4e-7), (np.float64, 1e-15)])
def test_exp_and_log_are_accurate(dtype, tolerance):
    x = np.column_stack([np.linspace(-59, 80, 9999), np.geomspace(1e-30, 1e30, 9999)])
    x[:2] = [[-np.inf, 1], [0, 1]]
    x = x.astype(dtype).astype(float)
    out = np.empty_like(x)
    exp_and_log(dtype, None, x, out)
    assert out[:2].tolist() == [[0, 0], [1, 0]]
    for got, expected in ((np.log(out[2:, 0]), x[2:, 0]), (out[:, 1], np.log(x[:, 1]))):
        np.testing.assert_allclose(got, expected, rtol=tolerance, atol=tolerance)


def test_the_cache_is_reused_but_never_stale_and_need_not_be_writable(tmp_path):
    shutil.copytree(
        Path(hj.__file__).parent,
        tmp_path / "hmmjoint",
        ignore=shutil.ignore_patterns("__pycache__"),
    )
    program = (
        "import numpy, hmmjoint._model.drawing as f\n"
        "print(abs(f.complex_normal(numpy.random.default_rng(0), (1,))[0]))"
    )

    def draw(**variables):
        inherited = {k: v for k, v in os.environ.items() if k != "NUMBA_CACHE_DIR"}
        env = inherited | {"NUMBA_DEBUG_CACHE": "1", "PYTHONDONTWRITEBYTECODE": "1"} | variables
        output = subprocess.check_output(
            [sys.executable, "-c", program], cwd=tmp_path, env=env, text=True
        )
        return float(output.split()[-1]), "data loaded" in output

    kernels = tmp_path / "hmmjoint/_simd"
    value, loaded = draw()
    assert not loaded
    assert draw() == (value, True)
    callee = kernels / "elementary.py"
    callee.write_text(callee.read_text().replace('x.intrinsic("sqrt")', '2 * x.intrinsic("sqrt")'))
    assert draw() == (2 * value, False)
    shutil.rmtree(kernels / "__pycache__")
    (kernels / "__pycache__").touch()  # a file in a folder's place stops even root from writing
    assert draw(HOME=str(callee), XDG_CACHE_HOME=str(callee)) == (2 * value, False)


def test_disabling_the_compiler_gets_one_clear_line(tmp_path):
    frames = hj.simulate(hj.Link.from_db(snr_db=10), n_frames=20, n_symbols=200, rng=1)
    np.save(tmp_path / "y.npy", frames.received)
    options = ["--antennas", "1", "--pilot-period", "4", "--out", tmp_path / "out.npz"]
    done = subprocess.run(
        [sys.executable, "-m", "hmmjoint", "detect", tmp_path / "y.npy", *options],
        env=os.environ | {"NUMBA_DISABLE_JIT": "1"},
        capture_output=True,
        text=True,
    )
    assert done.returncode != 0
    assert "Traceback" not in done.stderr
    assert done.stderr.endswith("unset NUMBA_DISABLE_JIT\n")
