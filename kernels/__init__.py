"""Ragged tensors and their kernels, on the CPU and the GPU.

>>> import kernels as K
>>> x = K.LoDTensor.from_sequences([[1.0, 2.0, 3.0], [4.0, 5.0]])
>>> K.row_conv(x, [1.0, 10.0]).tolist()
[[21.0, 32.0, 3.0], [54.0, 5.0]]
"""
# ruff: noqa: F401

import importlib
import types
import typing

from .autodiff.custom import custom_op
from .autodiff.gradcheck import gradcheck
from .autodiff.pullback import vjp
from .autodiff.tape import record
from .backends.cuda import diagnosis as _diagnosis
from .backends.webgpu.adapter import webgpu_status
from .backends.webgpu.launch import BLOCK, Kernel, Launch, Launches
from .batching.check import check_batching
from .convert.arrow import from_arrow, to_arrow
from .convert.autograd import torch_op
from .convert.awkward_arrays import from_awkward, to_awkward
from .convert.forms import FormError, Reading, read_form, translate
from .convert.pytorch import from_torch, to_torch
from .dispatch.buffer import ADD_TO, ASSIGN_TO, ArgType, BufferArg
from .dispatch.calls import Call, call_log
from .dispatch.declaration import Declaration, declaration_of
from .dispatch.function import Function, backend, functions
from .ops.arithmetic import absolute as abs
from .ops.arithmetic import concatenate, cos, exp, log, maximum, minimum, relu, sigmoid, sin, sqrt, tanh
from .ops.context_projection.op import context_projection, padding_rows
from .ops.dynamic_rnn import dynamic_rnn
from .ops.lod_reset import lod_append, lod_reset
from .ops.mul.op import mul
from .ops.pack_documents import pack_documents
from .ops.recurrent.op import gru, lstm, rnn
from .ops.row_conv.op import row_conv
from .ops.row_conv.stream import row_conv_stream
from .ops.sequence_attention.op import sequence_attention
from .ops.sequence_attention.steps import attention_steps
from .ops.sequence_conv.op import sequence_conv
from .ops.sequence_expand import sequence_expand
from .ops.sequence_pad import sequence_pad, sequence_unpad
from .ops.sequence_pool.op import MODES as POOL_MODES
from .ops.sequence_pool.op import sequence_pool
from .ops.sequence_reverse import sequence_reverse
from .ops.sequence_softmax.op import sequence_softmax
from .ops.unpack import Packed, pack, unpack
from .tensor.device import GpuError, gpu_status, to_device
from .tensor.errors import InputError, InputTypeError, Refusal
from .tensor.files import replacing
from .tensor.lod import LoD, LoDTensor
from .tensor.offsets import brief
from .tensor.operands import data_of
from .tensor.scalars import TooLargeToExplain
from .tensor.storage import load, open_arrays, save
from .tensor.traced import value_of
from .tracing.explain import (
    Explanation,
    Operand,
    Trace,
    explain,
    named_inputs,
    named_results,
    operation_limit,
    trace,
)
from .tracing.launches import plan_launches
from .tracing.teams import Teams

if typing.TYPE_CHECKING:
    from . import nn, timing

__all__ = sorted(
    name for name, value in globals().items() if name[0] != "_" and not isinstance(value, types.ModuleType)
)


def __getattr__(name: str) -> types.ModuleType:
    """`K.timing`, and `K.nn`, which needs PyTorch, are imported on first use."""
    if name not in ("nn", "timing"):
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return importlib.import_module(f".{name}", __name__)
