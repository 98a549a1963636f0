create table pipelines (name text primary key, steps json not null);

create table runs (
    id uuid primary key,
    organization_id bigint not null references organizations,
    pipeline text not null,
    state text not null check (state in ('waiting', 'running', 'succeeded', 'failed', 'cancelled')),
    schedule text,
    slot timestamptz,
    trace_id uuid not null,
    requested_by text,
    -- The worker of the command that waits for this run. If it goes, the next command finishes the run.
    attended_by text,
    created_at timestamptz not null default now(),
    finished_at timestamptz,
    check ((state in ('waiting', 'running')) = (finished_at is null)),
    check ((schedule is null) = (slot is null))
);
create unique index runs_once_per_slot on runs (schedule, organization_id, slot) where schedule is not null;
create index on runs (schedule, organization_id, slot) where state = 'waiting';
create index on runs (schedule, organization_id) where state = 'running' and schedule is not null;
create index on runs (finished_at) where state in ('succeeded', 'cancelled');
create index on runs (organization_id, id);
create index on runs (attended_by) where state = 'running' and attended_by is not null;

create table run_steps (
    organization_id bigint not null references organizations,
    run_id uuid not null references runs on delete cascade,
    name text not null,
    position integer not null,
    -- As declared when the run began.
    definition json not null,
    state text not null check (state in ('waiting', 'running', 'succeeded', 'failed', 'cancelled', 'skipped')),
    started_at timestamptz,
    finished_at timestamptz,
    primary key (run_id, name)
);

create table schedules (
    name text primary key,
    definition jsonb not null,
    next_slot timestamptz,
    last_slot timestamptz,
    -- Runs that were not started because the one before was still going.
    overlaps_skipped bigint not null default 0
);
