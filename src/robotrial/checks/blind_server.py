"""A server whose actions do not depend on the observation is most likely sent the wrong keys."""

from robotrial.checks.measurement import Finding, Flaw, Measurement
from robotrial.protocol.fields import is_server


def check(measurement: Measurement) -> Finding | None:
    """Finds a flaw in the conditions whose server the freeze found blind. It does not try one that
    `policy_args.open_loop` declares to be so."""
    pairs = enumerate(zip(measurement.conditions, measurement.apparatus, strict=False))
    sees = {p: tried.server_sees for p, (c, tried) in pairs if is_server(c.setup.policy)}
    if not sees:
        return None
    if blind := [position for position, found in sees.items() if found is False]:
        detail = (
            f"The server of {measurement.names(blind)} acts the same whatever it observes, so its "
            "model may be running on blanks. Send the keys that it reads, with "
            "policy_args.observation: vla-eval's servers read images.NAME and state. If it is "
            "meant to ignore them, as a control is, add policy_args.open_loop = true."
        )
        return Finding("", [Flaw(detail, frozenset(blind))])
    if seeing := [position for position, found in sees.items() if found]:
        return Finding(f"The actions of {measurement.names(seeing)} depend on the observation.")
    return Finding("No server was tried on other observations.", checked=False)
