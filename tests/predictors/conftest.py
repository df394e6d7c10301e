import pytest

from tests import tiny_models


@pytest.fixture(scope="session")
def checkpoints(tmp_path_factory, tiny_llama):
    """What to give as --model, for each kind of predictor."""

    def saved(*arguments):
        return tiny_models.save_classifier(tmp_path_factory.mktemp("encoder"), *arguments)

    return {
        "prompted": tiny_llama,
        "nli, two classes": saved(tiny_models.NLI_2),
        "nli, three classes": saved(tiny_models.NLI_3, "bart"),
        "classifier": saved(["NONE", "AGAINST", "FAVOR"], "bert"),
        **{name: name for name in ("tfidf", "target", "majority")},
    }
