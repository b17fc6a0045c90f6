site_name: trtcompat
site_description: Keep TensorRT programs working across TensorRT versions.
strict: true
theme: readthedocs

exclude_docs: hooks/
hooks: [docs/hooks/without_torch.py]

plugins:
  - search
  - mkdocstrings:
      handlers:
        python:
          options:
            # `load` and `build` take their signatures from the tables of options, at run time.
            force_inspection: true
            filters: ["!^_", "^__call__$"]
            heading_level: 3
            show_bases: false
            show_root_heading: true
            show_signature_annotations: true
            show_source: false

validation:
  omitted_files: warn
  absolute_links: warn
  unrecognized_links: warn
  anchors: warn

nav:
  - index.md
  - Run old scripts:
      - shim.md
      - written-for.md
      - old-builds.md
      - plugins.md
      - cuda.md
  - Port them:
      - porting.md
      - rules.md
      - api-changes.md
  - Check the upgrade:
      - record-and-compare.md
      - testing.md
  - Write new code:
      - library.md
      - building.md
      - precision.md
      - int8.md
      - memory.md
      - speed.md
      - reference.md
  - compatibility.md
  - troubleshooting.md
  - architecture.md
