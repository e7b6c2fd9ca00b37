"""Write the forms of AWS's ARNs and ids into pytest_tfharness/features/mocks/clouds/aws/forms.tsv.

Run `tox -e aws-forms -- SCHEMA`, where the file SCHEMA holds the output of `terraform providers schema -json`.
"""

import argparse
import re
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

from scripts.aws_forms import labels, sources
from scripts.aws_forms.sources import ImportExample, Type, flat

TARGET = Path(__file__).parents[2] / "pytest_tfharness/features/mocks/clouds/aws/forms.tsv"
_HEADING = (
    "# Written by scripts/aws_forms/derive.py. Each row has an attribute, its form, and its published format's name."
)
_PLACEHOLDER = re.compile(r"\$\{(\w+)\}|\*$")
_FIELD = re.compile(r"(?<=[{|])\w+")
_UUID = r"\w{8}-\w{4}-\w{4}-\w{4}-\w{12,16}"
_GENERATED_NAME = "{prefix|'terraform-'}{digits:.26}"


@dataclass
class Derivation:
    type: Type
    label: labels.Label
    example: ImportExample | None

    def rows(self) -> dict[str, str]:
        """The form of each attribute. Raises ValueError if the type needs a label."""
        forms = {name: form for name, form in self.label.forms.items() if name not in ("key", "own", "tail", "arn")}
        arn, id = self.arn(), self.id()
        rows = {}
        if id == "KEY":
            rows = dict.fromkeys(self.key_attributes, "{id}")
            arn = arn.replace("KEY", "{id}")
        elif "KEY" in arn or "key" in self.label.forms:
            rows = dict.fromkeys(self.key_attributes, self.key)
            arn = arn.replace("KEY", f"{{{self.key_attributes[0]}}}" if rows else self.key)
        rows = ({"id": id} if id else {}) | rows | ({self.own_arn: arn} if arn else {}) | forms
        attributes = self.type.attributes | (self.type.data_source or self.type).attributes
        if strange := forms.keys() - attributes - {"id"}:
            raise ValueError(f"it has no {', '.join(sorted(strange))}")
        rows = {name: form for name, form in rows.items() if form != "-" and name in attributes}
        if id == "KEY" and "id" in rows:
            rows |= self._key_rows()
        if "id" in _FIELD.findall(arn) and rows.get("id") == f"{{{self.own_arn}}}":
            raise ValueError("its id and its ARN are each made of the other")
        return self._left_to_the_cloud(rows) | {name: self._for_both(form) for name, form in rows.items()}

    @cached_property
    def own_arn(self) -> str:
        if "own" in self.label.forms or "arn" in self.type.attributes:
            return self.label.forms.get("own", "arn" if "arn" in self.type.computed else "")
        arns = {name.removesuffix("_arn") for name in self.type.computed - self.type.settable if name[-4:] == "_arn"}
        return next((f"{ending}_arn" for ending in self.type.endings if ending in arns), "")

    @cached_property
    def service(self) -> str:
        return self.label.service or sources.services().get(self.type.name.split("_")[1], "ec2")

    @cached_property
    def published(self) -> str:
        """Such as "sqs:queue~1"."""
        if self.label.resource == "-" or not self.own_arn:
            return ""
        named, _, which = self.label.resource.partition("~")
        service, _, resource = named.rpartition(":")
        known = sources.formats(service := service or self.service)
        found = next((name for name in map(flat, [resource] if resource else self.type.endings) if name in known), "")
        if resource and not found:
            raise ValueError(f"{service} publishes no {resource}, only {', '.join(known)}")
        return f"{service}:{found}~{which or 1}" if found else ""

    @cached_property
    def name(self) -> str:
        """The attribute that names the object."""
        candidates = ["name", *(f"{ending}_name" for ending in self.type.endings), "identifier"]
        candidates += [f"{ending}_identifier" for ending in self.type.endings]
        candidates += self.example.named[:1] if self.example and len(self.example.named) == 1 else ()
        return next((name for name in candidates if name in self.type.settable - {"id", "region"}), "")

    @cached_property
    def key_attributes(self) -> list[str]:
        names = [f"{ending}_id" for ending in self.type.endings]
        last = [_snake(name) for name in _PLACEHOLDER.findall(published_format(self.published))[-1:]]
        return [
            name for name in dict.fromkeys(names + last) if name in self.type.computed - self.type.settable - {"id"}
        ]

    @cached_property
    def key(self) -> str:
        return self.label.forms.get("key") or self._key_in_example() or "{uuid}"

    def arn(self) -> str:
        """KEY stands for the identifier that AWS draws."""
        forms = self.label.forms
        if "tail" in forms or "arn" in forms:
            if self.published and not self.label.note:
                raise ValueError(f"its row must say why its ARN is not that of {self.published}")
            form = forms.get("arn") or f"{self.service}:{{region}}:{{account}}:{forms['tail']}"
            return form if form.startswith("{") else f"arn:{{partition}}:{form}"
        if not self.published:
            if self.own_arn:
                raise ValueError("it has an ARN, and no format")
            return ""
        *head, tail = published_format(self.published).split(":", 5)
        names = _PLACEHOLDER.findall(tail)
        given = [_as_form(fill) for fill in self.label.fills]
        if len(given) > len(names):
            raise ValueError(f"too many fills for {tail}")
        fills = iter([*(self._fill(names, at) for at in range(len(names) - len(given))), *given])
        region, account = "{region}" if head[3] else "", "{account}" if head[4] else ""
        start = f"arn:{{partition}}:{head[2]}:{region}:{account}"
        return f"{start}:{_PLACEHOLDER.sub(lambda _: next(fills), tail)}"

    def id(self) -> str:
        """The id to import by is taken for the id, unless a label knows better."""
        arn, example = self.arn(), self.example or ImportExample("", ())
        if "id" in self.label.forms or "id" not in self.type.attributes:
            return "KEY" if self.label.forms.get("id", "") == self.key else self.label.forms.get("id", "")
        if self.own_arn and self.type.identity == (self.own_arn,):
            return f"{{{self.own_arn}}}"
        if "key" in self.label.forms and self._is_by_key(example):
            return "KEY"
        if form := self._of_attributes(example):
            return form
        if self._key_in_example() or "KEY" in arn:
            return "KEY"
        if last := re.search(r"\{(\w+)\}/?$", arn):
            return last[0].rstrip("/") if last[1] in self.type.settable else ""
        if re.fullmatch(r"[a-z]{2}-[a-z]+-\d", example.id):
            return "{region}"
        if re.fullmatch(r"\d{12}", example.id):
            owners = sorted(name for name in self.type.settable if name.endswith("account_id"))
            return f"{{{'|'.join([*owners, 'account'])}}}"
        return ""

    def _key_rows(self) -> dict[str, str]:
        """A data source may be given the id under another name."""
        data = self.type.data_source
        names = [f"{ending}_id" for ending in self.type.endings]
        others = [name for name in names if data and name in data.attributes and name not in self.type.settable]
        if not others or "id" in self.label.forms:
            return {"id": self.key}
        return {"id": f"{{{others[0]}}} || {self.key}", others[0]: f"{{id}} || {self.key}"}

    def _is_by_key(self, example: ImportExample) -> bool:
        """Whether a labelled key is the whole id."""
        form = self._of_attributes(example)
        if self.key_attributes:
            return form in ("", f"{{{self.key_attributes[0]}}}")
        return (
            "KEY" not in self.arn() or not re.fullmatch(r"\{(\w*name|arn)\}", form) or self.service == "networkmanager"
        )

    def _of_attributes(self, example: ImportExample) -> str:
        named = list(dict.fromkeys(example.named))
        arns = len(re.findall(r"\barn:aws", example.id))
        if len(named) > 1 and set(named) <= self.type.attributes - {"id"}:
            for separator in ",|#:/_":
                if len(re.sub(r"arn:aws[^,|#]*", "arn", example.id).split(separator)) == len(named):
                    return separator.join(f"{{{name}}}" for name in named)
        if arns == 1 and example.id.startswith("arn:") and not re.search("[,|#]", example.id):
            others = sorted(name for name in self.type.required if name.endswith("arn"))
            chosen = [name for name in named if name in self.type.attributes and name.endswith("arn")]
            chosen = chosen or ([self.own_arn] if self.own_arn else others if len(others) == 1 else [])
            return f"{{{chosen[0]}}}" if chosen else ""
        if len(named) == 1 and named[0] in self.type.settable - {"id"} and not re.search("[,|:]", example.id):
            return f"{{{named[0]}|account}}" if named[0].endswith(("account_id", "catalog_id")) else f"{{{named[0]}}}"
        return ""

    def _key_in_example(self) -> str:
        id = self.example.id if self.example else ""
        if found := re.fullmatch(rf"([a-z]+-)?{_UUID}", id):
            return f"{found[1] or ''}{{uuid}}"
        found = re.fullmatch(r"([a-z-]+-)?((?=.*\d)[a-z0-9]{5,}|[A-Z0-9]{8,})", id)
        if not found or re.search("(^|-)id-|example|name", id) or (not found[1] and id.isdigit()):
            return ""
        # The manual still shows EC2's short ids.
        length = 17 if found[1] and self.service == "ec2" else len(found[2])
        return f"{found[1] or ''}{{{'HEX' if found[2].isupper() else 'hex'}:.{length}}}"

    def _fill(self, names: list[str], at: int) -> str:
        name, is_last = _snake(names[at]), at == len(names) - 1
        if name in self.type.settable - {"id"}:
            return f"{{{name}}}"
        if name.endswith("with_path"):
            return f"{{path|'/':relative}}{{{self.name}}}"
        if name.endswith("uuid") and is_last:
            return "{uuid}"
        if is_last and (name.endswith(("id", "identifier")) or not name):
            given = [f"{ending}_id" for ending in self.type.endings if f"{ending}_id" in self.type.required]
            return f"{{{given[0]}}}" if given else "KEY"
        if name in self.type.attributes:
            return f"{{{name}}}"
        if self.name and (is_last or name.endswith("name")) and not any("Name" in later for later in names[at + 1 :]):
            return f"{{{self.name}}}"
        raise ValueError(f"nothing fills {names[at]} in {published_format(self.published)}")

    def _left_to_the_cloud(self, rows: dict[str, str]) -> dict[str, str]:
        """Rows for the parts of an ARN or an id that a configuration may leave out."""
        used = {name for form in rows.values() for name in _FIELD.findall(form)}
        open_ = sorted((used & self.type.computed & self.type.settable) - rows.keys())
        return {
            name: "{account}" if name.endswith("account_id") or name == "catalog_id" else _GENERATED_NAME
            for name in open_
            if name.endswith("account_id") or name == "catalog_id" or (name == self.name and name != "name")
        }

    def _for_both(self, form: str) -> str:
        """A data source may have another word for the name."""
        data = self.type.data_source
        other = data and self.name and self.name not in data.attributes and Derivation(data, self.label, None).name
        return re.sub(rf"\{{{self.name}(?=[}}:])", f"{{{self.name}|{other}", form) if other else form


def published_format(name: str) -> str:
    """`name` is as `Derivation.published` gives it."""
    if not name:
        return ""
    service, resource, which = re.split("[:~]", name)
    return sources.formats(service)[resource][int(which) - 1]


def _as_form(fill: str) -> str:
    if fill == "key":
        return "KEY"
    if "{" in fill:
        return fill
    return fill.strip("'") if re.fullmatch("'[^']*'", fill) else f"{{{fill}}}"


def _snake(name: str) -> str:
    return re.sub("(?<=[a-z0-9])(?=[A-Z])", "_", name).lower()


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("schema", type=Path)
    resources, data = sources.types(sources.provider_schema(parser.parse_args().schema))
    examples, lines, problems = sources.import_examples(list(resources)), [], []
    for name, label in sorted(labels.read(list(resources), list(data)).items()):
        derivation = Derivation(resources.get(name) or data[name], label, examples.get(name))
        try:
            for attribute, form in sorted(derivation.rows().items()):
                source = derivation.published if attribute == derivation.own_arn else ""
                lines.append(f"{name}.{attribute}\t{form}\t{source}".rstrip())
        except ValueError as problem:
            problems.append(f"{name}: {problem}")
    if problems:
        raise SystemExit("\n".join(["error: these types need a row in labels.txt:", *problems]))
    TARGET.write_text("\n".join([_HEADING, *lines, ""]))


if __name__ == "__main__":
    main()
