import subprocess
import sys
from pathlib import Path

import pytest

from twinopt import formulations
from twinopt.cli import catalogue, main

PRINTED = Path(__file__).with_name("printed_svm_plus.py")
QUICK = ["--effort", "0.1"]


def test_the_table_has_a_row_for_each_model(capsys):
    names = ["SVM", "OneClassSVMPlus", "LapTWSVM", "JitteredKernel"]
    assert main(["verify", *names, *QUICK, "--jobs", "2"]) == 0
    head, *rows = (line.split() for line in capsys.readouterr().out.splitlines()[:5])
    for name, row in zip(names, rows, strict=True):
        cells = dict(zip(head, row, strict=True))
        assert (cells["model"], cells["verdict"], cells["checked"]) == (name, "verified", "hand")
        assert float(cells["primal"]) == pytest.approx(float(cells["dual"]), rel=1e-5)
        assert float(cells["accuracy"].rstrip("%")) > 70


def test_the_default_is_the_whole_catalogue():
    assert {*formulations.__all__, "VirtualSV", "JitteredKernel"} <= catalogue().keys()


def test_a_failure_in_a_file_exits_with_a_script_that_runs(capsys, tmp_path):
    assert main(["verify", f"{PRINTED}:PrintedSVMPlus"]) == 1
    output = capsys.readouterr().out
    script = output[output.index("import numpy") : output.index("print(report)")] + "print(report)"
    run = subprocess.run([sys.executable, "-c", script], cwd=tmp_path, capture_output=True)
    assert run.stdout.startswith(b"Wrong: ") and "0 of 1 verified" in output


def test_dual_prints_latex(capsys):
    assert main(["dual", "TBSVM"]) == 0
    assert r"\alpha" in (fragment := capsys.readouterr().out) and "documentclass" not in fragment
    assert main(["dual", f"{PRINTED}:PrintedSVMPlus", "--document"]) == 0
    assert r"\documentclass" in capsys.readouterr().out


@pytest.mark.parametrize("command", ["verify", "dual"])
@pytest.mark.parametrize(
    ("name", "message"),
    [
        ("tbsvm", "Did you mean TBSVM?"),
        ("absent.py:Model", "no file absent.py"),
        (f"{PRINTED}:Other", "Its models are: PrintedSVMPlus"),
        (f"{PRINTED}", "Name a class"),
        (f"{PRINTED}:np", "cannot be used as a model"),
    ],
)
def test_an_unknown_model_is_a_usage_error(capsys, command, name, message):
    assert main([command, name]) == 2
    assert message in capsys.readouterr().err


def test_a_file_that_raises_is_a_usage_error(capsys, tmp_path):
    (tmp_path / "broken.py").write_text("1 / 0")
    assert main(["verify", f"{tmp_path}/broken.py:Model"]) == 2
    assert "ZeroDivisionError" in capsys.readouterr().err


def test_a_colon_in_a_path_is_not_a_class(capsys, tmp_path):
    assert main(["dual", r"D:\work\absent.py"]) == 2
    assert r"no file D:\work\absent.py." in capsys.readouterr().err
    folder = tmp_path if sys.platform == "win32" else tmp_path / "D:"
    folder.mkdir(exist_ok=True)
    (file := folder / "mine.py").write_text(PRINTED.read_text())
    assert main(["dual", str(file)]) == 2
    assert "Name a class" in capsys.readouterr().err
    assert main(["dual", f"{file}:PrintedSVMPlus"]) == 0
