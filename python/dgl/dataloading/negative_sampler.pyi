from edgewise.dataloading.negative_sampler import *  # noqa: F403
from edgewise.dataloading.negative_sampler import _BaseNegativeSampler as _BaseNegativeSampler
