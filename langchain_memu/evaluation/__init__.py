"""Scoring any memory on LoCoMo and LongMemEval.

Example:
    agent = BaseAgent(memory=ServiceMemory(), llm=get_client())
    results = run_eval(load_dataset("locomo"), agent=agent)
    metrics = compute_metrics(results, batch_judge(results, llm=get_client()))
"""

from langchain_memu.evaluation.agent import BaseAgent
from langchain_memu.evaluation.clients import BaseLLMClient, get_client
from langchain_memu.evaluation.datasets.loading import load_dataset
from langchain_memu.evaluation.datasets.samples import QAPair, Sample, Session, Turn
from langchain_memu.evaluation.judge import batch_judge
from langchain_memu.evaluation.memories.base import BaseMemory
from langchain_memu.evaluation.memories.baselines import (
    FullContextMemory,
    NullMemory,
    RetrieverMemory,
)
from langchain_memu.evaluation.memories.service_memory import ServiceMemory
from langchain_memu.evaluation.retrieval import evaluate_retrieval
from langchain_memu.evaluation.run import run_eval
from langchain_memu.evaluation.scoring import compute_metrics

__all__ = [
    "BaseAgent",
    "BaseLLMClient",
    "BaseMemory",
    "FullContextMemory",
    "NullMemory",
    "QAPair",
    "RetrieverMemory",
    "Sample",
    "ServiceMemory",
    "Session",
    "Turn",
    "batch_judge",
    "compute_metrics",
    "evaluate_retrieval",
    "get_client",
    "load_dataset",
    "run_eval",
]
