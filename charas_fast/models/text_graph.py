"""PEGCN's graph of texts and words, as sparse matrices."""

import re
from collections.abc import Sequence

import numpy as np
from scipy import sparse

_WORD = re.compile(r"\w+(?:['’]\w+)*|\S")  # A punctuation mark or an emoji is a word too.


class TextGraph:
    """The nodes are `words`, then `texts`. Their edges are `D^-1/2 A D^-1/2`, where D holds the row sums of

        A = I + [ positive PMI   TF-IDF^T ]
                [ TF-IDF         0        ]

    Only the words' rows are kept, as `word_edges`. `attach` makes the row of any text, one of these or a new one.
    """

    def __init__(self, texts: Sequence[str], window: int) -> None:
        split = [_split(text) for text in texts]
        self.texts = list(texts)
        self.words = sorted({word for words in split for word in words})
        self._numbers = {word: number for number, word in enumerate(self.words)}

        counts = self._count(split)
        self._idf = np.log(len(texts) / counts.sign().sum(axis=0))
        tf_idf = counts @ _diagonal(self._idf)
        windows = [words[at : at + window] for words in split for at in range(max(1, len(words) - window + 1))]
        among_words = _positive_pmi(self._count(windows).sign()) + _diagonal(np.ones(len(self.words)))

        rows = sparse.hstack([among_words, tf_idf.T], format="csr")
        self._word_scales = rows.sum(axis=1) ** -0.5
        scales = np.concatenate([self._word_scales, (1 + tf_idf.sum(axis=1)) ** -0.5])
        self.word_edges = _diagonal(self._word_scales) @ rows @ _diagonal(scales)  # [words, words + texts]

    def attach(self, texts: Sequence[str]) -> tuple[sparse.csr_array, np.ndarray]:
        """Each text's normalised edges to the known words `[texts, words]`, and to itself `[texts]`.

        The graph does not change, so no text can affect another.
        """
        tf_idf = self._count([_split(text) for text in texts]) @ _diagonal(self._idf)
        degrees = 1 + tf_idf.sum(axis=1)
        return _diagonal(degrees**-0.5) @ tf_idf @ _diagonal(self._word_scales), 1 / degrees

    def _count(self, runs: Sequence[Sequence[str]]) -> sparse.csr_array:
        """How often each known word occurs in each run of words."""
        found = [(row, self._numbers[word]) for row, run in enumerate(runs) for word in run if word in self._numbers]
        rows, columns = np.array(found, dtype=np.int64).reshape(-1, 2).T
        return sparse.csr_array((np.ones(len(found)), (rows, columns)), shape=(len(runs), len(self.words)))


def _split(text: str) -> list[str]:
    return _WORD.findall(text.lower())


def _positive_pmi(occurs: sparse.csr_array) -> sparse.csr_array:
    """`log(p(i, j) / (p(i) p(j)))` where it is positive and i != j. `occurs` is 1 where a window holds a word."""
    both, alone = (occurs.T @ occurs).tocoo(), occurs.sum(axis=0)
    pmi = np.log(both.data * occurs.shape[0] / (alone[both.row] * alone[both.col]))
    kept = (pmi > 0) & (both.row != both.col)
    return sparse.csr_array((pmi[kept], (both.row[kept], both.col[kept])), shape=both.shape)


def _diagonal(values: np.ndarray) -> sparse.csr_array:
    return sparse.dia_array((values[None], [0]), shape=(len(values), len(values))).tocsr()
