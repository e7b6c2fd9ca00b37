import contextlib
import json
from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st

from pytest_tfharness.config import files
from pytest_tfharness.config.syntax import quote
from pytest_tfharness.config.variable_values import automatic_tfvars, parse_literal, read_tfvars
from pytest_tfharness.model.errors import UsageError
from tests.config.folders import apply, write

VALUES = r"""
text   = " a\t\"b\" \\n \u00e9 \U0001F600 $${x} %%{y} # é "
nested = { a = [1, -2.5, 1e3, true, null], "b c" : { 1 = ("x") } } # why
plain  = <<EOT
  one $${x}
 \n
EOT
flush  = <<-EOT
    one

      two
    EOT
"""


@pytest.mark.parametrize("line_end", ["\n", "\r\n"])
def test_values_are_those_that_the_engine_reads(tmp_path, engine_path, line_end):
    names = ["text", "nested", "plain", "flush"]
    main = "".join(f'variable "{name}" {{}}\noutput "{name}" {{ value = var.{name} }}\n' for name in names)
    write(tmp_path, {"main.tf": main, "terraform.tfvars": "\ufeff" + VALUES.replace("\n", line_end)})
    assert read_tfvars(tmp_path / "terraform.tfvars") == apply(engine_path, tmp_path)


def test_json_variables_may_have_the_names_of_blocks(tmp_path):
    values = {"resource": "${x}", "module": [1, {"a": None}]}
    write(tmp_path, {"a.tfvars.json": json.dumps(values)})
    assert read_tfvars(tmp_path / "a.tfvars.json") == values


def test_the_literal_parts_of_a_value_survive(tmp_path):
    write(tmp_path, {"a.tfvars": 'a = ["secret", 1 + 1]'})
    assert read_tfvars(tmp_path / "a.tfvars") == {"a": ["secret", None]}


@pytest.mark.parametrize("text", ['a = 1\nb = "x\n', "a = 1\nb {}\n", "a = 1\nb =\n2\n"])
def test_an_invalid_file_names_its_line(tmp_path, text):
    with pytest.raises(UsageError, match=r"a\.tfvars:2: "):
        read_tfvars(write(tmp_path, {"a.tfvars": text}) / "a.tfvars")


def test_a_missing_file_is_a_usage_error(tmp_path):
    with pytest.raises(UsageError, match=r"cannot read .*a\.tfvars"):
        read_tfvars(tmp_path / "a.tfvars")


def test_automatic_files_come_in_the_engines_order(tmp_path):
    loaded = ["terraform.tfvars", "terraform.tfvars.json", "a.auto.tfvars.json", "b.auto.tfvars"]
    write(tmp_path, dict.fromkeys([*loaded, "prod.tfvars"], ""))
    assert [path.name for path in automatic_tfvars(tmp_path)] == loaded


def test_only_a_whole_literal_is_parsed():
    assert parse_literal('{ a = ["x", 1] }') == {"a": ["x", 1]}
    for text in ["word", "", "1 # x", "1\nb = 2", "[a]", '"open', "\udcff"]:
        assert parse_literal(text) == text


@given(st.text() | st.text('$%{}\\"~ \nu0'))
def test_quoted_text_reads_back(text):
    assert parse_literal(quote(text)) == text


@given(
    st.lists(st.sampled_from([*'{}[]()"=,:\n\\ a1#é', "${", "<<E\n", "E\n", '"resource"', "null"])),
    st.sampled_from(["a.tf", "a.tf.json"]),
)
def test_any_text_is_parsed_or_refused(parts, name):
    with contextlib.suppress(UsageError):
        files.parse("".join(parts).encode(), Path(name))
