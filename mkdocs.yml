site_name: trtcompat
site_description: Run code written for any TensorRT on the one that is installed.
strict: true
theme: readthedocs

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
  - compatibility.md
  - troubleshooting.md
  - architecture.md
