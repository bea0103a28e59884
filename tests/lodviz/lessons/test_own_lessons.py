"""A lecturer's Markdown files."""

import re

import pytest

from lodviz.lessons import LESSONS, Place, library, markdown
from lodviz.lessons.place import mistakes_in

CONV = "<http://localhost:8501/Row_convolution?x=lists&x.lists=[[1,2,3],[4,5]]&v=1>"
LANES = "</Recurrent_unrolling?x=lists&x.lists=[[1,2],[3,4,5]]&s.boot=zeros&v=1>"
POOL = "</Pooling_and_nesting?x=lists&x.lists=[[5,5,6],[1]]&s.mode=mean&v=1>"


def write(course, *lines):
    """A lesson whose only step starts on line 3, with these lines from line 4."""
    (file := course / "new.md").write_text("\n".join(["# New", "Summary.", "## Step", *lines]), "utf-8")
    return file


def shown(question):
    return dict(re.findall(r'aria-label="(\S+) = ([^ "]+)', question.picture.payload["markup"]))


def test_the_example_has_no_mistake_and_is_listed_before_ours(course):
    assert mistakes_in(course / "mine.md") == [] and library.ids() == ["mine", *LESSONS]
    question = Place("mine", 2).question
    assert question.solution == "32, 3"
    assert question.mark("32 43").message == "You read the next sequence."
    assert question.mark("23 30").message == "You swapped the taps."


def test_each_seed_has_its_own_digits_for_ever_with_the_same_lengths(course):
    x = Place("mine", 2, 17).link().source.batch.tensor
    assert x.tolist() == [[[3.0], [4.0], [9.0]], [[9.0], [9.0]]]
    for seed in range(1, 9):
        question = Place("mine", 2, seed).question
        _, b, c, d, _ = question.link.source.batch.tensor.data.ravel()
        assert question.mark(f"{b + 10 * c} {c}").right
        assert question.mark(f"{b + 10 * c} {c + 10 * d}").message == "You read the next sequence."


@pytest.mark.parametrize(
    ("link", "ask", "solution", "visible"),
    [
        (CONV, "out[2,0]", "3", {"x", "filter"}),
        (CONV, "out[0] [3:]", "21, 54, 5", {"x", "filter"}),
        (CONV, "grad_filter", "15, 10", {"x", "filter", "grad_out"}),
        (CONV.replace("&v", "&s.upstream=squares&v"), "out[0]", "21", {"x", "filter"}),
        (POOL, "sentences[0]", "5.33", {"x"}),
        (LANES, "out[2:5]", "3, 10, 25", {"x", "h0"}),
        (LANES, "h[3,0]", "4", {"x", "h0"}),
        ("</Sparse_multiply?v=1>", "stored[2]", "2", {"counts", "table"}),
    ],
)
def test_ask_hides_every_result_and_the_page_supplies_the_key(course, link, ask, solution, visible):
    assert mistakes_in(write(course, link, f"Ask: {ask}")) == []
    question = Place("new").question
    assert question.solution == solution
    assert {cell.partition("[")[0] for cell, value in shown(question).items() if value != "?"} == visible


def test_a_cell_deep_in_the_recordings_is_drawn_with_the_rows_that_it_reads(course):
    link = "</Row_convolution?x=recordings&x.count=20&s.show=forward&seq=9&v=1>"
    assert mistakes_in(write(course, link, "Ask: out[190,7]")) == []
    cells = shown(Place("new").question)
    assert cells["out[190,7]"] == "?"
    assert {"x[191,7]", "filter[1,7]"} <= cells.keys()


def test_hints_for_numbers_for_settings_and_for_anything_else(course):
    hints = [
        "Hint s.mode=sum: Now divide.",
        "hint 11/2: Three",
        "rows.",
        "Hint: Add up.",
        "Why: It is $16/3$.",
    ]
    write(course, "Text.", POOL, "Ask: sentences[0]", *hints)
    said = [Place("new").question.mark(text).message for text in ("16", "5.5", "9", "16/3")]
    assert said == ["Now divide.", "Three rows.", "Add up.", "It is $16/3$."]


def test_a_file_from_windows_with_code_in_it_is_read_again_after_an_edit(course):
    code = "```python\n## no step\nAsk: nothing\n```"
    text = f"# T\n\n## One\n{code}\nhttps://example.org/app/Build?v=1\n"
    (course / "Week_1.md").write_bytes(text.replace("\n", "\r\n").encode("utf-8-sig"))
    assert (Place.read("Week_1").text, Place.read("Week_1.1").page) == (code, "Build")
    (course / "Week_1.md").write_text(text.replace("One", "Two"))
    assert Place("Week_1").step.title == "Two"


def test_a_step_of_ours_can_be_copied(course):
    (course / "copy.md").write_bytes((library.EXAMPLE.parent / "course/row-conv.md").read_bytes())
    assert mistakes_in(course / "copy.md") == []
    assert Place("copy", 4, 17).question.solution == Place("row-conv", 4, 17).question.solution


def test_what_share_writes_is_a_step(course):
    (course / "new.md").write_text("# T\n" + markdown.write_step("S", CONV[1:-1], "out[1,0]"))
    assert Place("new").question.solution == "32"


@pytest.mark.parametrize(
    ("lines", "line", "words"),
    [
        (["Only text."], 3, "no link"),
        ([CONV, CONV], 5, "one link"),
        ([CONV, "# Again"], 5, "each step with '##"),
        (["</Row_convolutoin?v=1>"], 4, "no page 'Row_convolutoin'"),
        ([CONV.replace("&v=1", "")], 4, "cut short"),
        ([CONV.replace("&v", "&s.filter=a&v")], 4, "'a' is not a number"),
        ([CONV.replace("&v", "&point=out:9,0&v")], 4, "not in the picture"),
        (["</Build?x=omitted&v=1>"], 4, "holds no tensor"),
        (["</Lessons?lesson=offsets.1&v=1>"], 4, "opens the lessons"),
        ([CONV, "Aks: out[0]"], 5, "'Aks:' is no keyword"),
        ([CONV, "", "Aks: out[0]"], 6, "'Aks:' is no keyword"),
        ([CONV, "Ask out[0]"], 5, "is no keyword"),
        ([CONV, "- Ask: out[0]"], 5, "is no keyword"),
        ([CONV, "Ask: out[0]", "**Why:** It is 21."], 6, "is no keyword"),
        ([CONV, "Ask: out[0]", "Hint\xa021:\xa0No."], 6, "equals the right one"),
        ([CONV, "Ask:"], 5, "something after it"),
        ([CONV, "Ask: out[0]", "Ask: out[1]"], 6, "once"),
        ([CONV, "Ask: row two"], 5, "like out[2,0]"),
        ([CONV, "Ask: outt[0]"], 5, "no tensor 'outt'"),
        ([CONV, "Ask: out[5]"], 5, "no out[5]"),
        ([CONV, "Ask: out[3:1]"], 5, "1 to 24 cells"),
        ([CONV, "Ask: x[0]"], 5, "is an input"),
        ([CONV.replace("[1,", "[nan,"), "Ask: out[0]"], 5, "NaN"),
        (["</GPU_threads?v=1>", "Ask: ragged[0,2]"], 5, "no tensor 'ragged'"),
        ([CONV, "Ask: out[0]", "Given: y"], 6, "from this picture"),
        ([CONV, "Why: Because."], 5, "needs a line like Ask"),
        ([CONV, "Numbers: random"], 5, "needs a line like Ask"),
        ([CONV, "Ask: out[0]", "Numbers: os.system"], 6, "Numbers: random"),
        ([CONV, "Ask: grad_x[0]", "Numbers: random"], 6, "does nothing"),
        ([CONV, "Ask: out", "Numbers: Two taps"], 6, "replaces numbers that the link sets"),
        ([CONV, "Ask: out[0]", "Hint 21: No."], 6, "equals the right one"),
        ([CONV, "Ask: out[0]", "Hint no_boundaries: No."], 6, "equals the right one"),
        ([CONV, "Ask: out[0]", "Hint s.taps=2: No."], 6, "no setting 'taps'"),
        ([CONV, "Ask: out[0]", "Hint 7: No.", "Numbers: random"], 6, "unless the step has Numbers"),
        ([POOL, "Ask: sentences[1]", "Hint no_boundaries: No."], 6, "does not have the cells"),
        (["![a](http://example.org/a.png)", CONV], 4, "cannot hold a picture"),
        (["!{{offsets}}(http://example.org/a.png)", CONV], 4, "cannot hold a picture"),
        (["> ```MerMaid", "> graph", "> ```", CONV], 4, "cannot hold a picture"),
        (["```", CONV], 4, "never ends"),
    ],
)
def test_a_mistake_is_reported_with_its_line(course, lines, line, words):
    [message] = mistakes_in(write(course, *lines))
    assert message.startswith(f"new.md, line {line}: ") and words in message
    assert Place("mine", 2).question.solution == "32, 3"


@pytest.mark.parametrize(
    ("name", "content", "words"),
    [
        ("a.md", b"", "line 1: A lesson needs"),
        ("a.md", b"\nHello\n# T", "line 2: A lesson starts"),
        ("a.md", b"# T\nFormat: 2\n## S", "line 2: This lodviz reads format 1"),
        ("a.md", b"# T\n</?v=1>\n## S", "line 2: This line belongs in a step"),
        ("a.md", "# T\né".encode("cp1252"), "line 2: Save this file as UTF-8"),
        ("week 1.md", b"", "goes into links"),
        ("offsets.md", b"", "has a lesson of this name"),
    ],
)
def test_a_file_that_is_no_lesson_is_named(course, name, content, words):
    (course / name).write_bytes(content)
    [message] = mistakes_in(course / name)
    assert message.startswith(name) and words in message
    assert Place("offsets").lesson.title == "What a LoD is"
