"""An object comes at a fly, and the fly's neurons decide whether and which way it escapes.

To understand the swatter, read `swing` for the disc and its path, `swatter_trial` for one trial and
its measures, and `swatter` for the settings and the report. `sphere`, `saccade_trial` and `saccade`
do the same for a flying fly. `encounter` holds what the two experiments share.
"""

from fly.experiments.escape.saccade_trial import SaccadeCondition, dodge
from fly.experiments.escape.swatter_trial import SwatterCondition, swat

__all__ = ["SaccadeCondition", "SwatterCondition", "dodge", "swat"]
