"""The formula language: what it computes, and what it refuses."""

import ast
import random
from pathlib import Path

import numpy as np
import pytest

import kernels as K
from lodviz.inputs import formulas
from lodviz.inputs.formulas import read_step
from lodviz.inputs.formulas.cells import CELLS, layer_shapes, tenths

X = K.LoDTensor(np.random.default_rng(0).uniform(0.1, 1, (6, 3)), [[0, 2, 2, 5, 6]])


def layer(step, reverse=False):
    """The formula as a function of x, its boot states and its weights, and some arguments for it."""
    boots = tenths({name: (X.lod.sequences, width) for name, width in step.states.items()}, seed=1)

    def run(x, *tensors):
        weights = dict(zip(step.parameters, tensors[len(boots) :]))

        def one(x_t, states):
            new = step.run({"x": x_t, **dict(zip(step.states, states)), **weights})
            return new[step.output], tuple(new[name] for name in step.states)

        return K.dynamic_rnn(one, x, tensors[: len(boots)], reverse)

    drawn = tenths(step.parameters)
    weights = {name: drawn[name] for name in step.parameters}
    return run, {"x": X} | {f"{name}0": boot for name, boot in boots.items()} | weights


@pytest.mark.parametrize("reverse", [False, True])
@pytest.mark.parametrize("cell", ["rnn", "gru", "lstm"])
def test_a_ready_made_formula_equals_its_fused_kernel(cell, reverse):
    step = read_step(CELLS[cell].formula, width=3, hidden=2)
    assert step.parameters == layer_shapes(cell, width=3, hidden=2)
    run, arguments = layer(step, reverse)
    out, finals = run(*arguments.values())
    expected, *expected_finals = getattr(K, cell)(**arguments, reverse=reverse)
    np.testing.assert_allclose(out.data, expected.data, atol=1e-12)
    for name, final in zip("hc", expected_finals):
        np.testing.assert_allclose(dict(zip(step.states, finals))[name], final, atol=1e-12)


@pytest.mark.parametrize(
    "text",
    [
        *(cell.formula for cell in CELLS.values()),
        "h = tanh(concat(x, h) @ W + b)\ny = h @ V",
        "a = x @ W\nh = a[:, :H] * h + a[:, H:2*H]",
        "n = n + x ** 2; s += exp(-x) / sqrt(1 + n ** 2)\ny = log(1 + s * s) + relu(x - 2)",
        "g = sigmoid(logit)  # a value made of weights alone\nh = g * h + (1 - g) * x",
        "h = tanh(x @ W + h @ U + h @ U.T)",
    ],
)
def test_a_formula_passes_gradcheck(text):
    run, arguments = layer(read_step(text, width=3, hidden=2))
    assert K.gradcheck(run, *arguments.values())


def test_a_line_sees_the_new_value_of_a_state_above_it_and_the_old_one_below():
    step = read_step("k = 10\na = b + x\nb = k * a", width=1, hidden=1)
    assert (list(step.states), step.output, step.parameters) == (["b"], "b", {})
    assert step.run({"x": np.array([[1.0]]), "b": np.array([[2.0]])})["b"].tolist() == [[30.0]]


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("", "computes nothing"),
        ("y = x", "has no state"),
        ("h = tanh(Wx + Uh)", "product needs its sign"),
        ("h = h +", "Line 1: .* cannot be read"),
        ("h = h + x\nh = h", "Line 2: h is already assigned on line 1"),
        ("x = x + 1", "x is given"),
        ("h = h ^ 2", r"Write a power as h \*\* 2"),
        ("h = h ** x", "an exponent must be a number"),
        ("h = h / (1 - 1)", "divides by zero"),
        ("h = h + log(0)", "undefined"),
        ("h = h + True", "may hold only"),
        ("h = h + x.shape", "may hold only"),
        ("h = h if x else h", "may hold only"),
        ("h = [h for h in x]", "may hold only"),
        ("h = h + print(x)", "the functions are"),
        ("h = h + 'a'", "has no meaning"),
        ("h = h + __name__", "a name is a letter"),
        ("import math", "a line must be"),
        ("h = h + x[0]", "only columns"),
        ("h = h + x[:, 1:9]", "a slice ends at 9"),
        ("h = x @ h", "h is not one"),
        ("h = x @ W + h * W", "both as a matrix and as a vector"),
        ("h = h + x + x[:, :2]", "3 wide and the other 2"),
        ("h = concat(h, x)", "does not divide"),
        ("h = h + x #" + "." * 1000, "Too many characters"),
        ("h = " + "-" * 40 + "h", "nests more than 30"),
        ("h = h + " + "(" * 400 + "x" + ")" * 400, "cannot be read"),
        ("h = concat(h" + ",x" * 200 + ")", "more than 200"),
        ("h = h + (x @ W)[:, :1e9]", "wider than the limit"),
        ("h = h + 9 ** 9 ** 9", "an exponent must be"),
        ("h = h + (((9 ** 8) ** 8) ** 8)", "beyond"),
        ("h = h" + "".join(f"+b{n}" for n in range(17)), "Too many parameters"),
        ("h = ((h @ U)[:, :250] @ V)[:, :250]", "Too many numbers in the parameters"),
        ("\n".join(f"s{n} += x" for n in range(5)), "Too many states"),
    ],
    ids=lambda value: value[:30],
)
def test_a_bad_formula_is_refused_with_the_reason(text, message):
    with pytest.raises(ValueError, match=message):
        read_step(text, width=3, hidden=2)


def test_the_interpreter_never_hands_text_to_python():
    for file in Path(formulas.__file__).parent.glob("*.py"):
        names = {
            node.id for node in ast.walk(ast.parse(file.read_text("utf-8"))) if isinstance(node, ast.Name)
        }
        assert not names & {"eval", "exec", "compile", "__import__", "getattr"}, file


def expression(rng, depth):
    if depth == 0 or rng.random() < 0.2:
        return rng.choice(["x", "x", "h", "h", "c", "a", "b", "H", "2", "0.5", "0"])
    left, right = expression(rng, depth - 1), expression(rng, depth - 1)
    return rng.choice(
        [
            f"({left} {rng.choice('++-**/')} {right})",
            f"({left} + {right})",
            f"{rng.choice(['tanh', 'sigmoid', 'relu', 'exp', 'log', 'sqrt', '-'])}({left})",
            f"({left} @ {rng.choice(['W', 'U', 'V', 'W.T'])})",
            f"({left} ** {rng.choice(['2', '-1', '0', '0.5'])})",
            f"concat({left}, {right})",
            f"({left})[:, {rng.choice(['', '1', 'H'])}:{rng.choice(['', '2', '2*H'])}]",
        ]
    )


def test_x_t_is_the_input_unless_a_line_assigns_it():
    assert read_step("h = 0.5*h + x_t", 3, 1).lines == read_step("h = 0.5*h + x", 3, 1).lines
    assert "x_t" in read_step("x_t = tanh(x)\nh = h + x_t", 3, 1).results


@pytest.mark.parametrize("text", ["h = 0.5*h + X", "h = tanh(h @ U + input)", "h = h + 1"])
def test_a_formula_that_reads_no_input_is_refused(text):
    with pytest.raises(ValueError, match="never reads the input"):
        read_step(text, 3, 1)


def random_formula(rng):
    """Mostly well formed, so that the fuzzing gets past the parser; then perhaps damaged."""
    lines = [f"{name} = {expression(rng, 2)}" for name in rng.sample("cay", rng.randint(0, 1))]
    lines.insert(
        rng.randint(0, 1), f"h = h {rng.choice('+*')} {expression(rng, 2)}{rng.choice(['', ' + x @ Wx'])}"
    )
    if rng.random() < 0.2:
        lines.insert(0, f"a, b = split({expression(rng, 2)})")
    text = "\n".join(lines)
    for _ in range(rng.choice([0, 0, 1, 3])):
        at = rng.randrange(len(text) + 1)
        piece = rng.choice(
            [*"()[],:;.=@*\n\t\0\\é_1", "", "1e999", "1j", "None", "lambda", " if ", "split", "..."]
        )
        text = text[:at] + piece + text[at + rng.randint(0, 2) :]
    return text


@pytest.mark.filterwarnings("error")
def test_any_text_is_refused_with_a_sentence_or_runs_with_the_widths_promised():
    rng, accepted = random.Random(0), 0
    for _ in range(2000):
        text = random_formula(rng)
        try:
            step = read_step(text, width=3, hidden=rng.randint(1, 3))
        except ValueError as error:
            assert str(error).startswith(("Line ", "The formula", "Too many")), text
            assert str(error).endswith("."), text
            continue
        accepted += 1
        run, arguments = layer(step)
        with np.errstate(all="ignore"):
            (out, finals), pullback = K.vjp(run, *arguments.values())
            grads = pullback((out, finals))
        assert out.shape == (6, step.results[step.output]), text
        assert [grad.shape for grad in grads] == [each.shape for each in arguments.values()], text
    assert 200 < accepted < 1800
