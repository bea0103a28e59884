"""The app's pages, in the sidebar's order. A page's name is its URL, so it never changes."""

from importlib import import_module
from typing import NamedTuple

from lodviz import kernels as K
from lodviz.inputs.settings import quoted
from lodviz.state.page import Page


class Listing(NamedTuple):
    script: str
    module: str  # of lodviz.views
    label: str
    group: str = ""  # the sidebar folds a group away; a page with none is always in sight


_OPERATORS, _DEEPER, _WORK = "More operators", "Look deeper", "Put it to work"
PAGES = {
    "Start": Listing("app.py", "start", "Build a tensor"),
    "Build": Listing("pages/01_Build.py", "build", "Build a tensor"),
    "Row_convolution": Listing("pages/02_Row_convolution.py", "row_convolution", "Row convolution"),
    "LoD_reset": Listing("pages/03_LoD_reset.py", "lod_reset", "LoD reset"),
    "Recurrent_unrolling": Listing(
        "pages/04_Recurrent_unrolling.py", "recurrent.page", "Recurrent unrolling"
    ),
    "Timings": Listing("pages/14_Timings.py", "timings.page", "Timings"),
    "Lessons": Listing("pages/15_Lessons.py", "lessons", "Guided lessons"),
    "Context_projection": Listing(
        "pages/05_Context_projection.py", "context_projection", "Context projection", _OPERATORS
    ),
    "Pooling_and_nesting": Listing(
        "pages/06_Pooling_and_nesting.py", "pooling_and_nesting", "Pooling and nesting", _OPERATORS
    ),
    "Sparse_multiply": Listing(
        "pages/07_Sparse_multiply.py", "sparse_multiply", "Sparse multiply", _OPERATORS
    ),
    "Attention": Listing("pages/17_Attention.py", "attention.page", "Attention", _OPERATORS),
    "Gradients": Listing("pages/08_Gradients.py", "gradients.page", "Gradients", _DEEPER),
    "Pipeline": Listing("pages/09_Pipeline.py", "pipeline.page", "Pipeline", _DEEPER),
    "Function_arguments": Listing(
        "pages/10_Function_arguments.py", "function_arguments", "Function arguments", _DEEPER
    ),
    "Mistakes": Listing("pages/11_Mistakes.py", "mistakes", "Mistakes", _DEEPER),
    "Packing": Listing("pages/18_Packing.py", "packing.page", "Packing", _WORK),
    "Translator": Listing("pages/12_Translator.py", "translator", "Translator", _WORK),
    "Train_a_model": Listing("pages/13_Train_a_model.py", "training.page", "Train a model", _WORK),
    "GPU_threads": Listing("pages/16_GPU_threads.py", "gpu_threads.page", "GPU threads", _WORK),
}


def load(name: str) -> Page:
    """A page's declaration: `PAGE` in its module, which is imported when first asked for."""
    if name not in PAGES:
        raise K.InputError(f"There is no page {quoted(name)}. The pages are: {', '.join(PAGES)}.")
    return import_module(f"lodviz.views.{PAGES[name].module}").PAGE
