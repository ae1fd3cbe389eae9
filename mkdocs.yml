site_name: nsmm_jax
site_description: A stock's value, volatility and trading costs from trade prices alone
use_directory_urls: false # so that site/index.html opens with no server
exclude_docs: "*.py"
strict: true
validation:
  omitted_files: warn
  absolute_links: warn
  unrecognized_links: warn
  anchors: warn

theme:
  name: material
  font: false
  features: [navigation.sections, navigation.footer, content.code.copy]

markdown_extensions: [pymdownx.superfences, pymdownx.highlight, toc: { permalink: true }]

plugins:
  - search
  - mkdocstrings:
      handlers:
        python:
          options:
            filters: ["!^_"]
            members_order: source
            separate_signature: true
            show_bases: false
            show_root_full_path: false
            show_root_heading: true
            show_source: false

nav:
  - Start:
      - index.md
      - tutorial.md
      - notebooks.md
  - How to:
      - Read a file: inputs.md
      - Set up a fit: fitting.md
      - Read a fit: results.md
      - Look within the day: intraday.md
      - Compare and check models: comparing.md
      - Write your own model: own_models.md
      - Use ArviZ: arviz.md
      - Cross-check against MCMC: crosscheck.md
      - Run a simulation study: studies.md
      - Fit many symbols and periods: panels.md
      - Pool estimates: pooling.md
      - Draw figures and reports: figures.md
      - Save a fit: saving.md
  - Models:
      - book.md
      - nsmm.md
      - bidask.md
      - volatility.md
      - decomposition.md
  - Numerical methods:
      - methods.md
      - benchmarks.md
  - Reference:
      - api.md
      - reference/data.md
      - reference/fitting.md
      - reference/experiments.md
      - reference/jax.md
      - reference/plots.md
      - reference/volatility.md
      - reference/decomposition.md
      - architecture.md
