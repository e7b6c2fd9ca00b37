"""The example's units give what Terragrunt alone does, and their backend is left alone."""

import http.server
import json
import shutil
import subprocess
import threading
from pathlib import Path

import pytest

from tests import tools

EXAMPLE = Path(__file__).parents[3] / "example_stacks/terragrunt"


@pytest.fixture
def backend():
    """An `http` backend for any number of states. `requests` lists each method and path."""
    states, requests = {}, []

    class Handler(http.server.BaseHTTPRequestHandler):
        def do_GET(self):
            self.answer(200 if self.path in states else 404, states.get(self.path, b""))

        def do_POST(self):
            states[self.path] = self.rfile.read(int(self.headers["Content-Length"]))
            self.answer(200, b"")

        def answer(self, status, body):
            self.send_response(status)
            self.send_header("Content-Length", str(len(body)))
            self.end_headers()
            self.wfile.write(body)

        def log_message(self, *_):
            requests.append(self.requestline)

    with http.server.ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        threading.Thread(target=server.serve_forever, args=(0.05,), daemon=True).start()
        server.states, server.requests, server.url = states, requests, f"http://127.0.0.1:{server.server_port}"
        yield server
        server.shutdown()


def test_the_outputs_are_those_of_run_all_and_the_backend_gets_no_request(tf, backend, tmp_path):
    plain, source = (shutil.copytree(EXAMPLE, tmp_path / name / "project") for name in ("plain", "ours"))
    env = tools.plain_environment(STATE_SERVER=backend.url, TG_TF_PATH=str(tf.engine.path), TG_NON_INTERACTIVE="1")
    done = subprocess.run([tools.TERRAGRUNT, "run", "--all", "apply"], cwd=plain / "live", env=env, capture_output=True)
    assert done.returncode == 0, done.stderr.decode()
    stored = {path.strip("/"): json.loads(state)["outputs"] for path, state in backend.states.items()}
    expected = {unit: {name: output["value"] for name, output in found.items()} for unit, found in stored.items()}
    backend.requests.clear()
    before = sorted(source.rglob("*"))

    app = tf.terragrunt(source / "live/app", env={"STATE_SERVER": backend.url})
    applied = tf.apply_all(app)
    assert {ws.name: dict(ws.outputs) for ws in applied} == expected
    assert app.dependencies["network"] is app.dependencies["database"].dependencies["network"]
    with app.dependencies["network"]:
        pass
    assert (backend.requests, len(app.state), sorted(source.rglob("*"))) == ([], 0, before)


def test_a_bucket_for_the_state_is_neither_created_nor_read(one_tf, live, aws):
    settings = 'bucket = "states", key = "it", region = "us-east-1", endpoint = get_env("AWS_ENDPOINT_URL")'
    remote = f'remote_state {{\nbackend = "s3"\nconfig = {{ {settings} }}\n}}\n'
    live.write({"modules/file/backend.tf": 'terraform {\nbackend "s3" {}\n}\n'})
    live.unit("first", remote)
    # With the file's name, Terragrunt evaluates the dependency itself, and so knows of the bucket.
    rest = 'dependency "first" { config_path = "../first/terragrunt.hcl" }\n'
    rest += "inputs = { content = dependency.first.outputs.content }\n"
    eager = dict.fromkeys(["TG_BACKEND_BOOTSTRAP", "TG_DEPENDENCY_FETCH_OUTPUT_FROM_STATE"], "true")
    eager["TG_EXPERIMENT"] = "dependency-fetch-output-from-state"
    one_tf.apply_all(one_tf.terragrunt(live.unit("second", remote + rest), env=eager))
    assert (live.made, aws("s3").list_buckets()["Buckets"]) == ({"first": "made", "second": "made"}, [])
