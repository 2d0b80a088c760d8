"""LoCoMo and LongMemEval, read into samples."""
