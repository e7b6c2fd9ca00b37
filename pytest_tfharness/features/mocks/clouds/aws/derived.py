"""The forms of each type's ARN and id, which scripts/aws_forms derives from published sources into forms.tsv.

Their fields are those of any table, with more ways to write one. "{a|b|'text'}" is the first that has a value. After a
colon, ".8" cuts it to length, "/1" is the part after its first slash, "/1+" all that follows that slash, and "/-1" its
last part; ":" and "-" part it likewise, and a value with too few parts stays whole. `_CHANGES` has the rest.
Of several forms that " || " parts, the first that has all its fields counts.
"""

from __future__ import annotations

import re
from collections.abc import Callable, Iterator, Mapping
from functools import cache, partial
from pathlib import Path
from typing import Any

from pytest_tfharness.features.mocks.clouds.table import Form, singular

_Find = Callable[[str], Any]

_FIELD = re.compile(r"\{([^:}]+):?([^}]*)\}")
_PART = re.compile(r"([-/:])(-?\d)(\+?)")
_CHANGES: Mapping[str, Callable[[str], str]] = {
    "lower": str.lower,
    "relative": lambda text: text.lstrip("/"),
    "dashed": lambda text: re.sub("::|/", "-", text),
}
# The fields that say nothing of which object it is.
_IMPERSONAL = ("partition", "region", "account", "hex", "HEX", "digits", "uuid", "time", "balancer_kind", "waf_scope")
# What attributes call a type, where that is not the end of its name.
_ALIASES = {
    "allocation": "eip",
    "bucket": "s3_bucket",
    "certificate": "acm_certificate",
    "cidr_block_association": "vpc_ipv4_cidr_block_association",
    "default_scope": "vpc_ipam_scope",
    "eni": "network_interface",
    "file_system": "efs_file_system",
    "image": "ami",
    "ipv6_association": "vpc_ipv6_cidr_block_association",
    "key": "kms_key",
    "load_balancer": "lb",
    "log_group": "cloudwatch_log_group",
    "prefix_list": "ec2_managed_prefix_list",
    "role": "iam_role",
    "secret": "secretsmanager_secret",
    "target_group": "lb_target_group",
    "topic": "sns_topic",
    "web_acl": "wafv2_web_acl",
}


@cache
def _forms() -> dict[str, str]:
    lines = Path(__file__).with_name("forms.tsv").read_text(encoding="utf-8").splitlines()[1:]
    return {row[0]: row[1] for row in (line.split("\t") for line in lines)}


def rows() -> dict[str, Form]:
    return {path: partial(_own, forms) for path, forms in _forms().items()}


def id_named(fields: Mapping[str, Any]) -> str:
    """An id of the type that an attribute such as `default_security_group_id` names."""
    for kind in _types_named(fields, "_id"):
        form = _forms().get(f"{kind}.id", "").rpartition(" || ")[2]
        if form and all(name in _IMPERSONAL for name, _ in _FIELD.findall(form)):
            return _filled(form, fields.__getitem__)
    raise KeyError(fields["attribute"])


def arn_named(fields: Mapping[str, Any]) -> str:
    """The ARN of some object of the type that an attribute such as `sns_topic_arn` names."""
    for kind in _types_named(fields, "_arn"):
        if f"{kind}.arn" in _forms():
            return _of_stranger(kind, fields, "arn")
    raise KeyError(fields["attribute"])


def _types_named(fields: Mapping[str, Any], suffix: str) -> Iterator[str]:
    words, service = singular(fields["attribute"]).removesuffix(suffix).split("_"), fields["type"].split("_")[1]
    for thing in ("_".join(words[start:]) for start in range(len(words))):
        yield f"aws_{service}_{thing}"
        yield from (f"aws_{start}{_ALIASES.get(thing, thing)}" for start in ("", "ec2_", "vpc_", "ebs_"))


def _of_stranger(kind: str, fields: Mapping[str, Any], name: str) -> str:
    if name in _IMPERSONAL:
        return str(fields[name])
    form = _forms()[f"{kind}.{name}"].rpartition(" || ")[2]
    return _filled(form, partial(_of_stranger, kind, fields))


def _own(forms: str, fields: Mapping[str, Any]) -> str:
    def find(name: str) -> Any:
        # An attribute comes before the table's own field of that name, and the field `type` is never meant.
        given = fields["known"].get(name)
        if isinstance(given, str) and given:
            return given
        if name == "type":
            raise KeyError(name)
        return fields[name]

    *firsts, last = forms.split(" || ")
    for form in firsts:
        try:
            return _filled(form, find)
        except KeyError:
            continue
    return _filled(last, find)


def _filled(form: str, find: _Find) -> str:
    def text(field: re.Match[str]) -> str:
        for name in field[1].split("|"):
            try:
                return _changed(name.strip("'") if name.startswith("'") else str(find(name)), field[2])
            except KeyError:
                continue
        # A data source need not be told all the parts of its ARN.
        if form.startswith("arn:"):
            return f"mock-{find('hex')[:8]}"
        raise KeyError(field[1])

    return _FIELD.sub(text, form)


def _changed(text: str, how: str) -> str:
    if not (wanted := _PART.fullmatch(how)):
        return _CHANGES[how](text) if how in _CHANGES else format(text, how)
    parts, at = text.split(wanted[1]), int(wanted[2])
    if at >= len(parts):
        return text
    return wanted[1].join(parts[at:]) if wanted[3] else parts[at]
