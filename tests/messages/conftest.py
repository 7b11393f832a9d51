import pytest

from fusion_cases import lower_thresholds


@pytest.fixture(params=["whole", "tiles"])
def fuses_everything(request, monkeypatch):
    lower_thresholds(monkeypatch, request.param == "tiles")
