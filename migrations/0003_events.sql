-- Locked from a publication until its commit, so an organization's events are numbered in the order that they commit.
create table event_streams (
    organization_id bigint primary key references organizations,
    last_sequence bigint not null
);

-- The event log. A row holds a run of events with one cause, because a row for each would double an import's cost.
create table event_blocks (
    organization_id bigint not null references organizations,
    first_sequence bigint not null,
    -- Its place among all organizations' blocks, given by the first reader to see it committed.
    position bigint unique,
    created_at timestamptz not null default statement_timestamp(),
    trace_id uuid not null,
    count integer not null check (count > 0),
    backfill boolean not null,
    feed text,
    connector text,
    types text[] not null,
    -- A line for each event: its id, its type and its JSON, with a space between them.
    lines text not null,
    primary key (organization_id, first_sequence)
);
create index on event_blocks (created_at);
create index on event_blocks (organization_id, first_sequence) where position is null;

do $$ begin
    alter table event_blocks alter column lines set compression lz4;
exception when feature_not_supported then
    -- The other compression is too slow for an import's events.
    alter table event_blocks alter column lines set storage external;
end $$;

create table webhook_endpoints (
    id uuid primary key,
    organization_id bigint not null references organizations,
    -- Only those declared in pipelines.yaml have one.
    name text,
    url text not null,
    events text[] not null,
    description text,
    format text not null check (format in ('envelope', 'canonical')),
    retry jsonb,
    disable_after interval not null,
    sealed_secret bytea not null,
    sealed_previous_secret bytea,
    previous_secret_until timestamptz,
    -- Since when every attempt has failed.
    failing_since timestamptz,
    disabled_at timestamptz,
    disabled_reason text,
    created_at timestamptz not null default now(),
    unique (organization_id, name),
    constraint one_endpoint_per_url unique (organization_id, url),
    check ((disabled_at is null) = (disabled_reason is null))
);

-- Stretches of an organization's events that were not sent because the endpoint was disabled.
create table missed_events (
    endpoint_id uuid not null references webhook_endpoints on delete cascade,
    organization_id bigint not null references organizations,
    first_sequence bigint not null,
    last_sequence bigint not null,
    count integer not null,
    primary key (endpoint_id, organization_id, first_sequence, last_sequence)
);

-- Inside the product, who wants a job of their kind for each publication that has events of a type.
create table event_listeners (
    organization_id bigint not null references organizations,
    type text not null,
    job_kind text not null,
    listener text not null,
    wants_backfill boolean not null,
    primary key (organization_id, type, job_kind, listener)
);
