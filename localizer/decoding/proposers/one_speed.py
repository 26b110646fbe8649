"""Consensus among the points of one pass, for a third of the cost of three speeds."""

from functools import partial

import numpy as np

from localizer.decoding.proposers import consensus

propose = partial(consensus.propose, stretches=np.ones(1))
