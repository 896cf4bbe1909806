# The manual as a site. To read it:
#   uv tool run --with-requirements docs/requirements.txt mkdocs serve
site_name: robotrial
site_description: Preregistered experiments on robot manipulation policies
strict: true
use_directory_urls: false

theme:
  name: material
  font: false # The system's fonts, so that a page fetches none.
  features: [content.code.copy, navigation.footer, navigation.sections, search.highlight]

markdown_extensions:
  - pymdownx.highlight
  - pymdownx.superfences

exclude_docs: |
  *.py
  __pycache__/
  requirements.txt

validation:
  omitted_files: warn
  absolute_links: warn
  unrecognized_links: warn
  anchors: warn

nav:
  - Start here: index.md
  - Guides:
      - first-study.md
      - lerobot.md
      - suites.md
      - planning.md
      - stopping.md
      - stages.md
      - running.md
      - evaluating.md
      - publishing.md
      - scoring.md
      - real-robots.md
      - choosing-checkpoints.md
      - training.md
  - Reference:
      - installation.md
      - commands.md
      - protocol.md
      - python.md
      - statistics.md
      - stopping-design.md
      - checks.md
      - open-loop.md
      - evidence.md
      - reports.md
      - result-files.md
      - console.md
      - wall-clock.md
      - latency.md
      - policy-servers.md
      - clusters.md
      - learning.md
      - secrets.md
      - limits.md
  - Bundled robots and studies:
      - examples.md
      - arms.md
      - underwater.md
      - latency-study.md
      - underwater-studies.md
  - Working on robotrial:
      - architecture.md
      - extending.md
      - benchmarks.md
