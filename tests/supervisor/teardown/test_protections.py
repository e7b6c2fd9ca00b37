"""Teardown lifts the protections on what the test created, and on nothing else."""

import pytest

from pytest_tfharness import CleanupFailed, TerraformError

pytestmark = pytest.mark.alternate

LOGS = """
variable "name" { default = "app" }
resource "aws_cloudwatch_log_group" "it" {
  name         = var.name
  skip_destroy = true
}
"""
# Knowing its account, the provider would ask for the bucket's tags at a host named after that.
BUCKET = """
provider "aws" {
  skip_requesting_account_id  = true
  skip_credentials_validation = true
}
resource "aws_s3_bucket" "it" { bucket = "site" }
"""
TABLE = """
resource "aws_dynamodb_table" "it" {
  name                        = "orders"
  billing_mode                = "PAY_PER_REQUEST"
  hash_key                    = "id"
  deletion_protection_enabled = true
  attribute {
    name = "id"
    type = "S"
  }
}
"""
NATIVE = {"TF_LOG": "error"}


def fill_bucket(aws):
    aws("s3").put_bucket_versioning(Bucket="site", VersioningConfiguration={"Status": "Enabled"})
    for body in (b"first", b"second"):
        aws("s3").put_object(Bucket="site", Key="index.html", Body=body)


def left(aws):
    groups = [group["logGroupName"] for group in aws("logs").describe_log_groups()["logGroups"]]
    buckets = [bucket["Name"] for bucket in aws("s3").list_buckets()["Buckets"]]
    return [*groups, *buckets, *aws("dynamodb").list_tables()["TableNames"]]


@pytest.mark.slow
def test_protected_objects_of_ours_are_destroyed(tf, aws):
    with tf.workspace(hcl=LOGS + BUCKET + TABLE) as ws:
        ws.apply()
        fill_bucket(aws)
        with pytest.raises(TerraformError, match="BucketNotEmpty"):
            ws.destroy(targets="aws_s3_bucket.it")
    assert left(aws) == []


@pytest.mark.slow
def test_a_native_provider_finds_them_lifted_in_the_state(tf, aws):
    with tf.workspace(hcl=LOGS + BUCKET, env=NATIVE) as ws:
        ws.apply()
        fill_bucket(aws)
    assert left(aws) == []


@pytest.mark.parametrize("env", [{}, pytest.param(NATIVE, marks=pytest.mark.slow)], ids=["relayed", "native"])
@pytest.mark.slow
def test_what_the_tests_own_commands_abandon_goes_at_teardown(tf, aws, env):
    with tf.workspace(hcl=LOGS, env=env) as ws:
        ws.apply()
        ws.apply(vars={"name": "renamed"})
        ws.destroy()
        assert left(aws) == ["app", "renamed"]
    assert left(aws) == []


@pytest.mark.slow
def test_an_import_keeps_its_protections(apart, aws):
    aws("s3").create_bucket(Bucket="site")
    fill_bucket(aws)
    with pytest.raises(CleanupFailed, match="BucketNotEmpty"), apart.workspace(hcl=BUCKET, destroy_imported=True) as ws:
        ws.run("import", "aws_s3_bucket.it", "site")
    assert len(aws("s3").list_object_versions(Bucket="site")["Versions"]) == 2
