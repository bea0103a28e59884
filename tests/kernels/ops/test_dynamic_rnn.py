import numpy as np
import pytest

import kernels as K

X = K.LoDTensor([1.0, 2, 3, 4, 5], [[0, 3, 5]])


def test_the_state_reaches_every_step_in_the_form_of_boot():
    bare, _ = K.dynamic_rnn(lambda x, h: (h + x, (h + x,)), X, np.zeros(2))
    wrapped, (final,) = K.dynamic_rnn(lambda x, state: (state[0] + x,) * 2, X, (np.zeros(2),))
    assert bare.tolist() == wrapped.tolist() == [[1, 3, 6], [4, 9]] and final.tolist() == [6, 9]


@pytest.mark.parametrize(
    ("step", "message"),
    [
        (lambda x, h: (np.ones(2), h), "at step 2, the step function returned 2 rows, but 1 sequences"),
        (lambda x, h: (np.ones((len(x), int(x[0]))), h), "at step 1, the rows of each output"),
        (lambda x, h: (x, (h, h)), "at step 0, the rows of each state"),
        (lambda x, h: ((x, (x, x)), h), "one flat tuple"),
    ],
)
def test_a_result_of_the_wrong_form_is_refused_at_its_step(step, message):
    with pytest.raises(K.Refusal, match=message):
        K.dynamic_rnn(step, X, np.zeros(2))
