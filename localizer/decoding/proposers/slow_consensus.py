"""Consensus with the video slowed down, where actions shorter than the labeled ones show."""

from functools import partial

import numpy as np

from localizer.decoding.proposers import consensus

propose = partial(consensus.propose, stretches=np.exp([0, 0.5, 1]))
