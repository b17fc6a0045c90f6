site_name: trtcompat
site_description: Run code written for any TensorRT on the one that is installed.
strict: true
theme: readthedocs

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
  - Write it once:
      - library.md
      - building.md
      - memory.md
      - speed.md
  - Run old scripts:
      - shim.md
      - old-builds.md
      - precision.md
  - Port them:
      - porting.md
      - rules.md
      - api-changes.md
  - testing.md
  - reference.md
  - compatibility.md
  - troubleshooting.md
  - architecture.md
