import numpy as np

from hmmjoint._simd.algebra import Hermitian, factorised
from hmmjoint._simd.compiling import traced_kernel
from hmmjoint._simd.ports import all_rows

SIZE = 9


@traced_kernel
def solve_for_ones(_, matrices, out):
    def work():
        for rows in all_rows(matrices.shape[0]):
            a = Hermitian.of(SIZE, lambda i, j, rows=rows: rows.read(matrices, (i, j)))
            for i, x in enumerate(factorised(a, least_pivot=0.5).solved((1.0,) * SIZE)):
                rows.write(x, out, (i,))

    return work


def solved(least_eigenvalue):
    rng = np.random.default_rng(1)
    axes = np.linalg.qr(rng.normal(size=(500, SIZE, SIZE))).Q
    matrices = axes * rng.uniform(least_eigenvalue, 1, (500, 1, SIZE)) @ axes.mT
    out = np.empty((500, SIZE))
    solve_for_ones(np.float64, None, matrices, out)
    return matrices, out


def test_a_least_pivot_changes_nothing_within_its_range():
    matrices, out = solved(least_eigenvalue=0.5)
    np.testing.assert_allclose(out, np.linalg.solve(matrices, np.ones(SIZE)), atol=1e-12)


def test_a_least_pivot_keeps_the_solution_bounded_for_an_indefinite_matrix():
    assert abs(solved(least_eigenvalue=-10)[1]).max() < 1000
