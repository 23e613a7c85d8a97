"""MkDocs hooks: pages from outside docs/, the codes of notes, and formulas that need no script."""

import html
import inspect
import re
from pathlib import Path

import griffe
from math_core import LatexToMathML
from mkdocs.structure.files import File

from dif_anchor.notes import CODES

ROOT = Path(__file__).parents[1]
OUTSIDE = ("CHANGELOG.md", "CONTRIBUTING.md", "r_reference/README.md", "r_reference/rivals/README.md")
FORMULA = re.compile(r'(?<=class="arithmatex">)\\([(\[])(.*?)\\[)\]](?=</)', re.S)


def on_files(files, config):
    for name in OUTSIDE:
        files.append(File.generated(config, name, abs_src_path=str(ROOT / name)))


def on_page_markdown(markdown, page, **_):
    """Links are written for the repository. In the site, docs/ and the root are one folder."""
    if page.file.src_uri in OUTSIDE:
        return re.sub(r"(\]\((?:\.\./)*)docs/", r"\1", markdown)
    codes = "\n".join(f"- `{code}`: {meaning}" for code, meaning in CODES.items())
    return markdown.replace("](../", "](").replace("<!-- note codes -->", codes)


def on_page_content(content, **_):
    convert = LatexToMathML().convert_with_local_state
    return FORMULA.sub(lambda found: convert(html.unescape(found[2]), displaystyle=found[1] == "["), content)


class SpelledOut(griffe.Extension):
    """Shows a call's shared keywords one by one, as `help` does."""

    def on_function_instance(self, *, func, **_):
        if not any(str(decorator.value) == "spelled_out" for decorator in func.decorators):
            return
        call = griffe.dynamic_import(func.path)
        func.docstring.value = call.__doc__
        own = list(func.parameters)[:-1]
        shared = [
            griffe.Parameter(
                keyword.name,
                annotation=inspect.formatannotation(keyword.annotation).removeprefix("collections.abc."),
                kind=griffe.ParameterKind.keyword_only,
                default=repr(keyword.default),
            )
            for keyword in list(inspect.signature(call).parameters.values())[len(own) :]
        ]
        func.parameters = griffe.Parameters(*own, *shared)
