"""The maths, as functions of tensors and arrays. Nothing here imports an mm* package."""
