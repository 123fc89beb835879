"""A round trip through a real Label Studio server, which has to be installed apart.

python -m venv studio && studio/bin/pip install label-studio
SKCROWD_LABEL_STUDIO=studio/bin/label-studio pytest tests/io/platforms/test_label_studio.py
"""

import json
import os
import secrets
import socket
import subprocess
import time
import urllib.request

import pandas as pd
import pytest

from skcrowd import Campaign
from skcrowd.io import read_label_studio, write_batch

EXECUTABLE = os.environ.get("SKCROWD_LABEL_STUDIO")
pytestmark = pytest.mark.skipif(not EXECUTABLE, reason="SKCROWD_LABEL_STUDIO names no executable")

OFFLINE = {
    "COLLECT_ANALYTICS": "false",
    "LATEST_VERSION_CHECK": "false",
    "FEATURE_FLAGS_OFFLINE": "true",
    "SENTRY_DSN": "",
    "FRONTEND_SENTRY_DSN": "",
}
PATIENCE = 600  # seconds; the first start creates a database


@pytest.fixture
def api(tmp_path):
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        port = probe.getsockname()[1]
    token, log = secrets.token_hex(20), tmp_path / "server.log"
    command = [
        *(EXECUTABLE, "start", "--no-browser", "--internal-host=127.0.0.1", f"--port={port}"),
        *("--username=lead@example.org", f"--password={secrets.token_hex()}"),
        *(f"--user-token={token}", "--enable-legacy-api-token", f"--data-dir={tmp_path}"),
    ]
    settings = OFFLINE | {"BASE_DATA_DIR": str(tmp_path)}
    environment = {f"LABEL_STUDIO_{name}": value for name, value in settings.items()}
    environment |= {"HOME": str(tmp_path), "PATH": os.environ["PATH"]}
    opener = urllib.request.build_opener(urllib.request.ProxyHandler({}))

    def call(path, body=None):
        headers = {"Authorization": f"Token {token}", "Content-Type": "application/json"}
        data = json.dumps(body).encode() if isinstance(body, dict) else body
        request = urllib.request.Request(f"http://127.0.0.1:{port}/{path}", data, headers)
        with opener.open(request, timeout=PATIENCE) as response:
            return response.read()

    with log.open("w") as output:
        server = subprocess.Popen(command, env=environment, stdout=output, stderr=output)
    try:
        for _ in range(PATIENCE):
            try:
                call("health")
                break
            except OSError:
                assert server.poll() is None, log.read_text()
                time.sleep(1)
        yield call
    finally:
        server.kill()
        server.wait()


def test_a_batch_is_annotated_exported_and_told(api, tmp_path):
    ids = ["007", "-5", "=SUM(A1)", "NA", "1e3", "é"]
    items = pd.DataFrame({"item": ids, "text": [f'<b>Trial</b>, "no. {i}"\nof falls' for i in ids]})
    campaign = Campaign.create(tmp_path / "review.db", items, ["older", "trial"], budget=60)
    asked = campaign.ask(60)
    batch = asked.drop_duplicates(["item", "predicate"])  # there is only one annotator
    campaign.cancel(asked.drop(batch.index))
    tasks, config = write_batch(batch, tmp_path / "batch.json", format="label_studio")

    created = api("api/projects", {"title": "Review", "label_config": config.read_text()})
    project = json.loads(created)["id"]
    api(f"api/projects/{project}/import", tasks.read_bytes())
    skipped, *imported = json.loads(api(f"api/tasks?project={project}"))["tasks"]
    api(f"api/tasks/{skipped['id']}/annotations", {"result": [], "was_cancelled": True})
    expected = []
    for task in imported:
        label = "yes" if task["id"] % 2 else "no"
        result = {"from_name": "label", "to_name": "text", "type": "choices"}
        annotation = {"result": [result | {"value": {"choices": [label]}}]}
        api(f"api/tasks/{task['id']}/annotations", annotation)
        expected.append([task["data"]["item"], task["data"]["predicate"], label])
    assert {item for item, _, _ in expected} == set(ids)

    for kind, suffix in [("JSON", "json"), ("JSON_MIN", "json"), ("CSV", "csv"), ("TSV", "tsv")]:
        path = tmp_path / f"{kind}.{suffix}"
        path.write_bytes(api(f"api/projects/{project}/export?exportType={kind}"))
        table = read_label_studio(path)
        assert sorted(table[["item", "predicate", "label"]].to_numpy().tolist()) == sorted(expected)
        campaign.tell(table)  # every export after the first is a repeat
        status = campaign.status()
        assert (status.spent, status.pending) == (len(batch) - 1, 1)
    stored = campaign.votes().query("label == 1")[["item", "predicate"]].to_numpy().tolist()
    assert sorted(stored) == sorted(vote[:2] for vote in expected if vote[2] == "yes")
