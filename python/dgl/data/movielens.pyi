from edgewise.data.movielens import *  # noqa: F403
