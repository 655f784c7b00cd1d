site_name: tvrepair
site_description: Repair labels, scores or features so that models treat protected groups alike.
use_directory_urls: false  # so that site/index.html opens without a server
exclude_docs: |
  /scripts/
  /tables/
hooks: [docs/scripts/hooks.py]
watch: [CHANGELOG.md, CONTRIBUTING.md, notebooks, tvrepair]
validation:
  omitted_files: warn
  unrecognized_links: warn
  anchors: warn

theme:
  name: material
  font: false  # web fonts would be fetched from the network
  icon:
    logo: material/scale-balance
  features: [content.code.copy, navigation.footer, navigation.sections, toc.integrate]
extra_css: [site.css]
extra_javascript: [search.js]

markdown_extensions:
  - pymdownx.highlight: {pygments_lang_class: true}
  - pymdownx.superfences
  - toc: {permalink: true}

plugins:
  - search
  - mkdocstrings:
      handlers:
        python:
          paths: [.]
          options:
            docstring_style: numpy
            docstring_section_style: list
            extensions: [docs/scripts/docstrings.py]
            filters: ["!^_"]
            line_length: 90
            members_order: source
            merge_init_into_class: true
            separate_signature: true
            show_bases: false
            show_root_heading: true
            show_source: false

nav:
  - index.md
  - Guides:
      - guides/model.md
      - guides/scores.md
      - guides/release.md
      - guides/pipeline.md
      - guides/audit.md
      - guides/shift.md
      - guides/papers.md
  - Explanations:
      - glossary.md
      - guarantee.md
      - labels.md
      - cells.md
      - constraints.md
      - types.md
      - files.md
      - cli.md
      - report.md
      - saving.md
      - solvers.md
      - transfer.md
      - privacy.md
      - limits.md
  - Measurements:
      - quality.md
      - performance.md
  - Notebooks:
      - notebooks/1_adult.md
      - notebooks/2_pipeline.md
      - notebooks/3_privacy.md
      - notebooks/4_transfer.md
      - notebooks/5_scaling.md
      - notebooks/6_release.md
      - notebooks/7_lender.md
  - Reference:
      - reference/models.md
      - reference/repairs.md
      - reference/tools.md
      - reference/results.md
      - reference/commands.md
      - reference/arrays.md
      - reference/bounds.md
      - reference/transfer.md
  - Project:
      - CHANGELOG.md
      - CONTRIBUTING.md
