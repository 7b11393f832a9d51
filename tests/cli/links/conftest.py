import json
import os

import pandas as pd
import pytest


@pytest.fixture
def command(run, tmp_path, monkeypatch):
    """Runs a command in an empty folder, after writing the tables given by name as NAME.csv."""
    monkeypatch.chdir(tmp_path)

    def call(line, status=0, **tables):
        for name, table in tables.items():
            pd.DataFrame(table).to_csv(f"{name}.csv", index=False)
        found, out, err = run(*line.split())
        assert found == status, out + err
        return out + err

    return call


@pytest.fixture
def train(command, tmp_path):
    """Trains on edges.csv into the folder run, and returns the metrics and the predictions."""

    def call(flags, **tables):
        command(f"train --edges edges.csv --out run {flags}", **tables)
        metrics = json.loads((tmp_path / "run/metrics.json").read_text())
        return metrics, pd.read_csv("run/predictions.csv").fillna({"split": ""})

    return call


@pytest.fixture
def predict(command):
    """Applies the folder run to edges.csv, and returns the table and what was printed."""

    def call(flags, **tables):
        printed = command(f"predict run --edges edges.csv --out out.csv {flags}", **tables)
        table = pd.read_csv("out.csv")
        os.remove("out.csv")
        return table, printed

    return call
