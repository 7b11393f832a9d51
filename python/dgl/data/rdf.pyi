from edgewise.data.rdf import *  # noqa: F403
