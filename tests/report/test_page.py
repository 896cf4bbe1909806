import re
from html import unescape
from html.parser import HTMLParser

from robotrial.report import render_html
from robotrial.report.document import Table
from robotrial.report.outline import outline


class Page(HTMLParser):
    def __init__(self, html):
        super().__init__()
        self.tags, self.attributes, self.open, self.text = set(), set(), [], ""
        self.feed(html)

    def handle_starttag(self, tag, attributes):
        self.tags.add(tag)
        self.attributes.update(name for name, _ in attributes)
        if tag != "meta":
            self.open.append(tag)

    def handle_endtag(self, tag):
        assert self.open.pop() == tag

    def handle_data(self, data):
        self.text += data


def test_the_page_is_whole_and_fetches_nothing(any_study):
    html = render_html(*any_study)
    page = Page(html)
    assert html.startswith("<!DOCTYPE html>")
    assert html.endswith("</html>\n")
    assert not page.open
    assert not page.tags & {"script", "link", "img", "iframe"}
    assert "src" not in page.attributes
    assert set(re.findall(r'href="(.*?)"', html)) <= {
        f"#{name}" for name in re.findall(r' id="(.*?)"', html)
    }
    assert "url(" not in html
    assert html == render_html(*any_study)


def test_the_page_holds_every_cell_of_every_table(any_study):
    text = Page(render_html(*any_study)).text
    for table in (block for block in outline(*any_study).blocks if isinstance(block, Table)):
        assert [row for row in table.rows if "".join(row) not in text] == []


def test_the_record_follows_the_results(study):
    results, dossier = study("amended")
    html = unescape(render_html(results, dossier))
    parts = [
        "Not supported",
        "<svg",
        "<table",
        "Study the grasp.",
        dossier.plan[0],
        '+supported_if = "estimate > 0.05"',
        dossier.ledger_digest,
        dossier.hashes["policies.py"],
        dossier.versions["mujoco"],
        dossier.protocol,
    ]
    positions = [html.index(part) for part in parts]
    assert positions == sorted(positions)
    assert dossier.digest in html


def test_progress_is_marked_in_the_running_head_and_every_caption(study):
    html = render_html(*study("progress"))
    captions = re.findall(r'<(?:caption|figcaption|div class="running-head")>.*', html)
    assert len(captions) == 1 + html.count("<table") + html.count("<figure")
    assert all("Progress report, no verdict" in caption for caption in captions)


def test_markup_in_names_stays_text(study):
    assert "<script>x</script> [red]a[/red] $x^$" in Page(render_html(*study("awkward"))).text
