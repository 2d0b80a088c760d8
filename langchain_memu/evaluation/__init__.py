"""Scoring any memory on LoCoMo and LongMemEval."""

from langchain_memu.evaluation.datasets import load_dataset
from langchain_memu.evaluation.samples import QAPair, Sample, Session, Turn

__all__ = ["QAPair", "Sample", "Session", "Turn", "load_dataset"]
