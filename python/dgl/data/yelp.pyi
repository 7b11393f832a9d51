from edgewise.data.yelp import *  # noqa: F403
