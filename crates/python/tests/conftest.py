import os
import subprocess
import sys
import textwrap
from pathlib import Path

import pytest

os.environ.setdefault("TF_CPP_MIN_LOG_LEVEL", "3")
TESTDATA = Path(__file__).parents[3] / "testdata"


@pytest.fixture(scope="session")
def testdata():
    return TESTDATA


@pytest.fixture
def fresh(tmp_path):
    """Runs code in a new process, in the test's folder. TensorFlow is hidden unless it is asked for."""

    def run(code, tensorflow=False):
        hidden = "" if tensorflow else "sys.modules['tensorflow'] = None\n"
        program = f"import pickle, sys\n{hidden}import numpy as np\n{textwrap.dedent(code)}"
        done = subprocess.run(
            [sys.executable, "-c", program], cwd=tmp_path, capture_output=True, text=True, timeout=300
        )
        assert done.returncode == 0, done.stderr[-3000:]
        return done.stdout.strip()

    return run


@pytest.fixture
def text_model(tmp_path):
    """Loads a model from its text form."""
    import regraft

    def load(text):
        (tmp_path / "model.rg").write_text(textwrap.dedent(text))
        return regraft.load(tmp_path / "model.rg")

    return load
