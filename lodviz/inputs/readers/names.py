"""The field's usual names for each role. docs/formats.md shows this table."""

import re
from collections.abc import Sequence

from lodviz.inputs.readers.request import folded

USUAL_NAMES = {
    "order": "step timestep time_step t ts time time_s time_ms event_time timestamp created_at frame index "
    "order visit date datetime year month week day hour elapsed onset time_sec t_s t_ms t_sec "
    "zeit schritt temps tiempo время шаг 时间 时刻 时间戳 時間 時刻 시간",
    "mask": "mask attention_mask attn_mask input_mask",
    "padding": "padding_mask pad_mask key_padding_mask src_key_padding_mask tgt_key_padding_mask is_pad",
    "lengths": "length len seq_len seq_length seqlen sequence_length input_length row_length doc_len",
    "offsets": "offset lod cu_seqlens cu_seqlens_q cu_seqlens_k cu_seq_lens cu_seq_lens_q cu_seq_lens_k "
    "ptr indptr row_splits",
    "positions": "position_ids",
    "sequence ids": "batch batch_idx seq_idx seq_ids sequence_ids document_ids value_rowids",
    "first steps": "is_first episode_start",
    "last steps": "is_last done terminal is_terminal terminated truncated timeout",
    "label": "label class target token_type_ids loss_mask special_tokens_mask",
}
MASKS, FLAGS = ("mask", "padding"), ("first steps", "last steps")
BOUNDARIES = ("lengths", "offsets", "positions", "sequence ids", *FLAGS)
ID_NAME = re.compile(r"(.*[_ ])?(id|name|key)|utt(erance)?", re.IGNORECASE)
TOTAL = re.compile(r"(grand |sub)?(totals?|sum|mean|average):?", re.IGNORECASE)
# `lengths` is as good as `length`, but `steps` and `hours` are things that people measure.
_ROLES = {
    name + ending: role
    for role, names in USUAL_NAMES.items()
    for name in names.split()
    for ending in (("", "_id", "_idx", "_index", "_no", "_number") if role == "order" else ("", "s"))
}


def usual_role(name: str, values: Sequence[str] = ("",)) -> str:
    """The role that a name says, or "". A name with a prefix serves only `values` with that prefix.

    >>> usual_role("Time (s)"), usual_role("src_lengths", ["src_ids"]), usual_role("src_lengths", ["tgt_ids"])
    ('order', 'lengths', '')
    """
    words = re.split(r"[-_ ]", re.sub(r" ?[(\[].*", "", folded(name)).rpartition(".")[2])
    for at in range(min(len(words), 5)):
        prefix, role = "_".join(words[:at]), _ROLES.get("_".join(words[at:]), "")
        if role and not at:
            return role
        if role in MASKS + BOUNDARIES and all(folded(value).startswith(prefix) for value in values):
            return role
    return ""
