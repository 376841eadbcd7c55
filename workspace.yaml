load_from:
  - python_file:
      relative_path: examples/definitions.py
      location_name: examples
