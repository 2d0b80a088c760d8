"""Adapters from LangChain and LangGraph to the engine."""
