"""One document as terminal text, HTML, Markdown, LaTeX, SVG and PDF."""
