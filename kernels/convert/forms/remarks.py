"""What is wrong with a form, or doubtful about it. The facts name no Python, so an app can show them."""

from dataclasses import dataclass

from ...tensor.errors import InputError
from ...tensor.lod import LoD


@dataclass(frozen=True)
class Remark:
    fact: str
    fix: str = ""  # what a caller of translate can do about it
    about: str = "values"  # the argument at fault: "values", "order" or "sequences"
    fits: str | None = None  # another form, as which the values would make sense
    ambiguous: bool = False  # the values may well mean other lengths, so `translate` refuses them
    other: LoD | None = None  # that other reading, if the values are enough to work it out


class FormError(InputError):
    """Values that are not in the form that they were said to be in, or that fit more than one batch."""

    def __init__(self, remark: Remark) -> None:
        other = f'To read them so, give the source as "{remark.fits}".' if remark.fits else ""
        super().__init__(f"translate: {remark.fact}", f"{other} {remark.fix}".strip())
        self.remark = remark

    def __reduce__(self) -> tuple[type, tuple[Remark]]:
        return FormError, (self.remark,)


def refusal(fact: str, fix: str = "", about: str = "values", fits: str | None = None) -> FormError:
    return FormError(Remark(fact, fix, about, fits))


def ambiguity(fact: str, other_lengths: object, fits: str | None = None) -> Remark:
    """The values may also mean `other_lengths`, which is None if they cannot be worked out."""
    other = None if other_lengths is None else LoD.from_lengths([other_lengths])
    return Remark(fact, fits=fits, ambiguous=True, other=other)
