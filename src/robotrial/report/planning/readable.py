"""Plans that read as their document when they are printed, or shown in a notebook."""

from dataclasses import replace
from typing import Any

from robotrial.analysis.planning import Plan, StudyPlan


class _Readable:
    def __str__(self: Any) -> str:
        from robotrial.report.formats.terminal import document_text
        from robotrial.report.planning.outline import plan_outline

        return document_text(plan_outline(self))

    def _repr_pretty_(self, printer: Any, cycle: bool) -> None:
        printer.text(str(self))

    def _repr_html_(self: Any) -> str:
        """With a drawn figure in the place of the terminal's chart."""
        from robotrial.report.formats.notebook import notebook_html
        from robotrial.report.planning.chart import chart
        from robotrial.report.planning.figure import power_figure
        from robotrial.report.planning.outline import plan_outline

        plans = self.claims if isinstance(self, StudyPlan) else (self,)
        document, charts = plan_outline(self), {chart(plan).title for plan in plans}
        sections = tuple(section for section in document.sections if section.title not in charts)
        has_curves = any(plan.power_curve or plan.effect_curve for plan in plans)
        figure = power_figure(self) if has_curves else None
        return notebook_html(replace(document, sections=sections), figure)


class ReadablePlan(_Readable, Plan):
    pass


class ReadableStudyPlan(_Readable, StudyPlan):
    pass
