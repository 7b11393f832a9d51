from edgewise.data.flickr import *  # noqa: F403
