from edgewise.sampling.randomwalks import *  # noqa: F403
