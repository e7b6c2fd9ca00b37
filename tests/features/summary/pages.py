"""A summary as a real Markdown parser reads it, with GitHub's tables, HTML and bare links turned on."""

from markdown_it import MarkdownIt

_PARSER = MarkdownIt("gfm-like")
_BLOCKS = {"heading_open", "heading_close", "paragraph_open", "paragraph_close", "inline", "fence"}
_INLINE = {"text", "code_inline", "strong_open", "strong_close"}


class Page:
    """`prose` is all that is outside code. `sections` has the names and the blocks under each heading."""

    def __init__(self, text):
        self.prose, self.sections = [], {}
        tokens, section = _PARSER.parse(text), []
        for before, token in zip([None, *tokens], tokens, strict=False):
            children = token.children or []
            assert token.type in _BLOCKS, token
            assert {child.type for child in children} <= _INLINE, token
            if before and before.type == "heading_open":
                section = self.sections.setdefault(token.content, [])
            self.prose += [
                child.content.strip() for child in children if child.type == "text" and child.content.strip()
            ]
            section += [child.content for child in children if child.type == "code_inline"]
            section += [token.content.removesuffix("\n")] if token.type == "fence" else []

    def __getitem__(self, heading):
        return "\n".join(self.sections[heading])
