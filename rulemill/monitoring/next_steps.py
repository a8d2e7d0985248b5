"""What to do about an alert, as commands to copy."""

import shlex

from rulemill.monitoring.episodes import SOURCE_CHECKS, Alert


def of(alert: Alert, config: str, number: int | None, has_records: bool) -> str:
    """A line for each step, which ends in its command. `number` is that of the alert's batch."""
    episode, config = alert.episode, shlex.quote(config)
    if episode.check in SOURCE_CHECKS:
        return f"Once that is put right: rulemill monitor {config}"

    steps = []
    if has_records:
        its_own = f"alert_id = '{episode.id}' AND number = {number}"
        query = f"SELECT batch, source_row, record, place FROM alert_records WHERE {its_own}"
        steps.append(f'See its records: rulemill query {config} "{query}"')
    elif episode.check == "limit" or (episode.check == "level" and alert.leader and not alert.leader.rate):
        query = f"SELECT * FROM outside WHERE number = {number} AND outside.check = '{episode.check}'"
        steps.append(f'See its records: rulemill query {config} "{query}"')
    if episode.check != "limit":
        steps.append(f"If this is the new normal: rulemill accept {config} {episode.id}")
    return "\n".join(steps)
