"""The server, MLflow and the Dockerfile, each through its real client."""

import http.client
import json
import os
import re
import shutil
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from urllib.error import HTTPError
from urllib.parse import urlsplit
from urllib.request import Request, urlopen

import mlflow
import pandas as pd
import psutil
import pytest

from jupyter_dsagent.cli import main
from jupyter_dsagent.outputs.deploy.shipping import interface_of

COMMAND = [sys.executable, "-m", "jupyter_dsagent.cli"]


@contextmanager
def listening(command, **details):
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True, **details) as process:
        try:
            yield re.search(r"http://\S+\d", process.stdout.readline())[0], process
        finally:
            process.terminate()


def call(url, body=None):
    data = body if body is None or isinstance(body, bytes) else json.dumps(body).encode()
    try:
        with urlopen(Request(url, data, {"content-type": "application/json"})) as response:
            return response.status, json.load(response), response.headers
    except HTTPError as error:
        return error.code, json.load(error)["detail"], error.headers


def records(frame):
    return frame.astype(object).where(frame.notna(), None).to_dict("records")


def assert_same(answer, expected):
    pd.testing.assert_frame_equal(pd.DataFrame(answer), expected, check_dtype=False, rtol=1e-9)


@pytest.fixture(scope="module")
def run(linear_run, customers, tmp_path_factory):
    """As `dsagent run` leaves it: a work folder that is an export too."""
    run = linear_run(customers(), "churn", workdir=tmp_path_factory.mktemp("out"))
    run.export(run.state.folder.path)
    return run


@pytest.fixture(scope="module")
def new(customers):
    return customers(40, seed=1)[["customer_id", "age", "spend", "city"]]


@pytest.fixture(scope="module")
def server(run):
    flags = ["--port", "0", "--max-body", "0.5"]
    with listening([*COMMAND, "serve", run.state.folder.path, *flags]) as found:
        yield found


@pytest.fixture
def url(server):
    return server[0]


def test_twenty_clients_get_the_rows_that_predict_gives(run, url, new):
    rows = records(new)
    assert_same(call(f"{url}/predict", rows)[1], run.predict(new))
    with ThreadPoolExecutor(20) as clients:
        answers = list(clients.map(lambda row: call(f"{url}/predict", [row])[1][0], rows))
    assert_same(answers, run.predict(new))
    assert call(f"{url}/predict", [])[:2] == (200, [])


def test_it_listens_on_loopback_alone_and_describes_itself(server):
    url, process = server
    sockets = psutil.Process(process.pid).net_connections()
    assert {each.laddr.ip for each in sockets if each.status == "LISTEN"} == {"127.0.0.1"}
    assert call(f"{url}/health")[:2] == (200, {"status": "ok"})
    route = call(f"{url}/openapi.json")[1]["paths"]["/predict"]["post"]
    asked, given = (
        part["content"]["application/json"]["schema"]["items"]["properties"]
        for part in (route["requestBody"], route["responses"]["200"])
    )
    assert (asked["age"]["type"], asked["city"]["type"]) == (["number", "null"], ["string", "null"])
    assert list(given) == ["customer_id", "churn", "churn_probability"]
    with urlopen(f"{url}/docs") as page:
        assert b"/openapi.json" in page.read()


def test_bad_rows_get_a_reason_and_the_server_goes_on(url, new):
    good, other = records(new)[:2]
    mistakes = [
        (b"{not json", 400, "not JSON"),
        (b"[" * 100_000, 400, "not JSON"),
        (good, 422, "list of rows"),
        ([1, 2], 422, "list of rows"),
        ([good, {k: v for k, v in other.items() if k != "age"}], 422, "index 1 lacks 'age'"),
        ([good, other | {"age": "old"}], 422, "'age'"),
        ([good | {"city": {"name": "Oslo"}}], 422, "'city'"),
        ([good | {"age": 10**400}], 422, "'age'"),
        ([good | {"age": float("inf")}], 422, "'age'"),
        ([good | {"age": [1]}], 422, "'age'"),
        ([good | {"city": "\ud800"}], 422, ""),
        ([good] * 60_000, 413, "0.5 MB"),
    ]
    for body, status, words in mistakes:
        answer = call(f"{url}/predict", body)
        assert answer[0] == status and words in answer[1], answer
    assert call(f"{url}/predict", [good])[0] == 200


def test_a_body_of_no_stated_length_is_limited_too(url):
    connection = http.client.HTTPConnection(urlsplit(url).netloc)
    connection.request("POST", "/predict", iter([b" " * 100_000] * 8))
    assert connection.getresponse().status == 413
    connection.close()


def test_rows_are_read_as_predict_reads_them(url, new):
    row = records(new)[0] | {"city": "Oslo", "spend": None}
    respelled = {name.upper(): value for name, value in row.items()}
    respelled |= {"CITY": "OSLO", "AGE": str(row["age"]), "SPEND": "", "more": 1}
    first, second = call(f"{url}/predict", [row, respelled])[1]
    assert first == second
    status, _, headers = call(f"{url}/predict", [row | {"city": "Łódź"}])
    assert status == 200 and "Łódź" in json.loads(headers["X-Prediction-Notes"])[0]


def test_a_port_in_use_is_a_mistake_with_a_remedy(run, url, capsys):
    assert main(["serve", str(run.state.folder.path), "--port", str(urlsplit(url).port)]) == 2
    assert "--port" in capsys.readouterr().err


def test_what_the_dockerfile_copies_serves_without_this_package(run, new, tmp_path):
    """Follows the Dockerfile's own lines, since building it would need an engine."""
    folder, image = run.state.folder.path, tmp_path / "image"
    dockerfile = (folder / "Dockerfile").read_text()
    image.mkdir()
    for source, target in map(json.loads, re.findall(r"^COPY (\[.*)", dockerfile, re.M)):
        copy = shutil.copytree if (folder / source).is_dir() else shutil.copy
        copy(folder / source, image / target)
    assert not list(image.rglob("*.inputs"))
    _, script, *flags = json.loads(re.search(r"^ENTRYPOINT (.*)", dockerfile, re.M)[1])
    (tmp_path / "sitecustomize.py").write_text("import sys; sys.modules['jupyter_dsagent'] = None")
    command = [sys.executable, script, *flags, "--host", "127.0.0.1", "--port", "0"]
    with listening(command, cwd=image, env=os.environ | {"PYTHONPATH": str(tmp_path)}) as (url, _):
        assert_same(call(f"{url}/predict", records(new))[1], run.predict(new))
        assert call(f"{url}/predict", [{"age": 1}])[0] == 422


def test_mlflow_loads_the_export_and_logs_it_with_its_signature(run, new, tmp_path, monkeypatch):
    monkeypatch.setenv("MLFLOW_DISABLE_TELEMETRY", "true")
    monkeypatch.setenv("MLFLOW_ALLOW_FILE_STORE", "true")
    monkeypatch.setenv("MLFLOW_TRACKING_URI", (tmp_path / "store").as_uri())
    monkeypatch.setattr(sys, "path", list(sys.path))
    folder = run.state.folder.path
    uri = subprocess.check_output([sys.executable, folder / "mlflow_model.py"], text=True).split()[
        -1
    ]
    assert not list((tmp_path / "store").rglob("*.inputs"))
    for place in (uri, str(folder)):
        model = mlflow.pyfunc.load_model(place)
        assert_same(model.predict(new), run.predict(new))
        assert model.metadata.get_input_schema().input_names() == list(new)
        assert model.metadata.get_output_schema().input_names() == list(run.predict(new))
        with pytest.raises(mlflow.MlflowException, match="age"):
            model.predict(new.drop(columns="age"))


def test_requests_are_joined_only_if_no_plan_looks_at_the_batch(run, linear_run, customers):
    assert interface_of(run.fit())["rowwise"]
    other = linear_run(customers(), "churn")
    other.define("features/centred", "step = lambda X: X.assign(age=X['age'] - X['age'].mean())")
    fitted = other.fit("preprocess/base > features/centred > model/linear")
    assert not interface_of(fitted)["rowwise"]
