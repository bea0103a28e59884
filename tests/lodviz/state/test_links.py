import json
from unittest.mock import Mock, PropertyMock
from urllib.parse import urlsplit

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from lodviz.inputs.settings import Choice, Real, Switch, Text, Whole
from lodviz.inputs.sources import EXAMPLES, KINDS, Source, example
from lodviz.state import catalog, links
from lodviz.state.links import Link, TooLargeForLink
from tests import FIXTURES

quick = settings(max_examples=150, derandomize=True, deadline=None, database=None)
# Each line: a link that has been handed out, its tensor's offsets, and the sum of its values. Never edit one.
VERSION_1 = [line.split("\t") for line in (FIXTURES / "link_v1.txt").read_text().splitlines()]


def read(url):
    parts = urlsplit(url)
    return links.read(parts.path.strip("/") or "Start", parts.query)


@pytest.mark.parametrize(("url", "lod", "total"), VERSION_1)
def test_a_version_1_link_opens_for_ever(url, lod, total):
    link = read(url)
    assert link.source.batch.tensor.lod.tolist() == json.loads(lod)
    assert link.source.batch.tensor.data.sum() == pytest.approx(float(total), abs=1e-6)
    assert link.url() == url


@pytest.mark.parametrize("name", EXAMPLES)
def test_a_link_carries_the_tensor_the_cell_the_lesson_and_the_presenter_switch(name):
    link = Link(
        "Build", example(name).edited([(1, 0, -1e-7)]), {}, ("x", (1, 0)), "offsets.2", presenter=True
    )
    again = read(link.url())
    assert again == link
    np.testing.assert_array_equal(again.source.batch.tensor.data, link.source.batch.tensor.data)


@pytest.mark.parametrize(
    ("setting", "entry", "bad"),
    [
        (Whole("n", "", 0, -5, 5), -3, "6"),
        (Real("r", "", 0.0, -1, 1), 0.1 + 0.2, "nan"),
        (Switch("s", "", False), True, "yes"),
        (Choice("c", "", "a", {"a": "A", "b": "B"}), "b", "B"),
        (Text("t", "", "", limit=5), "a&\n=", "123456"),
    ],
)
def test_each_kind_of_setting_survives_a_link_and_refuses_a_bad_value(setting, entry, bad):
    assert setting.read(setting.decode(setting.encode(entry))) == entry
    with pytest.raises(ValueError, match=setting.name):
        setting.read(setting.decode(bad))


def test_a_link_cut_short_anywhere_is_refused():
    url = Link("Build", example()).url()
    for end in range(url.index("?") + 1, len(url)):
        with pytest.raises(ValueError, match="cut short"):
            read(url[:end])


@pytest.mark.parametrize(
    ("query", "cause"),
    [
        ("v=2", "version is '2'"),
        ("s.nope=1&v=1", "no setting 'nope'"),
        ("x=file&v=1", "cannot be made from 'file'"),
        ("x.lists=1&v=1", "no x="),
        ("x=random&x.width=0&v=1", "from 1 to 1,024"),
        ("x=random&x.sequences=100000&x.longest=100000&x.width=1024&v=1", "Too many random values"),
        ("x=lists&edits=99:0:1&v=1", r"99:0:1.0 does not fit"),
        ("point=x&v=1", "like out:2,0"),
        ("lesson=a+b&v=1", "lesson is 'a b'"),
        pytest.param("x=lists&x.lists=" + "1+" * 5000 + "&v=1", "Too many characters", id="long"),
    ],
)
def test_a_broken_link_is_refused_with_its_cause(query, cause):
    with pytest.raises(ValueError, match=cause):
        links.read("Build", query)


def test_tracking_tags_do_not_break_a_link():
    assert read(Link("Build", example()).url() + "&utm_source=mail").source == example()


def test_a_long_tensor_or_a_file_does_not_fit_a_link():
    for source in (Source.of("lists", lists="1 " * 5000), Source.of_file("mine.csv", example().batch)):
        with pytest.raises(TooLargeForLink):
            Link("Build", source).url()


@quick
@given(st.text(max_size=40))
def test_any_text_survives_a_link(text):
    link = Link("Build", Source.of("text", text=text))
    assert read(link.url()) == link


@quick
@given(st.data())
def test_any_query_is_read_or_refused_with_a_value_error(data):
    kind = data.draw(st.sampled_from(list(KINDS)))
    names = ["edits", "point", "present", "s.a", *(f"x.{setting.name}" for setting in KINDS[kind].settings)]
    texts = st.text("0123456789-.,: []\nxe", max_size=8) | st.integers(-1, 400).map(str) | st.text(max_size=5)
    query = {"v": "1", "x": kind} | data.draw(st.dictionaries(st.sampled_from(names), texts, max_size=3))
    try:
        link = links.read("Build", query)
    except ValueError:
        return
    assert read(link.url()) == link


@pytest.mark.parametrize("ending", [".", ")", ").", ",", ">", "%22", ".Then", "%E3%80%82"])
def test_the_punctuation_after_a_link_is_no_part_of_it(ending):
    link = Link("Row_convolution", Source.of("lists", lists="4 5"), {"filter": "7"})
    assert links.read(link.page, urlsplit(link.url() + ending).query) == links.read(
        link.page, link.parameters()
    )


@pytest.mark.slow
@pytest.mark.parametrize("name", ["Translator", "Packing", "Timings"])
def test_a_link_holds_the_tensor_only_under_settings_that_read_it(name):
    page = catalog.load(name)
    for entries in page.variants():
        scenario = page.scenario(source := Mock(wraps=Source.of("lists")), **entries)
        type(source).batch = batch = PropertyMock(return_value=Source.of("lists").batch)
        page.render(scenario)
        assert batch.called or not page.reads_tensor(scenario), entries
