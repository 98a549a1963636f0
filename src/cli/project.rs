//! `init`, `check`, `schema` and `migrate`

use std::path::Path;

use anyhow::Result;
use chrono::Utc;
use indexmap::IndexMap;
use serde_json::json;

use super::{
    Global,
    output::{Output, count},
};
use crate::{
    app::{Migration, Project, ReturnedEndpoint, schemas, starter},
    declarations::unknown,
    pipelines::schedules::Schedule,
    problem::not_found,
};

const SHOWN_SLOTS: usize = 3;

pub fn init(folder: &Path, output: Output) -> Result<()> {
    let files = starter::write(folder)?;
    output.result(&json!({ "files": files }), || {
        format!(
            "Wrote pipelines.yaml, with sample statements and processes, in {}.\n\n\
             Try them:              habilitalo run demo\n\
             Or import your own:    habilitalo feeds add mine --currency CLP\n\
             {:23}habilitalo import cartola.xlsx --feed mine",
            folder.canonicalize().unwrap_or_default().display(),
            "",
        )
    })
}

pub fn check(folder: &Path, output: Output) -> Result<()> {
    let project = Project::load(folder)?;
    let organizations = project.organizations.len();
    let feeds: usize = project.organizations.values().map(|organization| organization.feeds.len()).sum();
    let (pipelines, kinds) = (project.pipelines.len(), project.kinds.iter().count());
    let next_times = |schedule: &Schedule| -> Vec<String> {
        let timetable = schedule.timetable();
        let slots = timetable.after(Utc::now()).take(SHOWN_SLOTS);
        slots.map(|slot| slot.with_timezone(&timetable.zone).to_rfc3339()).collect()
    };
    let schedules: IndexMap<_, _> =
        project.schedules.iter().map(|(name, schedule)| (name, next_times(schedule))).collect();
    let summary = json!({
        "ok": true, "organizations": organizations, "feeds": feeds, "pipelines": pipelines, "jobKinds": kinds,
        "schedules": schedules,
    });
    output.result(&summary, || {
        let counts = [(organizations, "organization"), (feeds, "feed"), (pipelines, "pipeline"), (kinds, "job kind")];
        let mut text = format!("No mistakes: {}.", counts.map(|(number, noun)| count(number, noun)).join(", "));
        for ((name, schedule), times) in project.schedules.iter().zip(schedules.values()) {
            text += &format!(
                "\n\n{name} next runs {} ({}):\n  {}",
                schedule.pipeline,
                schedule.timezone.0,
                times.join("\n  ")
            );
        }
        text
    })
}

pub fn schema(name: Option<&str>, output: Output) -> Result<()> {
    let all = schemas::all()?;
    let names: Vec<&str> = all.keys().copied().collect();
    let Some(name) = name else { return output.result(&names, || names.join("\n")) };
    let schema = all.get(name).ok_or_else(|| not_found(unknown("schema", name, names)))?;
    output.result(schema, || format!("{schema:#}"))
}

pub async fn migrate(global: &Global, migration: &Migration, output: Output) -> Result<()> {
    let migrated = migration.run(&Project::load(&global.project)?, global.require_database_url).await?;
    output.result(&migrated, || {
        let mut lines = vec![match migrated.migrations {
            0 => "The schema is up to date.".into(),
            number if migrated.dry_run => format!("The schema needs {}.", count(number, "migration")),
            number => format!("Ran {}.", count(number, "migration")),
        }];
        lines.extend(migrated.changes.iter().map(|change| format!("  {change}")));
        lines.push(match (migrated.changes.len(), migrated.dry_run) {
            (0, _) => "The declarations are as they were.".into(),
            (number, true) => format!("That is {} to the declarations.", count(number, "change")),
            (number, false) => format!("Stored {} to the declarations.", count(number, "change")),
        });
        lines.extend(migrated.returned_endpoints.iter().map(|ReturnedEndpoint { organization, name, missed }| {
            let events = count(*missed, "event");
            format!("The webhook {name} has missed {events}: habilitalo webhooks replay {name} --failed --org {organization}")
        }));
        lines.extend(migrated.dry_run.then(|| "Nothing was written.".into()));
        lines.join("\n")
    })
}
