"""Run folders and ONNX files."""
