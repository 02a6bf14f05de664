"""The docs name everything that exists."""

import json
import re
from dataclasses import fields, is_dataclass

import hermes_dedup
from hermes_dedup import Doubt, ErrorCode, RowState, Status, results
from hermes_dedup.detect.row import Mark
from hermes_dedup.kinds import Kind
from tests import reference
from tests.support import hermes, stores


def page(name):
    return (hermes.ROOT / "docs" / f"{name}.md").read_text(encoding="utf-8")


def blocks(text, language):
    return re.findall(rf"```{language}\n(.*?)```", text, re.DOTALL)


def undocumented(names, text):
    return [name for name in names if not re.search(rf"`{re.escape(name)}[` (]", text)]


def test_the_reference_is_what_help_prints():
    assert page("reference").split() == reference.text().split(), "run `python -m tests.reference`"


def test_every_link_leads_somewhere():
    for file in (*hermes.ROOT.glob("*.md"), *hermes.ROOT.glob("docs/*.md")):
        for name, anchor in re.findall(r"\]\((?!http)([^)#]*)#?([^)]*)\)", file.read_text(encoding="utf-8")):
            target = (file.parent / name if name else file).read_text(encoding="utf-8")
            headings = [
                re.sub(r"[^\w -]", "", h).lower().replace(" ", "-") for h in re.findall(r"# (.*)", target)
            ]
            assert anchor in ("", *headings), (file.name, name, anchor)


def test_each_folder_of_store_imports_only_those_above_it():
    order = re.findall(r"`hermes_dedup/store/(\w+)/`", page("development"))
    assert len(order) == 4
    for place, folder in enumerate(order):
        for file in (hermes.ROOT / "hermes_dedup" / "store" / folder).glob("*.py"):
            imported = re.findall(r"from hermes_dedup\.store\.(\w+)", file.read_text(encoding="utf-8"))
            assert set(imported) <= set(order[: place + 1]), file


def test_every_json_field_and_error_code():
    every = (field for kind in vars(results).values() if is_dataclass(kind) for field in fields(kind))
    names = {field.name for field in every if results.INTERNAL not in field.metadata}
    assert undocumented([*names, *ErrorCode, *Status, *RowState, *Mark], page("json")) == []


def test_every_kind_and_public_name():
    assert undocumented([*Kind, *Doubt], page("duplicates")) == []
    assert undocumented(hermes_dedup.__all__, page("python-api")) == []


def test_the_json_example_has_the_real_shape():
    example, real = json.loads(*blocks(page("json"), "json")), stores.cli_json("upgrade", expect=1)
    for shape in (lambda d: d, lambda d: d["stores"][0], lambda d: d["stores"][0]["error"]):
        assert list(shape(example)) == list(shape(real))


def test_the_readme_shows_what_the_demo_prints():
    [shown] = blocks((hermes.ROOT / "README.md").read_text(encoding="utf-8"), "text")
    shown, printed = (
        re.sub(r"20\d\d-\S+ \S+|[\d.]+ kB", "", text) for text in (shown, stores.cli("demo").stdout)
    )
    words = iter(printed.split())
    assert [word for word in shown.split() if word not in words] == []
