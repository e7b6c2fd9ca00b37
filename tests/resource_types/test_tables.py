"""The tables name only what the real providers have, and their rows are well formed."""

import json
import subprocess

import pytest

from pytest_tfharness.resource_types import facts_of
from pytest_tfharness.resource_types.attributes import fields_of
from tests import tools

PROVIDERS = ("aws", "azurerm", "google", "archive", "local", "consul", "kubernetes", "vault")


def read_schemas(folder):
    """Each provider's schema, from one run of the engine."""
    # An override needs no `init`, which would spend seconds on hashing the binaries.
    packages = {name: max(tools.MIRROR.glob(f"registry.terraform.io/hashicorp/{name}/*/*")) for name in PROVIDERS}
    overrides = "".join(f'"hashicorp/{name}" = "{package}"\n' for name, package in packages.items())
    (folder / "cli.tfrc").write_text(f"provider_installation {{\ndev_overrides {{\n{overrides}}}\n}}\n")
    (folder / "main.tf").write_text("".join(f'provider "{name}" {{}}\n' for name in PROVIDERS))
    environment = tools.plain_environment(TF_CLI_CONFIG_FILE=str(folder / "cli.tfrc"))
    command = [tools.TERRAFORM, "providers", "schema", "-json"]
    printed = subprocess.run(command, cwd=folder, env=environment, stdout=subprocess.PIPE, check=True).stdout
    return {source.rpartition("/")[2]: schema for source, schema in json.loads(printed)["provider_schemas"].items()}


def block_type(block):
    members = {name: attribute.get("type") for name, attribute in block.get("attributes", {}).items()}
    for name, nested in block.get("block_types", {}).items():
        inner = block_type(nested["block"])
        members[name] = inner if nested["nesting_mode"] == "single" else ["list", inner]
    return ["object", members]


def type_at(schemas, path):
    """The type of a path such as "aws_vpc.id", or None if there is no such thing."""
    kind, *steps = path.split(".")
    found = block_type(schemas[kind]["block"]) if kind in schemas else None
    for step in steps:
        match found:
            case ["object", members]:
                found = members.get(step)
            case ["list" | "set", element] if step.isdigit() or step == "*":
                found = element
            case _:
                return None
    return found


def fits(value, wanted):
    return wanted is not None and (value is None or {bool: "bool", int: "number", str: "string"}[type(value)] == wanted)


def mistakes_in_overwrite(kind, row, facts, schemas):
    if kind not in schemas:
        yield f"{kind} is not a type"
        return
    fields = [name for form in row.ids for name in fields_of(form) if name not in facts.lookups]
    paths = [f"{kind}.{name}" for name in (*fields, *row.parents, row.file) if name]
    for path in (*paths, *(parent for named in row.parents.values() for parent in named)):
        if type_at(schemas, path) not in ("string", "bool"):
            yield f"{kind} names {path}, which is not a plain attribute"
    if listing := row.listing:
        named = [f"data:{listing.name}.{name}" for name in (*listing.arguments, listing.found)]
        named += [f"{kind}.{name}" for name in listing.arguments.values()]
        yield from (f"{kind} names {path}, which is missing" for path in named if not type_at(schemas, path))
    for path, values in row.unset.items():
        if not all(fits(value, type_at(schemas, f"{kind}.{path}")) for value in (None, *values)):
            yield f"{kind}.{path} is missing, or cannot be {values}"


def mistakes_in(facts, provider, prefix):
    data_sources = {f"data:{name}": schema for name, schema in provider.get("data_source_schemas", {}).items()}
    schemas = provider["resource_schemas"] | data_sources
    for kind, row in facts.overwrites.items():
        if kind.removeprefix("data.").startswith(prefix):
            yield from mistakes_in_overwrite(kind.replace(".", ":"), row, facts, schemas)
    for kind, protections in facts.protections.items():
        for each in protections:
            if not fits(each.lifted, type_at(schemas, f"{kind}.{each.attribute}")):
                yield f"{kind}.{each.attribute} is missing, or cannot be {each.lifted!r}"
    for path in facts.lookups.values():
        if type_at(provider["data_source_schemas"], path) != "string":
            yield f"data.{path} is not a string"


def test_the_tables_agree_with_the_real_schemas(tmp_path):
    # It is one test, so that only one worker pays for the schemas.
    schemas = read_schemas(tmp_path)

    assert [mistake for name in PROVIDERS for mistake in mistakes_in(facts_of(name), schemas[name], name)] == []


@pytest.mark.parametrize("provider", PROVIDERS)
def test_no_form_of_an_id_hides_a_later_one(provider):
    for kind, row in facts_of(provider).overwrites.items():
        needs = [set(fields_of(form)) for form in row.ids]

        assert not any(earlier <= later for index, later in enumerate(needs) for earlier in needs[:index]), kind


@pytest.mark.parametrize("provider", PROVIDERS)
def test_only_a_row_that_is_read_can_be_unset(provider):
    assert [kind for kind, row in facts_of(provider).overwrites.items() if row.unset and not row.ids] == []


@pytest.mark.parametrize("kind", ["aws_default_security_group", "aws_default_network_acl", "aws_default_route_table"])
def test_the_defaults_of_a_vpc_come_with_it(kind):
    (named,) = facts_of("aws").overwrites[kind].parents.values()

    assert any(parent.startswith("aws_vpc.") for parent in named)


@pytest.mark.parametrize(
    ("kind", "lifted"),
    [
        ("google_pubsub_topic", ["DELETE"]),
        ("google_storage_bucket", ["DELETE"]),
        ("google_alloydb_cluster", ["FORCE"]),
        ("google_sql_user", []),
    ],
)
def test_a_google_type_has_at_most_one_deletion_policy(kind, lifted):
    protections = facts_of("registry.terraform.io/hashicorp/google-beta").protections.get(kind, ())

    assert [each.lifted for each in protections if each.attribute == "deletion_policy"] == lifted


def test_another_provider_has_no_facts():
    facts = facts_of("registry.terraform.io/hashicorp/random")

    assert not facts.overwrites
    assert not facts.protections
