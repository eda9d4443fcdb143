import pytest

from tests import tiny


@pytest.fixture(scope="session")
def unigram_encoder(tmp_path_factory):
    """The folder of a tiny XLM-R."""
    from transformers import XLMRobertaTokenizer

    tokenizer = XLMRobertaTokenizer().train_new_from_iterator(tiny.sample_texts(), vocab_size=600, show_progress=False)
    return tiny.save_encoder(tmp_path_factory.mktemp("xlm-roberta"), tokenizer, "xlm-roberta")
