"""Faster inference: fused layers and CPU kernels for torch, and DETR in int8 on ONNX Runtime."""
