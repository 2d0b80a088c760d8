"""Past questions and answers, reviewed by an expert and ranked for reuse."""
