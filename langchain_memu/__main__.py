"""`python -m langchain_memu` runs the command line."""

from langchain_memu.cli import main

main(prog_name="langchain-memu")
