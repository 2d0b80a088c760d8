"""Thin doors from LangChain and LangGraph onto the service."""
