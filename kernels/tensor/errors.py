"""The errors raised for bad input. Any other ValueError or TypeError means that we forgot a check."""


class Refusal(Exception):
    """The base class of InputError and InputTypeError.

    `message` is for any reader. `advice` is for a programmer, so the app leaves it out.

    >>> error = InputError("There are 3 rows, not 4.", advice="Use x[:3].")
    >>> str(error), error.message
    ('There are 3 rows, not 4. Use x[:3].', 'There are 3 rows, not 4.')
    """

    def __init__(self, message: str, advice: str = "") -> None:
        super().__init__(f"{message} {advice}" if advice else message)
        self.message, self.advice = message, advice


class InputError(Refusal, ValueError):
    """An argument has a value that cannot be used."""


class InputTypeError(Refusal, TypeError):
    """An argument is the wrong kind of thing."""
