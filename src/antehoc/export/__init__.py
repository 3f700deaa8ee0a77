"""ONNX files and the Hugging Face Hub."""
