"""Show the source of the registered kernels."""

from collections.abc import Sequence

import streamlit as st

from lodviz import kernels as K
from lodviz.ui.messages import guard

_TABS = {"reference": "Reference loops", "cpu": "CPU (Numba)", "gpu": "GPU (CUDA)", "webgpu": "GPU (WGSL)"}
_LANGUAGES = {"py": "python", "wgsl": "wgsl"}


@st.dialog("The kernel's source", width="large")
def kernel_source(functions: Sequence[str]) -> None:
    with guard():
        name = functions[0]
        if len(functions) > 1:
            name = st.segmented_control("Function", functions, default=name, required=True) or name
        sources = K.Function.sources_of(name)
        for tab, backend in zip(st.tabs([_TABS.get(backend, backend) for backend in sources]), sources):
            for file_name, text in sources[backend]:
                language = _LANGUAGES.get(file_name.rpartition(".")[2], "cpp")
                tab.text(file_name)
                tab.code(text, language, line_numbers=True, wrap_lines=True)
