//! How the jobs of a kind are run: the contents of `jobs/*.yaml`.

use std::{num::NonZeroU16, sync::Arc, time::Duration};

use serde::{Deserialize, Serialize};

use super::SealedArgs;
use crate::declarations::{Fault, Name, Span};

/// A wait grows by up to this share, so that jobs that failed together do not return together.
const JITTER: f64 = 0.2;

#[derive(Clone, Debug)]
pub struct Policy {
    pub timeout: Duration,
    /// Jobs at once in each worker process.
    pub concurrency: u16,
    pub retry: Retry,
    pub rate_limit: Option<RateLimit>,
    /// How long succeeded and cancelled jobs stay in the history.
    pub retention: Duration,
    /// Whose own keys may enqueue its jobs, steer them, or run a pipeline that has one. `None` is everyone's.
    pub organizations: Option<Arc<[String]>>,
}

#[derive(Clone, Copy, Debug)]
pub struct Retry {
    pub attempts: u16,
    pub first: Duration,
    pub factor: f64,
    pub max: Duration,
}

/// No more than `jobs` start in any stretch of `per`, across all workers.
#[derive(Clone, Copy, Debug, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct RateLimit {
    pub jobs: NonZeroU16,
    pub per: Span,
}

#[derive(Debug, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct PolicyFile {
    pub kind: Name,
    timeout: Option<Span>,
    concurrency: Option<NonZeroU16>,
    retry: Option<RetryOverrides>,
    rate_limit: Option<RateLimit>,
    retention: Option<Span>,
    /// Declares a new kind. What it holds is for that kind's handler to read.
    pub http: Option<serde_json::Value>,
    organizations: Option<Vec<String>>,
}

/// What one job or step changes of its kind's policy.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Overrides {
    pub timeout: Option<Span>,
    pub retry: Option<RetryOverrides>,
    /// Its true arguments, where the stored ones have their secrets hidden.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub sealed_args: Option<SealedArgs>,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct RetryOverrides {
    pub attempts: Option<NonZeroU16>,
    pub first: Option<Span>,
    pub factor: Option<f64>,
    pub max: Option<Span>,
}

impl Default for Policy {
    fn default() -> Self {
        Self {
            timeout: Duration::from_secs(30),
            concurrency: 8,
            retry: Retry { attempts: 5, first: Duration::from_secs(1), factor: 4.0, max: Duration::from_secs(3600) },
            rate_limit: None,
            retention: Duration::from_secs(7 * 86_400),
            organizations: None,
        }
    }
}

impl Overrides {
    pub fn check(&self) -> Result<(), Fault> {
        if self.timeout.is_some_and(|timeout| timeout.0.is_zero()) {
            return Err(Fault::at("timeout", "must be longer than zero"));
        }
        match self.retry.and_then(|retry| retry.factor) {
            Some(factor) if !(1.0..=100.0).contains(&factor) => {
                Err(Fault::at("factor", "must be from 1 to 100").within(&["retry"]))
            }
            _ => Ok(()),
        }
    }
}

impl Policy {
    /// This policy, with whatever the file sets.
    pub fn amended(&self, file: &PolicyFile) -> Result<Self, Fault> {
        let overrides = Overrides { timeout: file.timeout, retry: file.retry, sealed_args: None };
        overrides.check()?;
        Ok(Self {
            concurrency: file.concurrency.map_or(self.concurrency, NonZeroU16::get),
            rate_limit: file.rate_limit.or(self.rate_limit),
            retention: file.retention.map_or(self.retention, |span| span.0),
            // A declared kind calls out with the operator's reach, so it is closed until opened.
            organizations: file.organizations.clone().or(file.http.as_ref().map(|_| Vec::new())).map(Into::into),
            ..self.overridden(&overrides)
        })
    }

    pub fn overridden(&self, overrides: &Overrides) -> Self {
        let retry = overrides.retry.unwrap_or_default();
        Self {
            timeout: overrides.timeout.map_or(self.timeout, |span| span.0),
            retry: Retry {
                attempts: retry.attempts.map_or(self.retry.attempts, NonZeroU16::get),
                first: retry.first.map_or(self.retry.first, |span| span.0),
                factor: retry.factor.unwrap_or(self.retry.factor),
                max: retry.max.map_or(self.retry.max, |span| span.0),
            },
            ..self.clone()
        }
    }
}

impl Retry {
    /// The wait after the given attempt, counted from 1. `chance` is from 0 to 1.
    pub fn wait_after(&self, attempt: i32, chance: f64) -> Duration {
        let grown = self.first.as_secs_f64() * self.factor.powi(attempt - 1).min(f64::MAX);
        let max = self.max.as_secs_f64();
        // At the cap the jitter can only go down.
        let seconds = if grown >= max { max * (1.0 - JITTER * chance) } else { grown * (1.0 + JITTER * chance) };
        Duration::from_secs_f64(seconds.min(max))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn waits_grow_by_the_factor_up_to_the_cap() {
        let retry = Policy::default().retry;
        let waits = [1, 2, 3, 7, 60_000].map(|attempt| retry.wait_after(attempt, 0.0).as_secs());
        assert_eq!(waits, [1, 4, 16, 3600, 3600]);
    }

    #[test]
    fn jitter_spreads_waits_and_never_passes_the_cap() {
        let retry = Policy::default().retry;
        assert_eq!(retry.wait_after(2, 1.0).as_millis(), 4800);
        assert_eq!(retry.wait_after(9, 1.0).as_secs(), 2880);
        assert_eq!(Retry { first: Duration::ZERO, ..retry }.wait_after(60_000, 0.5), Duration::ZERO);
    }
}
