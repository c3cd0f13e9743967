# The manual as a site. `./dev docs` gathers its pages and builds it.
site_name: blazarr
docs_dir: build/site-source
site_dir: build/site
use_directory_urls: false
theme:
  name: readthedocs
  highlightjs: false
validation:
  omitted_files: warn
  anchors: warn
nav:
  - Start: README.md
  - Guides:
      - docs/zarr-python.md
      - docs/pipeline.md
      - docs/xarray-dask.md
      - docs/views.md
      - docs/points.md
      - docs/training.md
      - docs/batches.md
      - docs/streaming.md
      - docs/images.md
      - docs/remote.md
      - docs/archives.md
      - docs/copy.md
      - docs/profiling.md
      - docs/gpu.md
  - Reference:
      - docs/python.md
      - docs/cpp.md
      - docs/command-line.md
      - docs/remote-stores.md
      - docs/guarantees.md
      - docs/formats.md
      - docs/codecs.md
      - docs/filters.md
      - docs/performance.md
      - CHANGELOG.md
  - Development:
      - docs/development.md
      - docs/architecture.md
      - bench/README.md
