//! Moving our objects to the schema `habilitalo`. Until migration 15 they went to the first one of the search path.

use anyhow::Result;
use sqlx::{AssertSqlSafe, Executor, PgConnection};

/// By the migration that made them. They are named one by one, since another program's objects may be beside them and
/// have the same owner. Indexes, sequences and triggers follow their table. A type moves before its functions.
const OBJECTS: &[(usize, &str, &[&str])] = &[
    (1, "table", &["_sqlx_migrations", "organizations", "declarations", "data_keys", "api_keys", "sessions"]),
    (1, "table", &["idempotent_replies"]),
    (2, "table", &["finished_jobs", "paused_kinds", "held_lanes", "job_starts"]),
    (2, "table", &["attempt_statistics", "attempt_minutes"]),
    (2, "view", &["all_jobs"]),
    (2, "function", &["with_attempt(jsonb, timestamptz, timestamptz, text, text, jsonb)"]),
    (2, "function", &["claim_jobs(text, text, integer, integer, bigint, uuid, uuid[], integer[], integer, bigint[])"]),
    (2, "function", &["end_jobs(uuid[], timestamptz[], text[], text[], jsonb[])"]),
    (2, "function", &["step_standing(uuid, text)", "promote_jobs()"]),
    (3, "table", &["event_streams", "event_blocks", "webhook_endpoints", "missed_events", "event_listeners"]),
    (4, "table", &["ledgers", "closings", "drafts", "export_chunks", "accounts", "account_days", "account_months"]),
    (4, "table", &["journal_entries", "journal_lines", "journal_voids"]),
    (4, "type", &["day_sums"]),
    (4, "function", &["folded(text)", "add_to_days(day_sums[], boolean)", "require_open(bigint, date)"]),
    (4, "function", &["entries_voided()", "entries_added()", "lines_added()", "every_entry_has_lines()"]),
    (4, "function", &["refuse_change()"]),
    (5, "table", &["pipelines", "runs", "run_steps", "schedules"]),
    (6, "table", &["feeds", "sources", "source_chunks", "held_files", "imports", "stated_balances"]),
    (6, "table", &["opening_balances", "account_revisions", "movements", "reviews", "source_ids", "source_rows"]),
    (6, "view", &["rewordings"]),
    (6, "function", &["movements_have_parents()", "source_ids_have_parents()", "source_rows_have_parents()"]),
    (6, "function", &["stated_balances_have_parents()"]),
    (7, "table", &["link_accounts", "fintoc_chunks", "seen_events", "paces"]),
    (8, "table", &["rule_lists", "transfers"]),
    (8, "view", &["filled_accounts", "booked_movements"]),
    (9, "table", &["movement_changes", "analysis_settings", "known_parties", "series", "anomalies", "patterns"]),
    (10, "table", &["process_definitions", "destinations", "signed_sources", "process_instances", "process_starts"]),
    (10, "table", &["process_history", "process_tasks"]),
    (10, "function", &["texts(jsonb)"]),
    (11, "table", &["chosen_categories"]),
    (13, "table", &["clearings"]),
    (13, "function", &["wordings_of(uuid)", "note_overlaps(uuid[])", "hand_down_wordings(uuid[])"]),
    (14, "table", &["replaced_ids"]),
    (14, "view", &["bank_balances"]),
];

/// `schema` is quoted for SQL. `applied` is how many migrations have run in it.
pub async fn move_from(connection: &mut PgConnection, schema: &str, applied: usize) -> Result<()> {
    let mut statements = String::new();
    for (_, kind, names) in OBJECTS.iter().filter(|(migration, ..)| *migration <= applied) {
        statements.extend(names.iter().map(|name| format!("alter {kind} {schema}.{name} set schema habilitalo;")));
    }
    connection.execute(AssertSqlSafe(statements)).await?;
    Ok(())
}
