"""Strided front ends, lists of torch tensors, and real transformers models."""

import pytest

import kernels as K
from tests.beside_transformers import beside_transformers

pytestmark = pytest.mark.slow
torch = pytest.importorskip("torch")
nn = torch.nn


@pytest.mark.parametrize("leaks", [False, True])
def test_the_norm_after_a_strided_convolution_is_named(leaks):
    torch.manual_seed(0)
    model = nn.Sequential(
        nn.Conv1d(1, 4, 10, 5), nn.GroupNorm(4, 4) if leaks else nn.Tanh(), nn.Conv1d(4, 4, 3, 2)
    )
    waves = [torch.randn(length, requires_grad=True) for length in (200, 90, 141)]
    report = K.check_batching(
        lambda waves: model(nn.utils.rnn.pad_sequence(waves, batch_first=True)[:, None]), waves, watch=model
    )
    assert {finding.layer for finding in report.findings} == ({"1"} if leaks else set()), report


MODELS = """
import torch
from lodviz import kernels as K
from transformers import GPT2Config, GPT2LMHeadModel, Wav2Vec2Config, Wav2Vec2Model

torch.manual_seed(0)
torch.set_grad_enabled(False)
waves = [torch.randn(length) for length in (2000, 900, 1300)]
for norm in "group", "layer":
    config = Wav2Vec2Config(
        hidden_size=16, num_hidden_layers=1, num_attention_heads=2, intermediate_size=16, conv_dim=[8] * 7,
        num_conv_pos_embeddings=8, num_conv_pos_embedding_groups=2,
        feat_extract_norm=norm, do_stable_layer_norm=norm == "layer",
    )
    model = Wav2Vec2Model(config).eval()

    def listen(x):
        mask = K.translate(x.lod.lengths, "lengths", "mask")
        return model(torch.tensor(K.sequence_pad(x)[0]), attention_mask=torch.tensor(mask).long())

    report = K.check_batching(listen, waves, watch=model)
    layers = {(finding.cause, finding.layer) for finding in report.findings}
    leak = ("padding", "feature_extractor.conv_layers.0.layer_norm")
    assert layers == ({leak} if norm == "group" else set()), report
    assert "needs 400 rows" in report and "raised" not in report, report

model = GPT2LMHeadModel(GPT2Config(n_layer=1, n_head=1, n_embd=16, vocab_size=20)).eval()
ids = [torch.tensor([3, 4, 5, 6]), torch.tensor([7, 8])]
for positions in False, True:
    def read(x):
        padded = torch.tensor(K.sequence_pad(x, side="left")[0])
        mask = (padded > 0).long()
        given = (mask.cumsum(-1) - 1).clamp(min=0) if positions else None
        return model(padded, attention_mask=mask, position_ids=given)

    report = K.check_batching(read, ids, longest=70)
    assert report.ok == positions and "is a cache" in report, report
    assert positions or "position ids that count real rows" in report, report
"""


def test_wav2vec2_and_gpt2_get_the_right_verdicts(tmp_path):
    run = beside_transformers().run(MODELS, tmp_path)
    assert run.returncode == 0, run.stderr
