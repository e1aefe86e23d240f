site_name: tf_roiops
site_description: Region, sampling and deformable operators for TensorFlow and JAX
site_dir: .build/site
# So that the pages can be opened from disk. Searching needs `mkdocs serve`.
use_directory_urls: false
exclude_docs: |
  *.py
  requirements.txt

theme:
  name: material
  font: false
  features: [navigation.sections, content.code.copy, toc.follow]

validation:
  omitted_files: warn
  unrecognized_links: warn
  anchors: warn

markdown_extensions:
  - admonition
  - pymdownx.highlight
  - pymdownx.superfences
  - toc:
      permalink: true

plugins:
  - search
  - mkdocstrings:
      handlers:
        python:
          options:
            allow_inspection: false
            heading_level: 2
            show_root_heading: true
            show_root_full_path: false
            show_source: false
            show_bases: false
            members: false
            merge_init_into_class: true
            separate_signature: true
            docstring_section_style: list
            docstring_options:
              returns_multiple_items: false
              returns_named_value: false

nav:
  - Getting started: index.md
  - Installing: building.md
  - Recipes:
      - Mask R-CNN: recipes/mask_rcnn.md
      - An oriented detector: recipes/oriented_detector.md
      - A DETR decoder: recipes/detr_decoder.md
      - A spatial transformer: recipes/spatial_transformer.md
      - Optical flow and stereo: flow.md
      - Running an exported file: recipes/running_files.md
      - A trained detector: detector.md
  - Guides:
      - What each op computes: conventions.md
      - Training: training.md
      - JAX: jax.md
      - Exporting: export.md
      - Serving: serving.md
      - Coming from another library: migration.md
      - KerasHub: keras_hub.md
      - Performance: performance.md
      - GPUs: gpu.md
  - Reference:
      - Overview: reference/index.md
      - Cropping and pooling: reference/pooling.md
      - Detections and masks: reference/detections.md
      - Matching and box arithmetic: reference/matching.md
      - Deformable layers: reference/deformable.md
      - Resizing, warping and flow: reference/warping.md
      - Exporting: reference/exporting.md
      - Porting weights: reference/porting.md
  - For contributors:
      - Architecture: architecture.md
      - The CUDA kernels: cuda.md
      - Testing: testing.md
