"""ONNX models: what a graph may hold, what it may cost, and running it."""
