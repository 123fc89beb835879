"""Feed every parser damaged inputs, and list what gives neither a result nor a clear error.

A clear error is a ValueError from one of skcrowd's own ``raise`` statements. A language
model's reply is never refused: one that cannot be read gives a result that says so.
"""

import io
import json
import random
import re
import tempfile
import time
import traceback
import warnings
from functools import cache, partial
from pathlib import Path

import skcrowd
from skcrowd._decision.rule import Rule
from skcrowd.cli.train._reader import read_blocks
from skcrowd.io import read_items, read_votes, write_results
from skcrowd.llm._client import Client
from skcrowd.llm._prompt import Prompt

PACKAGE = str(Path(skcrowd.__file__).parent)
PIECES = [*",;\t|\n\r\"'\\{}[]():#@%=-. \0\x1b\ufeffé中", "", "\n\n", "null", "[]", "{}", "true"]
PIECES += ["-1", "1e999", "nan", "9" * 30, "\\ud800", "item", "label", "text", "reason", "id"]
T = "2024-01-02T09:00:00Z"
RESULT = {"from_name": "q", "type": "choices", "value": {"choices": ["a"]}, "item_index": 0}
ANNOTATION = {"id": 1, "completed_by": {"id": 2}, "created_at": T, "result": [RESULT]}
TASK = {"id": 1, "data": {"id": 5, "text": ["t"]}, "annotations": [ANNOTATION, {"reviews": [{}]}]}
FLAT = {"id": 1, "annotator": 1, "annotation_id": 1, "created_at": T, "label": {"choices": ["a"]}}
ACCEPTED = {"_input_hash": 1, "answer": "accept", "_annotator_id": "a", "_timestamp": 1700000000}
PRODIGY = [ACCEPTED | {"label": "L", "meta": {"id": 1}}, ACCEPTED | {"accept": ["a", 2]}]
SAID = {"value": ["a"], "user_id": "u", "status": "submitted"}
ARGILLA = [
    {"id": 1, "q.responses": ["a"], "q.responses.users": ["u"], "q.responses.status": ["draft"]},
    {"id": 2, "fields": {"text": "t"}, "responses": {"q": [SAID]}},
    {"id": 3, "responses": [{"user_id": "u", "values": {"q": SAID}}], "r": [SAID]},
]
DRAWN = {"task": "T2", "value": [{"x": 1}]}
ZOONIVERSE = [{"task": "T0", "task_label": "Q", "value": "a"}, {"task": "T1", "value": [DRAWN]}]
CONTENT = ['{"label": "', "yes", '", "confidence": 0.9, "reason": "So."}']
RIVAL = {"token": "no", "logprob": -2, "bytes": [110, 111]}
TOKENS = [{"token": t, "top_logprobs": [{"token": t, "logprob": -0.2}, RIVAL]} for t in CONTENT]
CHOICE = {"message": {"content": "".join(CONTENT)}, "logprobs": {"content": TOKENS}}
COMPLETION = {"model": "m", "choices": [CHOICE], "usage": {"prompt_tokens": 9, "total_tokens": 12}}


def votes(format, **options):
    """Return a reader of votes."""
    return partial(read_votes, format=format, **options)


def items(path):
    """Read a pool and write it again."""
    write_results(read_items(path), path.with_name("out.ris"))


def lines(path):
    """Read the examples of ``skcrowd train``."""
    list(read_blocks(io.StringIO(path.read_text("utf-8")), "input", ["0", "1"], 8))


def rule(path):
    """Parse a rule."""
    Rule(path.read_text("utf-8"), ["a", "b", "c d"])


def reply(path):
    """Read a language model's reply."""
    client()._read(Prompt.of("Is it?", "", {"yes": "", "no": ""}), path.read_text("utf-8"))


@cache
def client():
    """Return a client that is never asked to send."""
    return Client("model", "http://127.0.0.1:1/v1", None, 100)


# For each parser: a reader, a suffix and an input to start from.
SEEDS = {
    "table": [
        (
            votes("table", score="p"),
            ".csv",
            f"item,worker,label,p,reason,time\na,w,1,.5,x,{T}\nb,v,0,,,\n",
        ),
        (
            votes("table", voters=["A", "B"]),
            ".csv",
            'Title\nid;A;B;gold;text\n1;x;"y#z";x;t\n2;;y;;u\n',
        ),
        (
            votes("table", answers="p"),
            ".jsonl",
            '{"item": 1, "predicate": "p", "label": ["a"], "answer_id": 2}\n',
        ),
    ],
    "mturk": [
        (
            votes("mturk", item="u"),
            ".csv",
            "HITId,WorkerId,AssignmentId,SubmitTime,Input.u1,Input.u2,Answer.q1.label,Answer.q2.label\n"
            "H,W,A,Mon Jul 01 03:00:00 PDT 2024,a,b,x,y\n",
        ),
        (
            votes("mturk"),
            ".csv",
            "HITId,WorkerId,Input.item,Input.predicate,Input.text,Answer.taskAnswers\n"
            'H,W,a,p,t,"[{""b1"":{""yes"":true},""b2"":{""no"":false}}]"\n',
        ),
    ],
    "label_studio": [
        (votes("label_studio"), ".json", json.dumps([TASK, TASK])),
        (votes("label_studio"), ".json", json.dumps([FLAT, FLAT | {"spans": [{"start": 1}]}])),
        (
            votes("label_studio", answers="q"),
            ".csv",
            f"id,annotator,updated_at,q\n1,1,{T},a\n2,,,\n",
        ),
    ],
    "toloka_appen": [
        (
            votes("toloka"),
            ".tsv",
            "INPUT:u\tOUTPUT:q\tGOLDEN:q\tASSIGNMENT:worker_id\tASSIGNMENT:status\tACCEPT:verdict\n"
            "a\tx\ty\tw\tSUBMITTED\t+\nb\tx\t\tw\tEXPIRED\t\n",
        ),
        (
            votes("appen"),
            ".csv",
            "_unit_id,_id,_created_at,_worker_id,_tainted,q,text,q_gold\n"
            '1,1,7/1/2024 10:00:00,7,false,"a\nb",t,a\n1,2,,8,true,,t,a\n',
        ),
    ],
    "rayyan": [
        (
            votes("rayyan", reasons={"x": "a", "y": None}),
            ".csv",
            'key\ttitle\tnotes\nk\tT\tRAYYAN-INCLUSION: {"A"=>"Excluded"} | '
            "RAYYAN-EXCLUSION-REASONS: x,y\n",
        ),
        (
            votes("rayyan"),
            ".csv",
            f"created_at,user_email,article_id,key,value\n{T},a,1,included,-1\n{T},a,1,__EXR__x,1\n",
        ),
    ],
    # These are given as tables, so that they have to be recognised too.
    "prodigy": [
        (votes("table"), ".jsonl", "\n".join(map(json.dumps, PRODIGY))),
        (votes("prodigy", item="id", answers="accept.*"), ".json", json.dumps(PRODIGY[::-1])),
    ],
    "argilla": [
        (votes("table"), ".json", json.dumps(ARGILLA)),
        (votes("table"), ".csv", "id,q.responses,q.responses.users\n1,['a' 'b'],['u' 'v']\n"),
    ],
    "zooniverse": [
        (
            votes("table"),
            ".csv",
            "classification_id;user_name;workflow_id;created_at;gold_standard;annotations;"
            f'subject_data;subject_ids\n1;u;1;{T};true;{json.dumps(ZOONIVERSE)};{{"5":{{"f":1}}}};5\n',
        ),
    ],
    "asreview": [
        (
            votes("table"),
            ".csv",
            f"id,asreview_label,asreview_time,asreview_user_name\n1,1.0,{T},A\n2,,,\n",
        ),
        (
            votes("table", label="included", gold="g"),
            ".csv",
            "item,included,g,asreview_ranking\n1,1,1,1\n2,,,2\n",
        ),
        (
            votes("table"),
            ".ris",
            'TY  - JOUR\nID  - 1\nN1  - ASReview_relevant\nN1  - asreview_user_name: "A"\nER  - \n',
        ),
    ],
    "covidence": [(votes("table"), "_select.csv", "Title,Covidence #,Notes\nT,#1,n\nU,#2,\n")],
    "choices": [
        (votes("table", answers="label.*"), ".csv", "item,label,gold\n1,a;b,a\n2,['a'],\n3,b|c,\n"),
        (votes("table", answers="q.a"), ".csv", "item,predicate,label\n1,q,a#b\n2,r,b\n"),
    ],
    "items": [
        (items, ".csv", "id,Title,Abstract,DOI,Year\n1,T,A,10.1/a,2020\n2,T.,,,\n"),
        (items, ".ris", "TY  - JOUR\nTI  - T\nmore\nAU  - A\nY1  - 2020/1\nPB  - P\nER  - \n" * 2),
        (items, ".txt", "PMID- 1\nTI  - T\n      more\nLID - 10.1/a [doi]\n\nPMID- 2\nTT  - U\n"),
        (items, ".txt", "FN x\nPT J\nAU A\n   B\nTI T\nER\n\nPT J\nTI U\nER\nEF\n"),
        (items, ".txt", 'PT\tTI\tAB\nJ\t"T\tA\t\n'),
        (
            items,
            ".bib",
            '@string{j = "J"}\n@book{k, title={T \\emph{x} $y$}, author={A and B}, journal=j}',
        ),
    ],
    "lines": [(lines, ".txt", "ann:0,:1,1 tag|w a b:0.5 |n:2 c\n0 'x |w d\n")],
    "reply": [(reply, ".json", json.dumps(COMPLETION))],
    "rule": [(rule, ".txt", 'a and (b or not "c d") or not a')],
}


def damaged(text, rng):
    """Replace, repeat, move or drop a few tokens or runs of them."""
    tokens = re.findall(r'"[\w ]*"|\w+|\W', text)
    for _ in range(rng.choice([1, 1, 2, 3, 8])):
        start, other = rng.randrange(len(tokens) + 1), rng.randrange(len(tokens) + 1)
        run = tokens[other : other + rng.choice([1, 1, 2, 9])]
        new = rng.choice([[rng.choice(PIECES)], run, run * rng.choice([2, 60]), []])
        tokens[start : start + rng.choice([0, 1, 1, 1, 3, 20])] = new
    return "".join(tokens)


def feed(parser, seconds):
    """Try inputs for so long. Return the counts, and the shortest input of each kind of failure."""
    warnings.simplefilter("ignore")
    rng, counts, failures = random.Random(), dict.fromkeys(["read", "refused", "failed"], 0), {}
    end = time.process_time() + seconds
    with tempfile.TemporaryDirectory() as folder:
        while time.process_time() < end:
            read, suffix, seed = rng.choice(SEEDS[parser])
            path, text = Path(folder, "input" + suffix), damaged(seed, rng)
            path.write_text(text, "utf-8")
            try:
                read(path)
                counts["read"] += 1
            except Exception as error:
                *_, last = frames = traceback.extract_tb(error.__traceback__)
                is_ours = last.filename.startswith(PACKAGE) and last.line.startswith("raise")
                is_clear = isinstance(error, ValueError) and is_ours
                counts["refused" if is_clear else "failed"] += 1
                if not is_clear:
                    ours = [frame for frame in frames if frame.filename.startswith(PACKAGE)][-1]
                    kind = f"{type(error).__name__} in {Path(ours.filename).name}:{ours.lineno}"
                    found = (len(text), f"{str(error)[:100]}: {text[:500]!r}")
                    failures[kind] = min(found, failures.get(kind, found))
    return counts | {"failures": [f"{kind}: {example}" for kind, (_, example) in failures.items()]}


def fuzz(bench):
    """Feed damaged inputs to each parser, for --seconds of processor time."""
    if unknown := set(bench.only or ()) - set(SEEDS):
        raise SystemExit(f"No parser named {sorted(unknown)}; expected some of {list(SEEDS)}.")
    runs = bench.run(feed, parser=bench.only or SEEDS, seconds=[bench.seconds]).set_index("parser")
    yield "Inputs", runs[["read", "refused", "failed"]]
    if runs["failed"].any():
        yield "The shortest input of each failure", runs["failures"].explode().dropna().to_frame()
        raise SystemExit(1)
