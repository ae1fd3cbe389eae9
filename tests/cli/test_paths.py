"""No command loses a file, and each says so before it reads anything."""

import os
import subprocess
import sys

import pytest

import nsmm_jax as nj
from nsmm_jax.cli import build_parser
from nsmm_jax.cli.paths import Input, Output, OutputFolder
from nsmm_jax.runtime.errors import InputError
from nsmm_jax.storage import files

MINE = ["t.csv", "q.csv", "components.csv", "filter.png", "p/panel.csv", "p/tables/table_1.csv"]
MINE += ["A_2019-05-13_0_1_message_1.csv", "A_2019-05-13_0_1_orderbook_1.csv"]


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("fit t.csv --quotes q.csv --values q.csv", "one of the input files"),
        ("fit t.csv --save soft.csv", "one of the input files"),
        ("fit t.csv --report hard.csv", "one of the input files"),
        (f"fit {MINE[-2]} --values {MINE[-1]}", "one of the input files"),
        ("fit t.csv --values x --running p/../x", "written twice"),
        ("study --estimates x.png --figure x.png", "written twice"),
        ("decompose components.csv --out .", "one of the input files"),
        ("decompose t.csv --out links", "one of the input files"),
        ("volatility filter.png --out .", "one of the input files"),
        ("panel p --out p", "one of the input files"),
        ("panel p/tables --out p", "one of the input files"),
        ("panel t.csv --out new --report new/panel.csv", "written twice"),
        ("decompose t.csv --out q.csv", "cannot hold results"),
        ("crosscheck t.csv --values absent/x.csv", "no folder"),
    ],
)
def test_refused_before_any_work(command, tmp_path, line, message):
    for folder in ("p/tables", "links"):
        (tmp_path / folder).mkdir(parents=True)
    for name in MINE:
        (tmp_path / name).write_text("mine")
    (tmp_path / "soft.csv").symlink_to("t.csv")
    (tmp_path / "links/events.csv").symlink_to("../t.csv")
    (tmp_path / "hard.csv").hardlink_to(tmp_path / "t.csv")
    status, printed = command(*line.split())
    assert (status, message in printed.err) == (1, True), printed.err
    assert {(tmp_path / name).read_text() for name in MINE} == {"mine"}


def test_the_library_guards_a_panel_too(tmp_path):
    (tmp_path / "panel.csv").write_text("time,price\n")
    with pytest.raises(InputError, match="one of the input files"):
        nj.fit_panel(tmp_path, out=tmp_path)


@pytest.mark.parametrize("line", ["fit absent.csv --values shut/x.csv", "decompose absent.csv --out shut"])
def test_a_folder_that_cannot_be_written(command, tmp_path, monkeypatch, line):
    def denied(dir):  # permissions would not bind root
        raise PermissionError(13, "Permission denied")

    (tmp_path / "shut").mkdir()
    monkeypatch.setattr(files.tempfile, "TemporaryFile", denied)
    assert "cannot be written" in command(*line.split())[1].err


def test_every_argument_that_names_a_file_is_declared():
    for name, parser in build_parser()._subparsers._group_actions[0].choices.items():
        for action in parser._actions:
            if action.metavar in ("FILE", "FOLDER", "CSV", "NC", "HTML", "PNG"):
                declared = action.type and action.type("a.png")
                assert isinstance(declared, Input | Output | OutputFolder), (name, action.dest)


def test_a_closed_pipe_ends_quietly():
    reader, writer = os.pipe()
    os.close(reader)
    code = "import sys, nsmm_jax.cli as cli; sys.exit(cli.main(['--help']))"
    done = subprocess.run([sys.executable, "-c", code], stdout=writer, stderr=subprocess.PIPE)
    os.close(writer)
    assert done.stderr == b""


def test_a_killed_saves_draft_is_cleared_and_a_running_one_survives(tmp_path, monkeypatch):
    with monkeypatch.context() as killed:
        killed.setattr(files.Path, "replace", lambda *_: None)
        killed.setattr(files.Path, "unlink", lambda *_, **__: None)
        files.write_whole(tmp_path / "a", "lost")
    assert [file.suffix for file in tmp_path.iterdir()] == [".part"]

    def another_save_overtakes(descriptor):
        monkeypatch.undo()
        files.write_whole(tmp_path / "a", "first")

    monkeypatch.setattr(files.os, "fsync", another_save_overtakes)
    files.write_whole(tmp_path / "a", "second")
    assert {file.name: file.read_text() for file in tmp_path.iterdir()} == {"a": "second"}
