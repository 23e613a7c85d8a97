site_name: dif-anchor
site_description: Compare groups on a test with intervals that include the choice of anchor
use_directory_urls: false
exclude_docs: "*.py*"
hooks: [docs/hooks.py]
watch: [dif_anchor]

validation:
  omitted_files: warn
  unrecognized_links: warn
  anchors: warn

theme:
  name: readthedocs
  highlightjs: false  # It would load from outside; Pygments colours the code instead.
extra_css: [style.css]

plugins:
  - search
  - mkdocstrings:
      handlers:
        python:
          options:
            extensions: [docs/hooks.py:SpelledOut]
            filters: ["!^_", "!^records?$"]
            heading_level: 3
            inherited_members: true
            separate_signature: true
            show_bases: false
            show_if_no_docstring: true
            show_root_full_path: false
            show_root_heading: true
            show_source: false
            docstring_section_style: list

markdown_extensions:
  - mkdocs-click
  - pymdownx.arithmatex: { generic: true }
  - pymdownx.highlight:
      noclasses: true
      extend_pygments_lang: [{ name: console, lang: bash }]
  - pymdownx.superfences
  - toc: { permalink: true, toc_depth: 3 }

nav:
  - Home: index.md
  - Tasks:
      - compare.md
      - many-groups.md
      - waves-and-banks.md
      - review.md
      - paper.md
      - coming-from-r.md
      - report.md
  - Your data:
      - data.md
      - models.md
  - Look up:
      - method.md
      - reference.md
      - api.md
      - limits.md
      - evidence.md
  - Extend:
      - writing-a-backend.md
      - architecture.md
      - r_reference/README.md
      - CONTRIBUTING.md
      - CHANGELOG.md

not_in_nav: r_reference/rivals/README.md
