"""Fit the classifiers of statements and of requests.

python -m benchmarks.fit_classifiers
"""

from collections.abc import Iterator
from functools import cache
from importlib.resources import files

import numpy as np
from opencc import OpenCC
from sklearn.feature_extraction.text import CountVectorizer
from sklearn.linear_model import LogisticRegression
from sklearn.preprocessing import normalize

from benchmarks.corpora import DATA
from benchmarks.lives import Life, load
from langchain_memu.ranking.classifier import Classifier, features
from langchain_memu.ranking.own_words import split_sentences
from langchain_memu.ranking.statements import KINDS, LABELS, joined_sentences
from langchain_memu.ranking.subjects import subjects_of
from langchain_memu.ranking.usefulness import REQUEST_TYPES

Example = tuple[str, str]

REGULARISATION = 15
SMALLEST_WEIGHT = 0.4
# Real turns and the plainest statements count for more than the rest.
COPIES = 2
TRADITIONAL = OpenCC("s2t")


def examples(pattern: str, labels: tuple[str, ...]) -> list[Example]:
    """Read labelled lines. Labels that the classifier does not tell apart become "other"."""
    paths = sorted((DATA / "statements").glob(pattern))
    pairs = (line.split("\t") for path in paths for line in path.read_text("utf-8").splitlines())
    return [(label if label in labels else "other", text) for label, text in pairs]


def statements_in(lives: list[Life], first_model: Classifier) -> list[Example]:
    """Label the lives' sentences. Of a lasting message, only the likeliest sentence is taken."""
    found = []
    turns = (m for life in lives for t in life.threads for m in t.messages if "kind" in m)
    for turn in turns:
        sentences = [s.own_words for s in joined_sentences(turn["content"]) if s.own_words]
        guesses = {text: first_model.predict(features_of(text)) for text in sentences}
        if turn["kind"] == "none":
            filler = LABELS.index("filler")
            found += [
                ("filler" if p.argmax() == filler else "other", t) for t, p in guesses.items()
            ]
        elif guesses:
            label = turn["kind"].replace("rule", "instruction")
            worth = {t: p[: len(KINDS)].sum() + p[LABELS.index(label)] for t, p in guesses.items()}
            found.append((label, max(worth, key=worth.get)))
    return found


@cache
def features_of(text: str) -> set[str]:
    own = " ".join(s.own_words for s in split_sentences(text)).strip() or text
    return features(own, subjects_of(own).about)


def spellings(given: list[Example]) -> Iterator[tuple[str, str, float]]:
    """Give Chinese in both scripts, each at a share of the weight."""
    for label, text in given:
        forms = dict.fromkeys([text, TRADITIONAL.convert(text)])
        yield from ((label, form, 0.7 if len(forms) > 1 else 1) for form in forms)


def fit(given: list[Example], labels: tuple[str, ...]) -> str:
    """Return the table that `Classifier` reads."""
    targets, texts, weights = zip(*spellings(given), strict=True)
    vectorizer = CountVectorizer(analyzer=features_of)
    model = LogisticRegression(C=REGULARISATION, fit_intercept=False, max_iter=300)
    model.fit(
        normalize(vectorizer.fit_transform(texts)), [labels.index(t) for t in targets], weights
    )
    lines = [
        "\t".join([name, *(f"{round(weight, 1) + 0:g}" for weight in row)])
        for name, row in zip(vectorizer.get_feature_names_out(), model.coef_.T, strict=True)
        if np.abs(row).max() >= SMALLEST_WEIGHT
    ]
    return "\n".join(["\t".join(["feature", *labels]), *lines, ""])


def fit_statements(lives: list[Life]) -> str:
    """Fit on the written statements, and on the lives' messages."""
    found = statements_in(lives, _on_written_statements())
    return fit(_written_statements() + COPIES * found, LABELS)


def _written_statements() -> list[Example]:
    return examples("??-*.tsv", LABELS) + COPIES * examples("??-plain.tsv", LABELS)


@cache
def _on_written_statements() -> Classifier:
    return Classifier(fit(_written_statements(), LABELS))


def main() -> None:
    tables = {
        "statements": fit_statements(load(None)),
        "requests": fit(examples("requests*.tsv", REQUEST_TYPES), REQUEST_TYPES),
    }
    for name, table in tables.items():
        (files("langchain_memu.ranking") / f"{name}.tsv").write_text(table, "utf-8")


if __name__ == "__main__":
    main()
