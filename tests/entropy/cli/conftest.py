import shlex

import pytest

from entropy._cli.commands import main


@pytest.fixture
def run(capsys, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)

    def run(line):
        return main(shlex.split(line)), *capsys.readouterr()

    return run
