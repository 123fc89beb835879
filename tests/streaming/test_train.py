import io
import sys
import tracemalloc
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal

from skcrowd import CrowdLogisticRegression
from skcrowd.cli import main
from skcrowd.cli.train import _reader
from skcrowd.cli.train._model_file import read_model
from skcrowd.workers import WorkerModel

FIXTURES = Path(__file__).parents[1] / "fixtures"
# Simulated examples, the model that format version 1 stored for them, and its predictions.
# Later releases must open this model, so it is never regenerated.
EXAMPLES, MODEL = (FIXTURES / f"model_v1.{kind}" for kind in ("txt", "npz"))
SMALL = "--feature-bits 8 --worker-bits 6"
TRAIN = f"in.txt --classes 0,1,2 {SMALL}"


def simulate(n_examples, n_classes=3, seed=0):
    """Return lines on which three of 20 workers, all 80% right, have voted; and the truth."""
    rng = np.random.default_rng(seed)
    truth, lines = rng.integers(n_classes, size=n_examples), []
    for row, y in enumerate(truth):
        said = (y + rng.integers(1, n_classes, 3) * (rng.random(3) > 0.8)) % n_classes
        votes = ",".join(map("w{}:{}".format, rng.permutation(20), said))
        signal = " ".join(f"x{k}:{rng.normal(2.5 * (k == y)):.2f}" for k in range(n_classes))
        lines.append(f"{votes} id{row}|signal {signal} |noise n{rng.integers(30)}\n")
    return "".join(lines), truth


@pytest.fixture
def train(tmp_path, monkeypatch, capsys):
    """Run the command in a folder that holds in.txt; return what it prints, or its error."""
    monkeypatch.chdir(tmp_path)
    Path("in.txt").write_text(simulate(60)[0])

    def run(arguments, stdin=b"", status=0):
        monkeypatch.setattr(sys, "stdin", io.TextIOWrapper(io.BytesIO(stdin)))
        assert main(["train", *arguments.split()]) == status
        return capsys.readouterr()[bool(status)]

    return run


def progress(output):
    return [line.split() for line in output.split("\n\n")[0].splitlines()[2:]]


def test_it_learns_the_classes_and_the_crowd(train):
    output = train(f"--classes 0,1,2 {SMALL} --save m", simulate(3000)[0].encode())
    assert [int(row[4]) for row in progress(output)] == [*(2**k for k in range(12)), 3000]
    confusion = np.loadtxt(output.splitlines()[-3:])[:, 1:]
    assert_allclose(confusion, 0.1 + 0.7 * np.eye(3), atol=0.05)

    text, truth = simulate(500, seed=1)
    train("--test-only m --predictions p.csv", text.encode())
    predictions = pd.read_csv("p.csv")
    assert predictions["tag"].tolist() == [f"id{row}" for row in range(500)]
    accuracy = predictions[["prediction", "consensus"]].eq(truth, axis=0).mean()
    assert 0.9 < accuracy["prediction"] < accuracy["consensus"]


def test_training_is_partial_fit_and_nothing_else(train):
    settings = "--learning-rate 0.5 --initial-t 7 --power-t 0.4 -C 3"
    output = train(f"{TRAIN} {settings} --passes 2 --save m")
    model = CrowdLogisticRegression(
        3, worker_model=WorkerModel(n_buckets=64), learning_rate=0.5, initial_t=7, power_t=0.4
    )
    (block,) = _reader.read_blocks(io.StringIO(simulate(60)[0]), "", list("012"), 8)
    for rows in [*np.split(np.arange(60), [1, 2, 4, 8, 16, 32]), *np.split(np.arange(60), [4])]:
        model.partial_fit(block.X[rows], block.votes[rows])

    stored = read_model(Path("m"))
    log_prior = stored.log_prior(block.X)
    assert_allclose(np.exp(log_prior), model.predict_proba(block.X), rtol=1e-12)
    consensus, _ = stored.posterior(log_prior, block.votes)
    assert_allclose(consensus, model.predict_proba(block.X, block.votes), rtol=1e-12)
    rows = np.array([row[:5] for row in progress(output)], dtype=float)
    expected = model.progressive_log_likelihood_, model.progressive_cross_entropy_
    assert_allclose(rows[-1, [0, 2]], expected, atol=1e-5)
    # Every example has three votes, so the windows weigh as much as they are long.
    windows = np.diff(rows[:, 4], prepend=0)
    assert_allclose(np.average(rows[:, [1, 3]], 0, windows), expected, atol=1e-5)


@pytest.mark.parametrize("n_classes", [2, 3])
def test_a_pipe_a_file_and_a_saved_model_agree_exactly(train, n_classes, monkeypatch):
    monkeypatch.setattr(_reader, "BLOCK_EXAMPLES", 25)
    text = "'first|noise n1\n" + simulate(60, n_classes)[0] + "1\n|\nstranger:0,:1 |a b:1e-320\n"
    Path("in.txt").write_text(text)
    settings = f"--classes {','.join('012'[:n_classes])} {SMALL} --passes 3"
    output = train(f"in.txt {settings} --predictions file.csv")
    assert train(f"- {settings} --predictions pipe.csv --save m", text.encode()) == output
    assert progress(output)[-1][4] == "192"
    train("in.txt --test-only m --predictions saved.csv")
    assert len({Path(f"{name}.csv").read_text() for name in ("file", "pipe", "saved")}) == 1
    assert pd.read_csv("saved.csv").drop(columns="tag").notna().all(axis=None)


def test_testing_reports_the_likelihood_of_a_true_label(train):
    output = train(f"--test-only {MODEL} --predictions p.csv", b"2 |signal x1:1\n|signal x0\n")
    row = pd.read_csv("p.csv").iloc[0]
    assert (row["prediction"], row["consensus"]) == (1, 2)
    log_proba = np.log(row["prediction_2"])
    assert progress(output)[1][:4] == [f"{log_proba:.5f}", "-", f"{-log_proba:.5f}", "-"]


def test_memory_does_not_grow_with_the_stream(train, monkeypatch):
    monkeypatch.setattr(_reader, "BLOCK_EXAMPLES", 32)
    line, peaks = "a:1 ".ljust(20_000, "t") + "|n x\n", []
    for n_lines in (128, 512):
        Path("in.txt").write_text(line * n_lines)
        tracemalloc.start()
        train(f"{TRAIN} --passes 2")
        peaks.append(tracemalloc.get_traced_memory()[1])
        tracemalloc.stop()
    assert peaks[1] < 1.3 * peaks[0]


@pytest.mark.parametrize(("version", "rtol"), [(1, 1e-10), (2, 1e-5)])
def test_a_stored_model_still_predicts_the_same(train, version, rtol):
    stored = FIXTURES / f"model_v{version}"
    train(f"{EXAMPLES} --test-only {stored}.npz --predictions p.csv")
    pd.testing.assert_frame_equal(pd.read_csv("p.csv"), pd.read_csv(f"{stored}.csv"), rtol=rtol)


def test_a_model_is_stored_with_the_arrays_of_version_2(train):
    train(f"{TRAIN} --save m")
    with np.load("m", allow_pickle=False) as file, np.load(FIXTURES / "model_v2.npz") as stored:
        assert set(file) == {name for name in stored if not name.startswith("truth_")}


@pytest.mark.parametrize(
    ("change", "complaint"),
    [
        ({"version": 3, "coef": None}, "m.npz has model format version 3.*Upgrade skcrowd"),
        ({"format": "other"}, "not a model"),
        ({"coef": np.zeros((3, 5))}, "coef has the wrong shape"),
        ({"intercept": np.full(3, np.nan)}, "intercept .* not finite"),
        ({"classes": np.array(list("012"), dtype=object)}, "not a model"),  # it would be unpickled
    ],
)
def test_other_files_are_refused(tmp_path, change, complaint):
    with np.load(MODEL) as file:
        np.savez(tmp_path / "m.npz", **dict(file) | change)
    with pytest.raises(ValueError, match=complaint):
        read_model(tmp_path / "m.npz")


def test_a_damaged_model_is_refused_or_unharmed(tmp_path):
    rng, path, whole = np.random.default_rng(0), tmp_path / "m", MODEL.read_bytes()
    coef, refusals = read_model(MODEL).coef, []
    for at in rng.integers(len(whole), size=150):
        for damaged in (whole[:at], whole[:at] + bytes([whole[at] ^ 0xFF]) + whole[at + 1 :]):
            path.write_bytes(damaged)
            try:
                assert_array_equal(read_model(path).coef, coef)
            except ValueError as error:
                refusals.append(str(error))
    assert len(refusals) > 200
    assert all(message.startswith(f"{path} is damaged") for message in refusals)


@pytest.mark.parametrize(
    ("stdin", "complaint"),
    [
        (b"1 |n x\n7 |n x\n", "standard input, line 2: got the label '7'"),
        (b"", "no votes or true labels"),
        (b"|n x\n", "no votes or true labels"),
        ("1 |n café\n".encode("cp1252"), "--encoding"),
        ("1 |n x\n".encode("utf-16"), "--encoding"),
    ],
)
def test_a_failed_run_leaves_earlier_files_alone(train, stdin, complaint):
    for name in ("m", "p.csv"):
        Path(name).write_text("earlier")
    assert complaint in train("--classes 0,1 --save m --predictions p.csv", stdin, status=1)
    assert {path.name for path in Path().iterdir()} == {"in.txt", "m", "p.csv"}
    assert Path("m").read_text() == Path("p.csv").read_text() == "earlier"


@pytest.mark.parametrize(("saved_as", "flag"), [("utf-8-sig", ""), ("utf-16", "--encoding utf-16")])
def test_windows_files_read_the_same(train, saved_as, flag):
    text = EXAMPLES.read_text().replace("\n", "\r\n")
    expected = train(f"{EXAMPLES} --test-only {MODEL}")
    assert train(f"--test-only {MODEL} {flag}", text.encode(saved_as)) == expected


@pytest.mark.parametrize(
    ("arguments", "complaint"),
    [
        (f"{TRAIN} --save in.txt", "named twice"),
        (f"{TRAIN} --save nowhere/m", "nowhere/m"),
        (f"{TRAIN} --predictions .", "Not a file"),
        (f"{TRAIN} --encoding latin-99", "Unknown encoding"),
        ("missing.txt --classes 0,1", "missing.txt"),
        (f"in.txt --test-only {MODEL} --passes 2 -C 1", "leave out --passes, -C"),
        (f"--test-only {MODEL}", "input is empty"),
    ],
)
def test_mistaken_arguments_are_explained(train, arguments, complaint):
    assert complaint in train(arguments, status=1)


@pytest.mark.parametrize("setting", ["--passes 0", "--feature-bits 27", "--power-t -1", "-C 0"])
def test_settings_out_of_range_are_refused(train, setting, capsys):
    with pytest.raises(SystemExit):
        train(f"{TRAIN} {setting}")
    assert f"{setting.split()[0]}: expected a" in capsys.readouterr().err


def test_a_model_too_large_is_refused_before_reading(train):
    error = train("absent.txt --classes 0,1,2,3,4,5,6,7,8,9 --feature-bits 26", status=1)
    assert "use --feature-bits 24 or fewer" in error


def test_a_class_may_start_with_a_minus(train):
    train(f"--classes -1,1 {SMALL} --save model.npz", b"ann:-1 |w a\nbo:1 |w b\n")
    assert read_model(Path("model.npz")).classes.tolist() == ["-1", "1"]


def test_accents_are_one_feature_except_to_a_model_that_kept_them_apart(train):
    train(f"--classes 0,1 {SMALL} --save new.npz", "0 |w caf\u00e9\n1 |w tea\n".encode() * 20)
    with np.load("new.npz") as arrays:
        np.savez("old.npz", **{name: arrays[name] for name in arrays if name != "composed"})
    for model, n_different in (("new.npz", 1), ("old.npz", 2)):
        train(f"--test-only {model} --predictions p.csv", "|w caf\u00e9\n|w cafe\u0301".encode())
        assert pd.read_csv("p.csv")["prediction_0"].nunique() == n_different
