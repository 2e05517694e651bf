"""The files that stages write."""

import numpy as np
import pytest

from knnlab.pipeline.outputs import write_json
from knnlab.utils.files import write_atomically


def test_write_json_rounds_floats_and_rejects_nan(tmp_path):
    path = tmp_path / "metrics.json"
    write_json(path, {"a": np.array([2 / 3, -0.0, 1e-7 / 3]), "k": np.int64(1234567)}, indent=None)
    expected = b'{"a": [0.666667, 0.0, 3.33333e-08], "k": 1234567}\n'
    assert path.read_bytes() == expected
    with pytest.raises(ArithmeticError):
        write_json(path, {"a": float("nan")})
    assert path.read_bytes() == expected


def test_interrupted_write_keeps_old_file_and_removes_temporary_file(tmp_path):
    path = tmp_path / "result.json"
    path.write_text("old")
    with pytest.raises(KeyboardInterrupt), write_atomically(path) as temporary_path:
        temporary_path.write_bytes(b"half")
        raise KeyboardInterrupt
    assert list(tmp_path.iterdir()) == [path]
    assert path.read_text() == "old"
