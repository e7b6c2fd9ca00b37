"""The program that `publishing.py` runs: a coverage.py plugin whose files and results all come from standard input."""

from __future__ import annotations

import json
import sys
from collections.abc import Iterator, Mapping
from typing import Any

import coverage


class _Page(coverage.FileReporter):
    def __init__(self, filename: str, page: Mapping[str, Any]) -> None:
        super().__init__(filename)
        self._page = page

    def lines(self) -> set[int]:
        return set(self._page["counted"])

    def excluded_lines(self) -> set[int]:
        return set(self._page["left_out"])

    def source(self) -> str:
        """With the remarks, since a page is written again only if this or a result has changed."""
        return "\n".join(text + remark for text, remark in self._page["text"])

    def source_token_lines(self) -> Iterator[list[tuple[str, str]]]:
        for text, remark in self._page["text"]:
            yield [("txt", text), ("com", f"  \N{LEFTWARDS ARROW} {remark}")] if remark else [("txt", text)]


class _Pages(coverage.CoveragePlugin):
    def __init__(self, pages: Mapping[str, Any]) -> None:
        self._pages = pages

    def file_reporter(self, filename: str) -> coverage.FileReporter:
        return _Page(filename, self._pages[filename])


def main() -> None:
    order = json.load(sys.stdin.buffer)
    pages = order["pages"]
    plugin = _Pages(pages)
    writer = coverage.Coverage(data_file=None, config_file=False, plugins=[lambda found: found.add_file_tracer(plugin)])
    writer.set_option("report:precision", 1)
    data = writer.get_data()
    data.add_lines({file: page["covered"] for file, page in pages.items()})
    data.add_file_tracers(dict.fromkeys(pages, plugin._coverage_plugin_name))  # noqa: SLF001
    for kind, path in order["targets"]:
        if kind == "html":
            writer.html_report(directory=path, title="Configuration coverage")
        elif kind == "xml":
            writer.xml_report(outfile=path)
        else:
            writer.lcov_report(outfile=path)


if __name__ == "__main__":
    main()
