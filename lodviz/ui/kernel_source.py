"""Show the source of the registered kernels."""

from collections.abc import Sequence

import streamlit as st

from lodviz import kernels as K
from lodviz.ui.messages import guard

_BACKENDS = {
    "reference": "Reference loops",
    "cpu": "CPU (Numba)",
    "gpu": "GPU (CUDA)",
    "webgpu": "GPU (WGSL)",
}


def language_of(file_name: str) -> str:
    return {"py": "python", "wgsl": "wgsl"}.get(file_name.rpartition(".")[2], "cpp")


@st.dialog("The kernel's source", width="large")
def kernel_source(functions: Sequence[str]) -> None:
    with guard():
        name = functions[0]
        if len(functions) > 1:
            name = st.segmented_control("Function", functions, default=name, required=True) or name
        sources = K.Function.sources_of(name)
        for tab, files in zip(
            st.tabs([_BACKENDS.get(backend, backend) for backend in sources]), sources.values()
        ):
            for file_name, text in files:
                tab.text(file_name)
                tab.code(text, language_of(file_name), line_numbers=True, wrap_lines=True)
