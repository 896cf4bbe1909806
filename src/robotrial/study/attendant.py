"""The public names with which a program answers for a robot's operator."""

from robotrial.evidence.tickets import Ticket
from robotrial.operator.attendant import Answer, Attendant

__all__ = ["Answer", "Attendant", "Ticket"]
