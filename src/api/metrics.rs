//! The queue in Prometheus's text format. It comes from the database, so any one server reports for all workers.

use crate::queue::statistics::{BUCKET_SECONDS, Bucket, KindStanding};

#[derive(Default)]
struct Exposition(String);

impl Exposition {
    /// Each sample is a suffix of the name with its labels, and a value.
    fn family(&mut self, name: &str, kind: &str, help: &str, samples: impl IntoIterator<Item = (String, f64)>) {
        self.0 += &format!("# HELP habilitalo_{name} {help}\n# TYPE habilitalo_{name} {kind}\n");
        self.0.extend(samples.into_iter().map(|(series, value)| format!("habilitalo_{name}{series} {value}\n")));
    }
}

/// A kind's name has no character that a label would need to escape.
pub fn render(kinds: &[KindStanding], buckets: &[Bucket], workers: usize) -> String {
    let per_kind = |value: &dyn Fn(&KindStanding) -> f64| -> Vec<_> {
        kinds.iter().map(|standing| (format!("{{kind=\"{}\"}}", standing.kind), value(standing))).collect()
    };
    let total = |kind: &str, value: &dyn Fn(&Bucket) -> f64| {
        buckets.iter().filter(|bucket| bucket.kind == kind).map(value).fold(0.0, |sum, value| sum + value)
    };
    let depths = kinds.iter().flat_map(|KindStanding { kind, waiting, running, retrying, failed, .. }| {
        let states = [("waiting", waiting), ("running", running), ("retrying", retrying), ("failed", failed)];
        states.map(|(state, count)| (format!("{{kind=\"{kind}\",state=\"{state}\"}}"), *count as f64))
    });
    let durations = kinds.iter().flat_map(|KindStanding { kind, .. }| {
        let up_to = |bound: f64| {
            total(kind, &|bucket| if bucket.up_to_seconds <= bound { bucket.attempts as f64 } else { 0.0 })
        };
        let label = |bound: f64| if bound.is_finite() { bound.to_string() } else { "+Inf".into() };
        let series =
            BUCKET_SECONDS.map(|bound| (format!("_bucket{{kind=\"{kind}\",le=\"{}\"}}", label(bound)), up_to(bound)));
        let sum = (format!("_sum{{kind=\"{kind}\"}}"), total(kind, &|bucket| bucket.seconds));
        series.into_iter().chain([sum, (format!("_count{{kind=\"{kind}\"}}"), up_to(f64::INFINITY))])
    });
    let failures =
        per_kind(&|standing| total(&standing.kind, &|bucket| if bucket.failed { bucket.attempts as f64 } else { 0.0 }));

    let mut text = Exposition::default();
    text.family("queue_depth", "gauge", "Jobs that are unfinished, or failed and not dealt with.", depths);
    let oldest = per_kind(&|standing| standing.oldest_seconds);
    text.family("oldest_job_age_seconds", "gauge", "How long the most overdue job has waited.", oldest);
    text.family("kind_paused", "gauge", "1 if the kind is paused.", per_kind(&|standing| standing.paused.into()));
    text.family("job_duration_seconds", "histogram", "How long attempts took.", durations);
    text.family("job_failures_total", "counter", "Attempts that failed.", failures);
    text.family("workers", "gauge", "Workers whose lease holds.", [(String::new(), workers as f64)]);
    text.0
}
