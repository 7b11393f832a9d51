from edgewise.data.csv_dataset import *  # noqa: F403
