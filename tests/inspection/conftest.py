import pytest

from skbk._model import predictor


@pytest.fixture
def shorten_chunks(monkeypatch):
    """Give a function that cuts chunks to 32 rows. The test fails unless a table is then split."""
    starts, answer = [], predictor.Predictor._answer_chunk

    def noted(self, question, table, start, evidence=None):
        starts.append(start)
        return answer(self, question, table, start, evidence)

    def shorten():
        monkeypatch.setattr(predictor, "_MIN_ROWS", 32)
        monkeypatch.setattr(predictor, "_MAX_ROWS", 32)
        monkeypatch.setattr(predictor.Predictor, "_answer_chunk", noted)

    yield shorten
    assert 32 in starts
