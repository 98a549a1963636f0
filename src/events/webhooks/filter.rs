//! Which events an endpoint wants. Pure.

const MAX_PATTERNS: usize = 100;
const MAX_PATTERN_CHARS: usize = 100;

/// The types of the protocol and our own. Connectors may declare others.
pub const KNOWN_TYPES: [&str; 15] = [
    "analysis.anomaly.detected",
    "analysis.recurrence.detected",
    "analysis.recurrence.missed",
    "bank.movement.created",
    "bank.movement.updated",
    "bank.movement.voided",
    "feed.needs_attention",
    "feed.stale",
    "import.refused",
    "job.failed",
    "ledger.entry.created",
    "ledger.entry.voided",
    "process.incident.raised",
    "process.instance.ended",
    "webhook.ping",
];

/// A pattern is a type, or the start of one followed by `*`.
pub fn wants(patterns: &[String], r#type: &str) -> bool {
    patterns
        .iter()
        .any(|pattern| pattern.strip_suffix('*').map_or(pattern == r#type, |start| r#type.starts_with(start)))
}

/// A misspelt type would silently match nothing, so one that is nearly a known type is refused.
pub fn check(patterns: &[String]) -> Result<(), String> {
    if !(1..=MAX_PATTERNS).contains(&patterns.len()) {
        return Err(format!("list from 1 to {MAX_PATTERNS} event types, or \"*\" for all"));
    }
    for pattern in patterns {
        let is_word = |c: char| c.is_ascii_alphanumeric() || "._-".contains(c);
        if !(1..=MAX_PATTERN_CHARS).contains(&pattern.len())
            || !pattern.strip_suffix('*').unwrap_or(pattern).chars().all(is_word)
        {
            return Err("write each like bank.movement.created, bank.* or *".into());
        }
        let nearly = KNOWN_TYPES.iter().find(|known| strsim::levenshtein(&pattern.to_lowercase(), known) <= 2);
        if let Some(known) = nearly.filter(|_| !pattern.ends_with('*') && !KNOWN_TYPES.contains(&pattern.as_str())) {
            return Err(format!("unknown event type `{pattern}`; did you mean `{known}`?"));
        }
    }
    Ok(())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn patterns() {
        let wanted = |pattern: &str| wants(&[pattern.to_owned()], "bank.movement.created");
        assert_eq!(
            ["*", "bank.*", "bank.movement.created", "bank", "ledger.*"].map(wanted),
            [true, true, true, false, false]
        );
        let accepted = |pattern: &str| check(&[pattern.to_owned()]).is_ok();
        assert_eq!(["*", "order.paid", "bank.movement.updated"].map(accepted), [true; 3]);
        assert_eq!(["", "*.created", "bank.movements.created", "Job.Failed"].map(accepted), [false; 4]);
    }
}
