"""Fit the classifiers of statements and of requests, and check them by cross-validation.

python -m benchmarks.fit_classifiers [--write]
"""

import argparse
from collections.abc import Iterator
from importlib.resources import files

import numpy as np
from opencc import OpenCC
from sklearn.feature_extraction.text import CountVectorizer
from sklearn.linear_model import LogisticRegression
from sklearn.preprocessing import normalize

from benchmarks.corpora import DATA
from langchain_memu.ranking.classifier import Classifier, features
from langchain_memu.ranking.own_words import split_sentences
from langchain_memu.ranking.statements import LABELS
from langchain_memu.ranking.subjects import subjects_of
from langchain_memu.ranking.usefulness import REQUEST_TYPES

Example = tuple[str, str]

REGULARISATION = 15
SMALLEST_WEIGHT = 0.35
FOLDS = 5
TRADITIONAL = OpenCC("s2t")


def examples(pattern: str, labels: tuple[str, ...]) -> list[Example]:
    """Read labelled lines. Labels that the classifier does not tell apart become "other"."""
    paths = sorted((DATA / "statements").glob(pattern))
    pairs = (line.split("\t") for path in paths for line in path.read_text("utf-8").splitlines())
    return [(label if label in labels else "other", text) for label, text in pairs]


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


def accuracy(given: list[Example], labels: tuple[str, ...]) -> float:
    right = 0
    for fold in range(FOLDS):
        model = Classifier(fit([e for n, e in enumerate(given) if n % FOLDS != fold], labels))
        for label, text in given[fold::FOLDS]:
            right += labels[model.predict(features_of(text)).argmax()] == label
    return right / len(given)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--write", action="store_true", help="replace the package's tables")
    arguments = parser.parse_args()
    for name, pattern, labels in (
        ("statements", "??-*.tsv", LABELS),
        ("requests", "requests*.tsv", REQUEST_TYPES),
    ):
        given = examples(pattern, labels)
        if arguments.write:
            table = files("langchain_memu.ranking") / f"{name}.tsv"
            table.write_text(fit(given, labels), "utf-8")
        else:
            print(f"{name}: {len(given):,} examples, accuracy {accuracy(given, labels):.3f}")


if __name__ == "__main__":
    main()
