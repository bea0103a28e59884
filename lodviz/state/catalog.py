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
    group: str


PAGES = {
    "Start": Listing("app.py", "start", "Start", ""),
    "Build": Listing("pages/01_Build.py", "build", "Build a tensor", ""),
    "Lessons": Listing("pages/15_Lessons.py", "lessons", "Guided lessons", ""),
    "Row_convolution": Listing(
        "pages/02_Row_convolution.py", "row_convolution", "Row convolution", "Operators"
    ),
    "LoD_reset": Listing("pages/03_LoD_reset.py", "lod_reset", "LoD reset", "Operators"),
    "Recurrent_unrolling": Listing(
        "pages/04_Recurrent_unrolling.py", "recurrent.page", "Recurrent unrolling", "Operators"
    ),
    "Context_projection": Listing(
        "pages/05_Context_projection.py", "context_projection", "Context projection", "Operators"
    ),
    "Pooling_and_nesting": Listing(
        "pages/06_Pooling_and_nesting.py", "pooling_and_nesting", "Pooling and nesting", "Operators"
    ),
    "Sparse_multiply": Listing(
        "pages/07_Sparse_multiply.py", "sparse_multiply", "Sparse multiply", "Operators"
    ),
    "Attention": Listing("pages/17_Attention.py", "attention.page", "Attention", "Operators"),
    "Gradients": Listing("pages/08_Gradients.py", "gradients.page", "Gradients", "Look deeper"),
    "Pipeline": Listing("pages/09_Pipeline.py", "pipeline.page", "Pipeline", "Look deeper"),
    "Function_arguments": Listing(
        "pages/10_Function_arguments.py", "function_arguments", "Function arguments", "Look deeper"
    ),
    "Mistakes": Listing("pages/11_Mistakes.py", "mistakes", "Mistakes", "Look deeper"),
    "Packing": Listing("pages/18_Packing.py", "packing.page", "Packing", "Put it to work"),
    "Translator": Listing("pages/12_Translator.py", "translator", "Translator", "Put it to work"),
    "Train_a_model": Listing("pages/13_Train_a_model.py", "training.page", "Train a model", "Put it to work"),
    "GPU_threads": Listing("pages/16_GPU_threads.py", "gpu_threads.page", "GPU threads", "Put it to work"),
    "Timings": Listing("pages/14_Timings.py", "timings.page", "Timings", "Put it to work"),
}


def load(name: str) -> Page:
    """A page's declaration: `PAGE` in its module, which is imported when first asked for."""
    if name not in PAGES:
        raise K.InputError(f"There is no page {quoted(name)}. The pages are: {', '.join(PAGES)}.")
    return import_module(f"lodviz.views.{PAGES[name].module}").PAGE
