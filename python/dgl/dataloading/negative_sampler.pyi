from edgewise.dataloading.negative_sampler import *  # noqa: F403
