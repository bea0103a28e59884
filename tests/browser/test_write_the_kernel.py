"""A student writes kernels on GPU threads: on Chromium's software adapter, and with no adapter."""

import pytest

from lodviz.views.gpu_threads.writing.exercises import EXERCISES
from tests.browser.people import InChromium

pytestmark = pytest.mark.browser
CONV = EXERCISES["write_row_conv"]
RIGHT = "Right on all 5 batches"


class Student(InChromium):
    def start(self, app_url, exercise, query=""):
        self.open(f"{app_url}/GPU_threads?s.op={exercise}{query}&v=1")
        return self.sees("Press Run")

    @property
    def editor(self):
        return self.page.get_by_role("textbox", name="Your kernel, in WGSL")

    def press(self, name):
        self.page.get_by_role("button", name=name, exact=True).click()
        return self

    def run(self, code):
        self.editor.fill(code)
        return self.press("Run")

    @property
    def marked(self):
        cells = self.page.locator('[data-cell][aria-label*="marked"]')
        return cells.evaluate_all("cells => cells.map(cell => cell.dataset.cell)")

    @property
    def faulty_lines(self):
        return self.page.locator(".faulty").all_text_contents()


@pytest.fixture
def student(gpu_page):
    return Student(gpu_page)


def test_the_lesson_counts_a_step_once_its_kernel_is_right_and_then_times_it(student, app_url):
    student.open(f"{app_url}/Lessons?lesson=write-kernels&v=1")
    for done, exercise in enumerate(EXERCISES.values()):
        student.sees(f"{done + 1} of 4", "Press Run")
        assert student.editor.input_value() == exercise.starter
        student.press("Run").sees("Wrong on")
        assert student.page.locator(".lodviz-dots .done").count() == done
        assert student.page.get_by_role("button", name="Time it against ours").is_disabled()
        student.run(exercise.solution).sees(RIGHT).press("Time it against ours")
        student.sees("Yours takes", "which is a CPU")
        assert student.page.locator(".lodviz-dots .done").count() == done + 1
        student.click("Next" if done < 3 else "Finish")
    student.sees("4 of 4 steps done")


def test_wrong_cells_are_marked_with_their_thread_and_their_right_value(student, app_url):
    student.start(app_url, "write_row_conv", "&x=lists&x.lists=[[7,8],[9],[1,2]]").press("Run")
    student.sees("Wrong: 2 of 5 cells", "Thread 1 stored it. It should be 8.")
    assert student.marked == ["out[1,0]", "out[2,0]"]

    backwards = CONV.starter.replace("thread / n.width", "n.rows - 1 - thread / n.width")
    student.run(backwards.replace("row >= n.rows", "row < 0")).sees("Thread 3 stored it. It should be 8.")
    student.run(CONV.solution.replace("row >= n.rows", "row > n.rows"))
    student.sees("Thread 5 stored to cell 5, but out has 5 cells")
    student.run(CONV.solution.replace("store(", "store(0 * thread * "))
    student.sees("both stored it").page.locator('[data-cell="out[4,0]"]').hover()
    student.sees("No thread stored it. It should be 2.")


def test_a_kernel_that_fits_only_some_batches_is_neither_passed_nor_timed(student, app_url):
    solution = EXERCISES["write_sum_pool"].solution
    student.start(app_url, "write_sum_pool", "&x=recordings")
    student.run(
        solution.replace("if seq >= n.sequences", "if offsets[seq] >= offsets[seq + 1] || seq >= n.sequences")
    )
    student.sees("Wrong on 4 of 5 batches", "No thread stored it. It should be 0.")
    assert student.marked == ["sums[1,0]"]
    student.run(solution.replace("row < offsets[seq + 1]", "row < min(offsets[seq + 1], offsets[seq] + 40)"))
    student.sees(RIGHT).press("Time it against ours").sees("The result is wrong on a larger batch")


def test_errors_point_at_their_line_and_the_next_run_works(student, app_url):
    student.page.add_init_script(
        """const request = GPUAdapter.prototype.requestDevice;
        GPUAdapter.prototype.requestDevice = async function () {
          return (window.device = await request.call(this));
        };"""
    )
    student.start(app_url, "write_row_conv").run(CONV.solution).sees(RIGHT)
    student.run(CONV.solution.replace("var total", "var totl")).sees("Line 10:", "total", "Press Run")
    assert student.faulty_lines == ["10"]
    student.run(CONV.solution.replace("fn kernel", "fn main")).sees("fn kernel(thread: i32).")
    student.run(CONV.solution.replace("tap++", "tap += 0")).sees("Line 8: This loop did not end")
    assert student.faulty_lines == ["8"]

    helper = "fn zero(a: i32) // for {\n -> f32 { loop /* { */ { if a == 0 { return 0.0; } } }\n"
    student.run(helper + CONV.solution.replace("0.0", "zero(1)")).sees("Line 2: This loop did not end")
    student.run(helper + CONV.solution.replace("0.0", "zero(0)")).sees(RIGHT)

    student.value("device.queue.submit = () => device.destroy(), 0")
    student.press("Run").sees("The GPU stopped", "Press Run")
    student.press("Run").sees(RIGHT)


def test_the_code_outlives_a_reload_but_never_leaves_the_browser_or_runs_unasked(student, app_url):
    sent, code = [], f"// my own words\n{CONV.solution}"
    student.page.on("websocket", lambda socket: socket.on("framesent", lambda frame: sent.append(frame)))
    student.page.add_init_script(
        """window.compiled = [];
        const create = GPUDevice.prototype.createShaderModule;
        GPUDevice.prototype.createShaderModule = function (module) {
          compiled.push(module.code);
          return create.call(this, module);
        };"""
    )
    student.start(app_url, "write_row_conv").run(code).sees(RIGHT).reload()
    assert student.sees("Press Run").editor.input_value() == code
    assert "fn kernel" not in student.value("compiled.join()")
    assert sent and not any(b"own words" in frame for frame in sent) and "words" not in student.url

    assert student.press("Start again").editor.input_value() == CONV.starter
    student.page.keyboard.press("Control+z")
    assert student.editor.input_value() == code
    student.editor.fill(CONV.starter)
    student.page.keyboard.press("Control+Enter")
    student.sees("It should be").page.keyboard.type("loop {\nr")  # the marks must not take the focus
    assert student.editor.input_value().endswith("loop {\n  r")


def test_a_page_with_no_webgpu_says_why_and_what_to_do(page, app_url):
    student = Student(page)
    student.open(f"{app_url}/GPU_threads")
    student.sees("Each circle is a thread").page.get_by_text("Write the kernel").click()
    student.sees("found no GPU to use", "graphics acceleration", at="write_row_conv")
    page.add_init_script("Object.defineProperty(window, 'isSecureContext', {value: false})")
    student.reload()
    student.sees("plain HTTP", "run lodviz on your own computer").press("Run").sees("plain HTTP")
