create table pipelines (name text primary key, steps json not null);

create table runs (
    id uuid primary key,
    organization_id bigint not null references organizations,
    pipeline text not null,
    state text not null default 'running' check (state in ('running', 'succeeded', 'failed', 'cancelled')),
    trace_id uuid not null,
    requested_by text,
    -- The worker of the command that waits for this run. If it goes, the next command finishes the run.
    attended_by text,
    created_at timestamptz not null default now(),
    finished_at timestamptz,
    check ((state = 'running') = (finished_at is null))
);
create index on runs (organization_id, id);
create index on runs (attended_by) where state = 'running' and attended_by is not null;

create table run_steps (
    organization_id bigint not null references organizations,
    run_id uuid not null references runs,
    name text not null,
    position integer not null,
    -- As declared when the run began.
    definition json not null,
    state text not null check (state in ('waiting', 'running', 'succeeded', 'failed', 'cancelled', 'skipped')),
    started_at timestamptz,
    finished_at timestamptz,
    primary key (run_id, name)
);
