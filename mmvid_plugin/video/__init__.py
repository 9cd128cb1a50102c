"""Reading videos, running a detector on them, and writing the results."""

PRECISIONS = ("auto", "fp32", "bf16", "fp16", "int8")
