import matplotlib
import pytest

import sims

matplotlib.use("agg")


@pytest.fixture
def no_exports(monkeypatch):
    """Figures take most of a small run's time."""
    monkeypatch.setattr(sims.Results, "export", lambda results, folder: None)
