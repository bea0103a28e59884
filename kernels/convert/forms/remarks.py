"""What is wrong with a form, or doubtful about it. The facts name no Python, so an app can show them."""

from dataclasses import dataclass

from ...tensor.errors import InputError


@dataclass(frozen=True)
class Remark:
    fact: str
    fix: str = ""  # what a caller of translate can do about it
    about: str = "values"  # the argument at fault: "values", "order" or "sequences"
    fits: str | None = None  # another form, as which the values would make sense

    def __str__(self) -> str:
        other = f'To read them so, give the source as "{self.fits}".' if self.fits else ""
        return " ".join(filter(None, ["translate:", self.fact, other, self.fix]))


class FormError(InputError):
    """Values that are not in the form that they were said to be in, or that fit more than one batch."""

    def __init__(self, remark: Remark) -> None:
        super().__init__(str(remark))
        self.remark = remark


def refusal(fact: str, fix: str = "", about: str = "values", fits: str | None = None) -> FormError:
    return FormError(Remark(fact, fix, about, fits))
