"""All that a member kind or a combiner in another package needs. See docs/how-to/extend.md.

These names are stable. Lesionboard's other modules may move in any release.
"""

from lesionboard.data.views import View
from lesionboard.ensemble.combiners.base import Combiner
from lesionboard.inference.sources.predictor import Replica
from lesionboard.inference.sources.shape import ShapeSource
from lesionboard.inference.sources.texture import TextureSource
from lesionboard.inference.steps.step import Step, chain, join, step
from lesionboard.members.base import Fitted, Member
from lesionboard.members.features import extracted
from lesionboard.members.head import HeadMember

__all__ = [
    "Combiner",
    "Fitted",
    "HeadMember",
    "Member",
    "Replica",
    "ShapeSource",
    "Step",
    "TextureSource",
    "View",
    "chain",
    "extracted",
    "join",
    "step",
]
