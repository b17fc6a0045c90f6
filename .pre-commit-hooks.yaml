- id: trtcompat-check
  name: trtcompat check
  description: Find code that TensorRT 10 or 11 breaks or silently changes.
  entry: trtcompat check
  language: python
  types_or: [python, jupyter]
  require_serial: true

- id: trtcompat-port
  name: trtcompat port
  description: Rewrite old TensorRT code for TensorRT 10 or 11.
  entry: trtcompat port
  language: python
  types_or: [python, jupyter]
  require_serial: true
