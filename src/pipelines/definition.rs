//! The `pipelines` section of `pipelines.yaml`.

use anyhow::{Context, Result};
use indexmap::IndexMap;
use serde::{Deserialize, Serialize};
use serde_json::{Map, Value};
use sqlx::{PgConnection, types::Json};

use crate::{
    declarations::{Fault, Name, Replacement, Span, unknown},
    problem::not_found,
    queue::{Job, Kinds, Overrides, Placement, RetryOverrides, SealedArgs},
    secrets::{Vault, redact::HIDDEN},
};

pub(super) const MAX_STEPS: usize = 500;

#[derive(Debug, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct PipelineDeclaration {
    steps: IndexMap<Name, StepDeclaration>,
}

#[derive(Debug, Deserialize)]
#[serde(deny_unknown_fields)]
struct StepDeclaration {
    job: String,
    #[serde(default)]
    with: Map<String, Value>,
    #[serde(default)]
    needs: Vec<String>,
    retry: Option<RetryOverrides>,
    timeout: Option<Span>,
    key: Option<Name>,
}

/// A checked pipeline, whose every step comes after those that it needs.
#[derive(Clone, Debug, Serialize)]
pub struct Pipeline {
    pub name: String,
    pub steps: Vec<Step>,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Step {
    pub name: String,
    pub job: String,
    pub args: Value,
    pub needs: Vec<String>,
    pub placement: Placement,
    pub overrides: Overrides,
}

impl Pipeline {
    /// A pipeline of one job, for work that is asked for directly.
    pub fn of_one<J: Job>(name: &str, job: &J) -> Result<Self> {
        let step = Step {
            name: name.to_owned(),
            job: J::KIND.to_owned(),
            args: serde_json::to_value(job)?,
            needs: Vec::new(),
            placement: job.placement(),
            overrides: Overrides::default(),
        };
        Ok(Self { name: name.to_owned(), steps: vec![step] })
    }
}

impl PipelineDeclaration {
    pub fn check(&self, name: &str, kinds: &Kinds) -> Result<Pipeline, Vec<Fault>> {
        if !(1..=MAX_STEPS).contains(&self.steps.len()) {
            return Err(vec![Fault::at("steps", format!("a pipeline has from 1 to {MAX_STEPS} steps"))]);
        }
        let (mut steps, mut faults) = (Vec::new(), Vec::new());
        for (name, declared) in &self.steps {
            match self.check_step(name, declared, kinds) {
                Ok(step) => steps.push(step),
                Err(fault) => faults.push(fault.within(&["steps", name])),
            }
        }
        if !faults.is_empty() {
            return Err(faults);
        }
        Ok(Pipeline { name: name.to_owned(), steps: in_order(steps).map_err(|fault| vec![fault])? })
    }

    fn check_step(&self, name: &str, declared: &StepDeclaration, kinds: &Kinds) -> Result<Step, Fault> {
        let kind = kinds.public(&declared.job).map_err(|message| Fault::at("job", message))?;
        let args = Value::Object(declared.with.clone());
        let placement = kind.handler.accept(&args).map_err(|fault| fault.within(&["with"]))?;
        let placement = placement.keyed(declared.key.as_deref().map(str::to_owned))?;
        if let Some(need) = declared.needs.iter().find(|need| !self.steps.contains_key(need.as_str())) {
            return Err(Fault::at("needs", unknown("step", need, self.steps.keys().map(|name| &**name))));
        }
        let overrides = Overrides { timeout: declared.timeout, retry: declared.retry, sealed_args: None };
        overrides.check()?;
        Ok(Step {
            name: name.to_owned(),
            job: declared.job.clone(),
            args,
            needs: declared.needs.clone(),
            placement,
            overrides,
        })
    }
}

fn in_order(mut unplaced: Vec<Step>) -> Result<Vec<Step>, Fault> {
    let mut placed: IndexMap<String, Step> = IndexMap::new();
    while !unplaced.is_empty() {
        let free = unplaced.iter().position(|step| step.needs.iter().all(|need| placed.contains_key(need)));
        let step = unplaced.remove(free.ok_or_else(|| cycle_among(&unplaced))?);
        placed.insert(step.name.clone(), step);
    }
    Ok(placed.into_values().collect())
}

/// Each of these steps needs another of them, so following the needs must come back to one.
fn cycle_among(steps: &[Step]) -> Fault {
    let mut trail: Vec<&str> = Vec::new();
    let mut step = &steps[0];
    while !trail.contains(&step.name.as_str()) {
        trail.push(&step.name);
        step = steps.iter().find(|other| step.needs.contains(&other.name)).unwrap_or(step);
    }
    let cycle: Vec<&str> =
        trail.into_iter().skip_while(|name| *name != step.name).chain([step.name.as_str()]).collect();
    let message = format!("these steps form a cycle: {}; remove one of those needs", cycle.join(" -> "));
    Fault::at("needs", message).within(&["steps", &step.name])
}

impl Step {
    /// With what its arguments took from the environment hidden, and the true ones sealed.
    fn sealed(&self, vault: &Vault, pipeline: &str, replacements: &[Replacement]) -> Result<Self> {
        let place = ["pipelines", pipeline, "steps", &self.name, "with"].map(str::to_owned);
        let mut step = self.clone();
        let mut secrets = Vec::new();
        for replacement in replacements {
            let Some(keys) = replacement.path.strip_prefix(&place) else { continue };
            let pointer: String =
                keys.iter().map(|key| format!("/{}", key.replace('~', "~0").replace('/', "~1"))).collect();
            *step.args.pointer_mut(&pointer).context("a step lacks one of its arguments")? = HIDDEN.into();
            secrets.extend(replacement.variables.iter().cloned());
        }
        if !secrets.is_empty() {
            step.overrides.sealed_args = Some(SealedArgs::new(vault, self.args.clone(), secrets)?);
        }
        Ok(step)
    }
}

/// Replaces the stored pipelines. Runs under way keep the steps that they began with.
pub async fn store(
    connection: &mut PgConnection,
    vault: &Vault,
    pipelines: &[Pipeline],
    replacements: &[Replacement],
) -> Result<()> {
    sqlx::query("delete from pipelines").execute(&mut *connection).await?;
    for pipeline in pipelines {
        let steps = pipeline.steps.iter().map(|step| step.sealed(vault, &pipeline.name, replacements));
        let steps = steps.collect::<Result<Vec<_>>>()?;
        let insert = sqlx::query("insert into pipelines values ($1, $2::json)");
        insert.bind(&pipeline.name).bind(serde_json::to_string(&steps)?).execute(&mut *connection).await?;
    }
    Ok(())
}

pub async fn named(connection: &mut PgConnection, name: &str) -> Result<Pipeline> {
    let steps = sqlx::query_scalar("select steps from pipelines where name = $1").bind(name);
    if let Some(Json(steps)) = steps.fetch_optional(&mut *connection).await? {
        return Ok(Pipeline { name: name.to_owned(), steps });
    }
    Err(not_found(unknown("pipeline", name, all(connection).await?.iter().map(|known| known.name.as_str()))))
}

pub async fn all(connection: &mut PgConnection) -> Result<Vec<Pipeline>> {
    let all = sqlx::query_as("select name, steps from pipelines order by name").fetch_all(connection).await?;
    Ok(all.into_iter().map(|(name, Json(steps))| Pipeline { name, steps }).collect())
}
