"""Write the API reference from the docstrings: `python docs/make_api.py > docs/api.md`."""

import inspect
import re
from typing import Any

import lodviz
from lodviz import kernels as K

SECTIONS = {
    "Tensors": "LoDTensor LoD save load",
    "Operators": """row_conv row_conv_stream lod_reset lod_append dynamic_rnn rnn gru lstm unpack pack
        sequence_pool sequence_softmax sequence_reverse sequence_expand sequence_pad sequence_unpad
        context_projection sequence_conv sequence_attention pack_documents mul""",
    "Gradients and checks": "vjp gradcheck custom_op explain trace check_batching",
    "Conversions": "translate read_form to_torch from_torch torch_op",
    "Kernels": "backend Function BufferArg call_log",
    "Files and pictures": "read show",
}


def entry(name: str, thing: Any) -> str:
    """A heading, the call without its annotations, and the docstring up to its examples."""
    parameters = inspect.signature(thing).parameters.values()
    call = inspect.Signature([each.replace(annotation=each.empty) for each in parameters])
    text = re.split(r"\n\n(?:.*:\n\n)?>>>", inspect.getdoc(thing) or "")[0]
    text = re.sub(r"^(\w+(?:, \w+)*): ", r"- `\1`: ", text, flags=re.MULTILINE)
    owner = "K" if hasattr(K, name) else "lodviz"
    return f"### {name}\n\n`{owner}.{name}{call}`\n\n{text}\n"


def page() -> str:
    lines = ["# API reference\n", "Made from the docstrings. `help(K.row_conv)` also shows examples.\n"]
    for title, names in SECTIONS.items():
        lines.append(f"## {title}\n")
        lines += [entry(name, getattr(K if hasattr(K, name) else lodviz, name)) for name in names.split()]
    return "\n".join(lines)


if __name__ == "__main__":
    print(page(), end="")
