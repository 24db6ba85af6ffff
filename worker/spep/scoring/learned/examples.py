"""An example is one moment at which a key is scored: after an event, or on a timer while it is silent."""

from typing import NamedTuple

from spep.kernels.layout import Array, record
from spep.kernels.simd import WIDTH
from spep.scoring.learned.inputs import CANDIDATE_INPUTS, EXAMPLE_INPUTS, LANE_ROWS, LANES, SCALED_INPUTS

REASON_NAMES = 7
"""A reason is chosen from so many of the latest names in the lookback."""
MAX_FOLLOWERS = 32


class KeyView(NamedTuple):
    """All that the scorer may read about a key."""

    history: Array
    values: Array
    """Of the --context fields, a row for each event."""
    hash: int
    is_probe: bool
    """Whether it is in the sample of keys that use even the evidence that has not been paying."""


EXAMPLE = record(
    trials=("f4", (LANE_ROWS, WIDTH)),  # by lane
    place="i8",  # of the latest event in the history
    tick="i8",
    on_timer="?",
    is_forecast="?",
    averted="u1",  # known only in training: see `labels.py`
    crowd="i4",  # events in the lookback
    first_candidate="i4",
    candidates="i4",
    inputs="u4",
    rows=("u2", EXAMPLE_INPUTS),
    scales=("f4", EXAMPLE_INPUTS),
    conditions="i4",
    lane_rows="i4",  # rows of lanes that its conditions use
    lanes_on=("i8", LANE_ROWS),  # a bit for each
    past_lanes="i8",  # those that speak of the key's past, beyond the lookback
    lanes=("u4", LANES),  # this and the next two by condition
    codes=("u4", LANES),
    lines=("u4", LANES),
    names="i4",
    recent=("i4", REASON_NAMES),  # the latest names in the lookback
    members=("i8", REASON_NAMES),  # the same, as parts of a set's code
    followed="i4",  # this and `followers` are known only in training
    followers=("u4", MAX_FOLLOWERS),
)
CANDIDATE = record(
    event="u4",
    embedding_slot="i4",
    probability_logit="f4",
    raw_probability="f4",  # this and `score` are worked out only where they are needed
    score="f4",  # what the threshold applies to: the raw probability, less the waiting discount
    base_rate="f4",  # how often it follows any example of this kind
    hit_place="i4",
    scales=("f4", SCALED_INPUTS),
    rows=("u2", CANDIDATE_INPUTS),
    lanes=("f4", (LANE_ROWS, WIDTH)),  # see `lanes.py`
    hidden=("f4", (1, WIDTH)),
)
