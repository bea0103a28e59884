"""What was written against the latest release keeps working, and the links of every release open.

Each fixture was made by that release itself: its documented names with their parameters, each page's
settings, a link to every choice of every page, the code in its manual and notebooks, and the scripts that
its pages offered for download, with what they printed.
"""

import gzip
import inspect
import json
import re
from urllib.parse import urlsplit

import pytest

import kernels as K
from lodviz.inputs.settings import RETIRED
from lodviz.lessons import Place
from lodviz.state import catalog, links
from lodviz.views import View
from tests import FIXTURES

FIRST, RELEASE = (
    json.loads(gzip.decompress((FIXTURES / f"release_{commit}.json.gz").read_bytes()))
    for commit in ("2dc2f2c", "9af0083")
)
NUMBER = re.compile(r"-?(?:\d+\.?\d*(?:e[-+]?\d+)?|inf)")


def test_every_documented_name_takes_the_arguments_that_it_took():
    for name, before in RELEASE["names"].items():
        found = getattr(K, name)
        if before:
            parameters = inspect.signature(found).parameters.values()
            assert set(before) <= {each.name for each in parameters}, name
            positional = [each.name for each in parameters if each.kind < each.VAR_POSITIONAL]
            assert positional[: len(before)] == before[: len(positional)], name
            required = {p.name for p in parameters if p.default is p.empty and "VAR" not in p.kind.name}
            assert required <= set(before), name


def test_every_page_takes_the_settings_that_it_took():
    for page, names in [*FIRST["settings"].items(), *RELEASE["settings"].items()]:
        assert set(names) - set(RETIRED) <= {setting.name for setting in catalog.load(page).settings}, page


@pytest.mark.parametrize("name", RELEASE["settings"])
@pytest.mark.slow
def test_every_link_to_a_page_opens(name):
    for url in map(urlsplit, {*FIRST["links"], *RELEASE["links"]}):
        if (url.path.strip("/") or "Start") == name:
            link, page = links.read(name, url.query), catalog.load(name)
            assert not link.lesson or Place.read(link.lesson).step
            with K.backend("reference"):
                assert isinstance(page.render(page.scenario(link.source, **link.settings)), View)


@pytest.mark.parametrize("link", RELEASE["scripts"])
def test_a_downloaded_script_prints_the_same_numbers(link, capsys):
    script = RELEASE["scripts"][link]
    with K.backend("reference"):
        exec(script["code"], {"__name__": "__main__"})
    now, before = (
        [*map(float, NUMBER.findall(text))] for text in (capsys.readouterr().out, script["prints"])
    )
    assert now == pytest.approx(before, rel=1e-5, abs=1e-7)


@pytest.mark.slow
@pytest.mark.parametrize("name", RELEASE["examples"])
def test_the_code_in_the_manual_and_the_notebooks_runs(name, tmp_path, monkeypatch):
    code = RELEASE["examples"][name]
    for optional in re.findall(r"^(?:import|from) (torch|awkward)\b", code, re.MULTILINE):
        pytest.importorskip(optional)
    monkeypatch.chdir(tmp_path)
    exec(code, {"__name__": "__main__"})  # most of it asserts its own results
