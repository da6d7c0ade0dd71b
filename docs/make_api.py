"""Write api.md from the docstrings: `python docs/make_api.py`.

Text is read from twinopt's source, and only its own classes are followed, so the page does not
change with what Python or a dependency adds to a class.
"""

import ast
import inspect
import pkgutil
import re
import textwrap
from collections.abc import Container, Iterator
from importlib import import_module
from pathlib import Path
from typing import Any, get_args

import twinopt

PAGE = Path(__file__).with_name("api.md")
PACKAGES = [
    "formulations",
    "multiclass",
    "invariance",
    "selection",
    "verification",
    "plot",
    "kernels",
]
#: Users receive these, and never import them.
RECEIVED = [
    "twinopt.blocks.features:Features",
    "twinopt.data.samples:Privileged",
    "twinopt.fitting.subproblem:Subproblem",
    "twinopt.fitting.solution:Solution",
    "twinopt.fitting.record:Record",
    "twinopt.fitting.surface:Surface",
    "twinopt.kernels.basis:Function",
    "twinopt.printing.derived:DerivedDual",
    "twinopt.printing.derivation:Derivation",
    "twinopt.checking.report:DualReport",
    "twinopt.checking.report:Finding",
]
#: Members and constructors that only twinopt itself calls.
INTERNAL = {
    "BinaryFamily": "add_pair add_side own_rule side_blocks",
    "Certificate": "judged",
    "Classifier": "scores_at",
    "Comparison": "from_outcomes",
    "Dataset": "splits",
    "Declared": "check_inputs check_parameters get_metadata_routing",
    "Estimator": "fit_training_set problems_of training_set",
    "Family": "declared_tasks takes_objects",
    "Features": "coefficients combination numbers on_rows",
    "Inverse": "without_rounding",
    "Planned": "arrange",
    "Samples": "__init__ repeated reweighted",
    "Solution": "of",
    "Subproblem": "release reuse",
    "Surface": "met_by",
}
#: Bases whose members are listed under the classes that extend them.
FOLDED = ("Coefficients", "Declared", "LagrangeDual")
INTRODUCTION = """\
# API reference

`python docs/make_api.py` writes this page from the docstrings. In a signature, `...` stands for the
keywords of the bases. Inherited keywords and methods are listed once, under their base."""


def definition(thing: Any) -> Any:
    return ast.parse(textwrap.dedent(inspect.getsource(thing))).body[0]


def prose(text: str) -> str:
    """Outside code, what Markdown would take for emphasis or a tag is escaped."""
    pieces = re.split(r"(`[^`]*`)", " ".join(text.replace("``", "`").split()))
    pieces[::2] = [re.sub(r"\*|<(?=\w)|(?<!\w)_", r"\\\g<0>", piece) for piece in pieces[::2]]
    return "".join(pieces)


def paragraphs(text: str) -> Iterator[str]:
    for paragraph in filter(str.strip, text.strip("\n").split("\n\n")):
        is_display = paragraph.startswith(("    ", ">>>"))
        yield f"```text\n{textwrap.dedent(paragraph)}\n```" if is_display else prose(paragraph)


def entries(section: str) -> Iterator[str]:
    """A numpydoc section's entries, as list items."""
    for head, body in re.findall(r"^(\S.*)\n((?:(?: .*)?\n)*)", section + "\n", re.MULTILINE):
        name, _, kind = head.partition(" : ")
        label = f"`{name}` ({prose(kind)})" if kind else f"`{name}`"
        yield f"- {label}: {prose(body)}" if body.strip() else f"- {label}"


def markdown(docstring: str) -> Iterator[str]:
    summary, *sections = re.split(r"^(\w[\w ]*)\n-{3,}\n", docstring, flags=re.MULTILINE)
    yield from paragraphs(summary)
    for title, section in zip(sections[::2], sections[1::2], strict=True):
        if title in ("Notes", "Examples"):
            yield from paragraphs(section)
        elif title in ("Returns", "Warns", "Raises"):
            yield f"{title} " + "; ".join(entry.removeprefix("- ") for entry in entries(section))
        else:
            yield f"{title}:"
            yield "\n".join(entries(section))


def signature(function: Any, inherited: Container[str] = ()) -> str:
    """Without annotations, whose spelling varies with the version of Python."""
    parameters = [p for p in inspect.signature(function).parameters.values() if p.name != "self"]
    own = [p for p in parameters if p.kind != p.KEYWORD_ONLY or p.name not in inherited]
    text = str(inspect.Signature([p.replace(annotation=p.empty) for p in own]))[1:-1]
    return f"({', '.join(filter(None, [text, '...' * (len(own) < len(parameters))]))})"


def inherited_fields(thing: Any) -> set[str]:
    declared = {node.target.id for node in definition(thing).body if type(node) is ast.AnnAssign}
    return set(getattr(thing, "__dataclass_fields__", ())) - declared


def is_internal(owner: str, member: str) -> bool:
    return member in INTERNAL.get(owner, "").split()


def members(cls: type) -> Iterator[str]:
    """Those that the class itself documents, as list items."""
    for node in definition(cls).body:
        public = isinstance(node, ast.FunctionDef) and not node.name.startswith("_")
        listed = public and not is_internal(cls.__name__, node.name)
        if listed and (docstring := ast.get_docstring(node)):
            marks = {ast.unparse(decorator) for decorator in node.decorator_list}
            is_value = marks & {"property", "cached", "cached_property"}
            call = "" if is_value else signature(getattr(cls, node.name))
            parts = [part for part in markdown(docstring) if part != "Parameters:"]
            text = textwrap.indent("\n".join(parts), "  ").lstrip()
            yield f"- `.{node.name}{call}`: {text}"
    for base in cls.__bases__:
        if base.__name__ in FOLDED:
            yield from members(base)


def documented_bases(cls: Any) -> list[type]:
    """The nearest of twinopt's own that are exported, or have parameters or members to show."""
    found: list[type] = []
    for base in getattr(cls, "__mro__", ())[1:]:
        shown = base.__module__.startswith("twinopt.") and base.__name__ not in FOLDED
        if shown and not any(issubclass(f, base) for f in found):
            docstring = ast.get_docstring(definition(base)) or ""
            if (
                base.__name__ in twinopt.__all__
                or "Parameters\n" in docstring
                or any(members(base))
            ):
                found.append(base)
    return found


def link(name: str) -> str:
    return f"[{name}](#{name.lower().replace('.', '').replace(' ', '-')})"


def described(name: str, thing: Any, constructed: bool) -> Iterator[str]:
    yield f"### {name}"
    if get_args(thing):
        kind, interval = get_args(thing)
        yield f"Annotates a parameter: `{kind.__name__}` in {interval}."
        return
    is_class = inspect.isclass(thing)
    hidden = is_internal(name, "__init__") or (is_class and issubclass(thing, BaseException))
    if constructed and not hidden and (call := signature(thing, inherited_fields(thing))) != "()":
        yield f"`{name}{call}`"
    if bases := documented_bases(thing):
        yield f"Extends {', '.join(link(base.__name__) for base in bases)}."
    yield from markdown(ast.get_docstring(definition(thing)) or "")
    if is_class and (listed := "\n".join(members(thing))):
        yield "Members:"
        yield listed


def page() -> str:
    sections = {"twinopt": {name: getattr(twinopt, name) for name in twinopt.__all__}}
    for module in (import_module(f"twinopt.{name}") for name in PACKAGES):
        names = [name for name in module.__all__ if name not in twinopt.__all__]
        sections[module.__name__] = {name: getattr(module, name) for name in names}
    # The suffix keeps the anchor of `Derivation` apart from that of `derivation`.
    received = {f"{cls.__name__} objects": cls for cls in map(pkgutil.resolve_name, RECEIVED)}
    known = [thing for names in (*sections.values(), received) for thing in names.values()]
    bases = {}
    for thing in known:  # which grows, so that the bases of bases are reached
        for base in documented_bases(thing):
            if base not in known:
                known.append(base)
                bases[base.__name__] = base
    sections |= {"Shared bases": bases, "Objects that you receive": received}

    index = [f"| {link(title)} | {', '.join(map(link, sections[title]))} |" for title in sections]
    parts = [INTRODUCTION, "\n".join(["| Section | Names |", "|---|---|", *index])]
    for title, names in sections.items():
        parts.append(f"## {title}")
        for name, thing in names.items():
            parts += described(name, thing, constructed=names is not received)
    return "\n\n".join(parts) + "\n"


if __name__ == "__main__":
    PAGE.write_text(page(), encoding="utf-8")
