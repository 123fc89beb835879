import io

import numpy as np
import pytest
import scipy.sparse as sp
from numpy.testing import assert_array_equal
from sklearn.utils import murmurhash3_32

from skcrowd.cli.train import _reader
from skcrowd.cli.train._reader import MAX_LINE_LENGTH, read_blocks

CLASSES, BITS = ["0", "1", "2"], 16

# The example in P. Mineiro, "Logistic Regression for Crowdsourced Data", 2011.
BLOG_LINE = (
    "A26E8CJMP5S4WN:2,A8H56XB9K7DB5:2,AU9LVYE38Q6S2:2,AHGJTOTIPCL8X:2 WONBOTTLES,180279525"
    "|firstname taste |restname this ? ?? |lang en |description weed girls life cool #team "
    "yoooooooo #teamblasian #teamgemini #teamcoolin #teamcowboys |utc_offset utc_offset_-18000 "
    "|profile sidebar_252429 background_1a1b1f |location spacejam'n in my jet fool"
)


def read(text, classes=CLASSES, bits=BITS):
    return list(read_blocks(io.StringIO(text, newline=None), "in.txt", classes, bits))


def column(namespace, name, bits=BITS):
    of_namespace, of_name = (murmurhash3_32(text, positive=True) for text in (namespace, name))
    return (1000003 * of_namespace + of_name) % 2**bits


def meaning(block, row):
    """Return the votes, truth, tag and features of one example, as plain objects."""
    one = block[row : row + 1]
    votes, workers = one.votes, [*one.votes.workers, ""]
    cast = zip(votes.worker_codes, votes.classes[votes.label_codes], strict=True)
    return (
        sorted((workers[code], label) for code, label in cast),
        [*votes.classes, None][votes.gold_codes[0, 0]],
        one.tags[0],
        dict(zip(one.X.indices.tolist(), one.X.data.tolist(), strict=True)),
    )


def test_the_blogs_line():
    votes, truth, tag, features = meaning(read(BLOG_LINE)[0], 0)
    assert [label for _, label in votes] == ["2"] * 4
    assert votes[0][0] == "A26E8CJMP5S4WN"
    assert (truth, tag, len(features)) == (None, "WONBOTTLES,180279525", 23)
    assert features[column("lang", "en")] == features[column("location", "spacejam'n")] == 1


def test_the_hash_is_the_published_murmurhash3():
    (block,) = read("| test", bits=26)  # the nameless namespace has the hash 0
    assert block.X.indices.tolist() == [0xBA6BD213 % 2**26]


@pytest.mark.parametrize(
    ("line", "votes", "truth", "tag", "features"),
    [
        ("1|n a", [], "1", "", {("n", "a"): 1}),
        ("a:0,2 x|n a a", [("a", "0")], "2", "x", {("n", "a"): 2}),
        ("'1|n a:-2.5e1", [], None, "1", {("n", "a"): -25}),
        ("a:1 'b:1 | a |n:0.5 a:3", [("a", "1")], None, "b:1", {("", "a"): 1, ("n", "a"): 1.5}),
        (":1,:1,a:0,a:2", [("", "1"), ("", "1"), ("a", "2")], None, "", {}),
        ("1,1 http://x|a b|b a", [], "1", "http://x", {("a", "b"): 1, ("b", "a"): 1}),
        ("|", [], None, "", {}),
        ("|:2 a||n:3|m b:2|", [], None, "", {("", "a"): 2, ("m", "b"): 2}),
        (
            "|n a\u3000b:\u0663\x1fa\0",
            [],
            None,
            "",
            {("n", "a"): 1, ("n", "b"): 3, ("n", "a\0"): 1},
        ),
    ],
)
def test_hand_worked_lines(line, votes, truth, tag, features):
    hashed = {column(*pair): value for pair, value in features.items()}
    assert meaning(read(line)[0], 0) == (votes, truth, tag, hashed)


@pytest.mark.parametrize(
    ("line", "complaint"),
    [
        ("a:3 |n x", "label '3' in 'a:3'; expected one of '0', '1', '2'"),
        ("tag|n x", "label 'tag'.*start a tag with '"),
        ("a:1, |n x", "label ''"),
        ("a:1 b:2|n x", "Join labels with commas"),
        ("a:1, b:2 |n x", "Join labels with commas"),
        ("1 2.0 |n x", "at most a tag"),
        ("a:1;b:2 |n x", "Join votes with commas"),
        ("a:1 x y", "features with |"),
        ("0,1 |n x", "true labels"),
        *(
            (f"1 |n {word}", "finite number")
            for word in ("x:", ":1", "x:1,5", "x:nan", "x:-inf", "x:1e39", "http://x", "|m:y")
        ),
    ],
)
def test_a_malformed_line_is_named(line, complaint):
    with pytest.raises(ValueError, match=f"^in.txt, line 3: .*{complaint.replace('|', '[|]')}"):
        read(f"1 |n x\n\n{line}\n1 |n x\n")


def test_the_first_of_several_malformed_lines_is_named():
    with pytest.raises(ValueError, match=r"line 6: got 'y:z'"):
        read("1 |n x\n" * 5 + "1 |n x:1 y:z\n7 |n x\n" * 4)


@pytest.mark.parametrize("classes", [["a"], ["a", "a"], ["a", ""], ["a", "b c"], ["a", "'b"]])
def test_classes_must_be_distinct_and_spellable(classes):
    with pytest.raises(ValueError, match="two or more different names"):
        read("a", classes)


def test_an_endless_line_is_refused_at_the_limit():
    assert len(read("1 |n ".ljust(MAX_LINE_LENGTH, "x") + "\n")[0]) == 1
    file = io.StringIO("x" * 2 * MAX_LINE_LENGTH)
    with pytest.raises(ValueError, match="line 1: got more than 10,000,000 characters"):
        list(read_blocks(file, "in.txt", CLASSES, BITS))
    assert file.tell() == MAX_LINE_LENGTH + 1


def test_long_lines_make_short_blocks(monkeypatch):
    monkeypatch.setattr(_reader, "BLOCK_CHARACTERS", 100)
    assert [len(block) for block in read(("1 |n ".ljust(49, "x") + "\n") * 5)] == [2, 2, 1]


def random_example(rng, bits):
    """Return a line with random spacing, and what it means."""

    def name():
        return "".join(rng.choice(list("ab1é字#._-'\""), rng.integers(1, 3)))

    def gap():
        return rng.choice([" ", "  ", "\t"])

    named = {"w" + name(): rng.choice(CLASSES) for _ in range(rng.integers(4))}
    votes = [*named.items(), *(("", rng.choice(CLASSES)) for _ in range(rng.integers(3)))]
    truth, tag = rng.choice([None, *CLASSES]), rng.choice(["", "t" + name()])
    labels = [f"{worker}:{label}" for worker, label in votes] + [truth] * (truth is not None)
    line = rng.choice(["", gap()]) + ",".join(rng.permutation(labels))
    if tag:
        line += gap() + (tag if labels and rng.random() < 0.5 else f"'{tag}{gap()}")
    features = {}
    for _ in range(rng.integers(1, 4)):
        namespace, scale = rng.choice(["", name()]), rng.choice([1, 0.5])
        line += f"|{namespace}" + f":{scale}" * bool(scale != 1)
        for _ in range(rng.integers(4)):
            feature, value = name(), rng.choice([1, rng.integers(-9, 9) / 4])
            line += gap() + feature + f":{value}" * bool(value != 1)
            at = column(str(namespace), feature, bits)
            features[at] = features.get(at, 0) + scale * value
        line += rng.choice(["", gap()])
    return line, (sorted(votes), truth, tag, features)


@pytest.mark.parametrize("seed", range(4))
def test_what_is_written_is_read_whatever_the_spacing_and_the_blocks(seed, monkeypatch):
    rng, bits = np.random.default_rng(seed), [3, 16][seed % 2]
    lines, expected = zip(*(random_example(rng, bits) for _ in range(150)), strict=True)
    text = "".join(line + rng.choice(["\n", "\r\n", "\n \n"]) for line in lines)
    (whole,) = read(text, bits=bits)
    monkeypatch.setattr(_reader, "BLOCK_EXAMPLES", 40)
    blocks = read(text, bits=bits)
    assert [meaning(block, row) for block in blocks for row in range(len(block))] == list(expected)
    assert_array_equal(sp.vstack([block.X for block in blocks]).data, whole.X.data)


def test_a_damaged_line_is_refused_by_number_or_leaves_its_neighbours_alone():
    rng, refusals = np.random.default_rng(0), []
    for _ in range(150):
        (before, first), (line, _), (after, last) = (random_example(rng, BITS) for _ in range(3))
        at = rng.integers(len(line))
        line = line[:at] + rng.choice(["", *":,|' e\0"]) + line[at + rng.integers(2) :]
        try:
            (block,) = read(f"{before}\n{line}\n{after}")
        except ValueError as error:
            refusals.append(str(error)[:15])
        else:
            assert [meaning(block, 0), meaning(block, len(block) - 1)] == [first, last]
            assert np.isfinite(block.X.data).all()
    assert set(refusals) == {"in.txt, line 2:"}
    assert 20 < len(refusals) < 130
