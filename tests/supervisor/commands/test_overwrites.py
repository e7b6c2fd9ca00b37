"""A create must not overwrite or adopt what the run did not make, and must not be refused for what it did."""

import base64
import http.server
import json
import threading

import pytest

from pytest_tfharness import TerraformError, UsageError
from tests.project import passed

pytestmark = pytest.mark.alternate

FILE = """
variable "path" {}
variable "content" { default = "ours" }
resource "local_file" "it" {
  filename = var.path
  content  = var.content
  lifecycle { create_before_destroy = true }
}
"""
ARCHIVE = """
variable "path" {}
data "archive_file" "it" {
  type        = "zip"
  output_path = var.path
  source {
    filename = "a"
    content  = "a"
  }
}
"""
KEY = """
resource "consul_keys" "it" {
  datacenter = "dc1"
  key {
    path   = "app/mode"
    value  = "ours"
    delete = true
  }
}
"""
POLICY = json.dumps({"Version": "2012-10-17", "Statement": [{"Effect": "Allow", "Action": "s3:*", "Resource": "*"}]})
NATIVE = {"TF_LOG": "error"}
relayed_and_native = pytest.mark.parametrize("env", [{}, NATIVE], ids=["relayed", "native"])


@pytest.fixture
def consul(monkeypatch):
    """The keys of a server that has Consul's key-value API. Reading one whose value is None is forbidden."""
    keys = {}

    class Handler(http.server.BaseHTTPRequestHandler):
        def answer(self):
            key, status, body = self.path.partition("?")[0].removeprefix("/v1/kv/"), 200, True
            if self.command == "PUT":
                keys[key] = self.rfile.read(int(self.headers["Content-Length"]))
            elif self.command == "DELETE":
                keys.pop(key, None)
            elif keys.get(key):
                body = [{"Key": key, "Value": base64.b64encode(keys[key]).decode()}]
            else:
                status = 403 if key in keys else 404
            self.send_response(status)
            self.send_header("X-Consul-Index", "1")
            self.send_header("X-Consul-LastContact", "0")
            self.end_headers()
            self.wfile.write(json.dumps(body).encode())

        do_GET = do_PUT = do_DELETE = answer

        def log_message(self, *_):
            pass

    with http.server.ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        threading.Thread(target=server.serve_forever, args=[0.01], daemon=True).start()
        monkeypatch.setenv("CONSUL_HTTP_ADDR", f"127.0.0.1:{server.server_port}")
        yield keys
        server.shutdown()


def refused(result):
    assert not result.ok
    return {error.address: f"{error.summary}\n{error.detail}" for error in result.errors}


@relayed_and_native
def test_a_file_outside_the_copy_is_not_overwritten(tf, theirs, env):
    with tf.workspace(hcl=FILE, vars={"path": str(theirs)}, env=env) as ws:
        why = refused(ws.apply(check=False))["local_file.it"]
    assert f"local_file would overwrite {theirs}" in why
    assert "tf.unique()" in why
    assert "destroy_imported=True" in why


@relayed_and_native
def test_an_archive_is_not_written_over_a_file_even_by_a_plan(tf, theirs, env):
    with pytest.raises(TerraformError, match=r"data\.archive_file would overwrite"):
        tf.workspace(hcl=ARCHIVE, vars={"path": str(theirs)}, env=env).plan()


def test_an_archive_of_ours_is_written_again_and_goes_with_its_last_workspace(tf, tmp_path):
    path = tmp_path / "function.zip"
    with tf.workspace(hcl=ARCHIVE, vars={"path": str(path)}) as first:
        first.plan()
        with tf.workspace(hcl=ARCHIVE, vars={"path": str(path)}) as second:
            second.plan()
        assert path.exists()
    assert not path.exists()


def test_destroy_imported_asks_for_the_overwrite(tf, tmp_path):
    (path := tmp_path / "file").write_text("theirs")
    with tf.workspace(hcl=FILE, vars={"path": str(path)}, destroy_imported=True) as ws:
        ws.apply()
        assert path.read_text() == "ours"


@relayed_and_native
def test_a_file_is_ours_until_it_is_gone(tf, tmp_path, env):
    path = tmp_path / "file"
    with tf.workspace(hcl=FILE, vars={"path": str(path)}, env=env) as ws:
        ws.apply()
        path.write_text("edited")
        ws.apply(refresh_only=True)
        ws.apply()
        assert path.read_text() == "ours"
        ws.destroy()
        path.write_text("theirs")
        assert "would overwrite" in refused(ws.apply(check=False))["local_file.it"]
    assert path.read_text() == "theirs"


@pytest.mark.slow
def test_exec_overwrites_nothing(project, theirs):
    test = f"def test_it(tf): tf.workspace(hcl={FILE!r}, vars={{'path': {str(theirs)!r}}}).plan()"
    project.write({"test_it.py": test})
    passed(project.pytest("--tfh-keep=always"))
    (entry,) = project.workspaces()

    result = project.tfharness("exec", entry.parent.name, "--", "apply", "-auto-approve", "-no-color", env=NATIVE)

    assert result.returncode == 1
    assert "would overwrite" in result.stdout


@relayed_and_native
@pytest.mark.parametrize(("value", "why"), [(b"theirs", "already exists, and"), (None, "(?s)cannot tell .*403")])
def test_a_key_that_exists_or_cannot_be_read_is_not_written(tf, consul, env, value, why):
    consul["app/mode"] = value
    with tf.workspace(hcl=KEY, env=env) as ws, pytest.raises(TerraformError, match=why):
        ws.apply()
    assert consul == {"app/mode": value}


def test_a_native_apply_of_a_saved_plan_looks_when_it_is_applied(tf, consul):
    with tf.workspace(hcl=KEY, env=NATIVE) as ws:
        plan = ws.plan()
        consul["app/mode"] = b"theirs"
        assert "already exists" in refused(ws.apply(plan, check=False))["consul_keys.it"]
        del consul["app/mode"]
        ws.apply(plan)
        assert consul == {"app/mode": b"ours"}
        with pytest.raises(UsageError, match="runs natively"):
            ws.provider("consul").fail("create")
    assert consul == {}


@pytest.mark.parametrize("stack", [KEY, FILE], ids=["key", "file"])
def test_a_native_apply_is_refused_if_only_the_apply_would_show_the_name(tf, consul, stack):
    unknown = stack.replace('"app/mode"', "terraform_data.name.id").replace("var.path", "terraform_data.name.id")
    ws = tf.workspace(hcl=unknown.replace('variable "path" {}', "") + 'resource "terraform_data" "name" {}', env=NATIVE)
    with pytest.raises(TerraformError, match=r"(?s)cannot tell whether.*known only after apply.*TF_LOG"):
        ws.apply()
    assert not ws.state


def test_an_object_that_a_kill_lost_or_the_test_dropped_is_still_ours(tf, consul):
    stack = KEY + 'resource "random_pet" "last" { depends_on = [consul_keys.it] }'
    server = tf.state_server()
    with tf.workspace(hcl=stack, backend=server) as ws:
        last = ws.provider("random").hold("create")
        apply = ws.start_apply()
        last.wait()
        assert "consul_keys.it" in apply.kill().unrecorded
        last.release()
        ws.run("force-unlock", "-force", server.lock["ID"])
        assert ws.apply().ok
        ws.run("state", "rm", "consul_keys.it")
        assert ws.apply().ok
    assert consul == {}


TOPIC, QUEUE = "arn:aws:sns:us-east-1:123456789012:alerts", "arn:aws:sqs:us-east-1:123456789012:jobs"


def taking(vpc):
    return f"""
    resource "aws_sns_topic" "it" {{ name = "alerts" }}
    resource "aws_sns_topic" "far" {{
      name   = "far"
      region = "eu-west-1"
    }}
    resource "aws_sqs_queue" "it" {{ name = "jobs" }}
    resource "aws_sns_topic_subscription" "it" {{
      topic_arn = "{TOPIC}"
      protocol  = "sqs"
      endpoint  = "{QUEUE}"
    }}
    resource "aws_cloudwatch_event_rule" "it" {{
      name                = "nightly"
      schedule_expression = "rate(1 hour)"
    }}
    resource "aws_iam_role_policy" "it" {{
      name   = "read"
      role   = "app"
      policy = {json.dumps(POLICY.replace("s3:", "sqs:"))}
    }}
    resource "aws_s3_object" "it" {{
      bucket  = "site"
      key     = "index.html"
      content = "ours"
    }}
    resource "aws_default_security_group" "it" {{ vpc_id = "{vpc}" }}
    """


@pytest.mark.parametrize("env", [{}, pytest.param(NATIVE, marks=pytest.mark.slow)], ids=["relayed", "native"])
def test_objects_in_an_account_stay_as_they_are(tf, aws, env):
    aws("sns").create_topic(Name="alerts")
    aws("sns", "eu-west-1").create_topic(Name="far")
    aws("sqs").create_queue(QueueName="jobs")
    aws("sns").subscribe(TopicArn=TOPIC, Protocol="sqs", Endpoint=QUEUE)
    aws("events").put_rule(Name="nightly", ScheduleExpression="rate(1 day)")
    aws("iam").create_role(RoleName="app", AssumeRolePolicyDocument="{}")
    aws("iam").put_role_policy(RoleName="app", PolicyName="read", PolicyDocument=POLICY)
    aws("s3").create_bucket(Bucket="site")
    aws("s3").put_object(Bucket="site", Key="index.html", Body=b"theirs")
    vpc = aws("ec2").create_vpc(CidrBlock="10.0.0.0/16")["Vpc"]["VpcId"]
    groups = aws("ec2").describe_security_groups()["SecurityGroups"]

    with tf.workspace(hcl=taking(vpc), env=env) as ws:
        why = refused(ws.apply(check=False))

    assert f'vpc_id = "{vpc}" would change' in why.pop("aws_default_security_group.it")
    assert f'topic_arn = "{TOPIC}"' in why.pop("aws_sns_topic_subscription.it")
    assert len(aws("sns").list_subscriptions()["Subscriptions"]) == 1
    assert len(why) == 6
    assert all("already exists, and this run did not create it" in text for text in why.values()), why
    assert 'aws_iam_role_policy "app:read"' in why["aws_iam_role_policy.it"]
    assert len(aws("sns").list_topics()["Topics"]) == 1
    assert aws("events").describe_rule(Name="nightly")["ScheduleExpression"] == "rate(1 day)"
    assert aws("iam").get_role_policy(RoleName="app", PolicyName="read")["PolicyDocument"] == json.loads(POLICY)
    assert aws("s3").get_object(Bucket="site", Key="index.html")["Body"].read() == b"theirs"
    assert aws("ec2").describe_security_groups()["SecurityGroups"] == groups


NETWORK = """
resource "aws_vpc" "it" { cidr_block = "10.0.0.0/16" }
resource "aws_default_security_group" "it" { vpc_id = aws_vpc.it.id }
output "table" { value = aws_vpc.it.default_route_table_id }
"""
TENANT = """
variable "table" {}
resource "aws_default_route_table" "it" { default_route_table_id = var.table }
resource "aws_sns_topic" "it" {
  name = "alerts"
  lifecycle { create_before_destroy = true }
}
"""


@pytest.mark.parametrize("env", [{}, pytest.param(NATIVE, marks=pytest.mark.slow)], ids=["relayed", "native"])
def test_what_comes_with_a_parent_of_ours_or_replaces_our_own_is_created(tf, aws, env):
    with tf.workspace(hcl=NETWORK, env=env) as network:
        network.apply()
        with tf.workspace(hcl=TENANT, vars={"table": network.outputs["table"]}, env=env) as tenant:
            tenant.apply()
            assert tenant.apply(replace="aws_sns_topic.it").ok
    assert aws("sns").list_topics()["Topics"] == []


@pytest.mark.slow
def test_a_policy_can_be_claimed_only_while_nobody_has_attached_it(tf, aws):
    iam = aws("iam")
    iam.create_role(RoleName="app", AssumeRolePolicyDocument="{}")
    arns = {
        name: iam.create_policy(PolicyName=name, PolicyDocument=POLICY)["Policy"]["Arn"] for name in ("free", "used")
    }
    iam.attach_role_policy(RoleName="app", PolicyArn=arns["used"])
    stack = f"""
    resource "aws_iam_policy_attachment" "it" {{
      for_each   = {json.dumps(arns)}
      name       = "it"
      roles      = ["app"]
      policy_arn = each.value
    }}
    """
    with tf.workspace(hcl=stack) as ws:
        assert list(refused(ws.apply(check=False))) == ['aws_iam_policy_attachment.it["used"]']
    assert [found["PolicyName"] for found in iam.list_attached_role_policies(RoleName="app")["AttachedPolicies"]] == [
        "used"
    ]


@pytest.mark.slow
def test_a_namesake_of_our_parent_in_another_account_is_no_parent(tf, aws):
    iam = aws("iam", account="222222222222")
    iam.create_role(RoleName="app", AssumeRolePolicyDocument="{}")
    iam.put_role_policy(RoleName="app", PolicyName="read", PolicyDocument=POLICY)
    stack = f"""
    provider "aws" {{
      alias = "theirs"
      assume_role {{ role_arn = "arn:aws:iam::222222222222:role/deploy" }}
    }}
    resource "aws_iam_role" "it" {{
      name               = "app"
      assume_role_policy = "{{}}"
    }}
    resource "aws_iam_role_policy" "it" {{
      provider = aws.theirs
      name     = "read"
      role     = aws_iam_role.it.name
      policy   = {json.dumps(POLICY)}
    }}
    """
    with tf.workspace(hcl=stack) as ws:
        assert "already exists" in refused(ws.apply(check=False))["aws_iam_role_policy.it"]
    assert iam.list_role_policies(RoleName="app")["PolicyNames"] == ["read"]
